"""What every remote store must do. A test module gives these tests a `folder` fixture."""

import os
import random

import pytest

from pymr.storage import filesystem

ODD_NAME = "a b%20é#?*[x]&<'\"$;=,+.txt"


def put(path, data=b""):
    with filesystem(path, {}).create(path) as stream:
        stream.write(data)


def get(path):
    with filesystem(path, {}).open(path) as stream:
        return stream.read()


def names(folder):
    found = filesystem(folder, {}).children(folder)
    return sorted(entry.path.removeprefix(folder + "/") for entry in found)


class StoreContract:
    def test_any_range_can_be_read(self, folder):
        rng = random.Random(1)
        data = rng.randbytes(3 << 20)
        put(f"{folder}/data", memoryview(data))
        with filesystem(folder, {}).open(f"{folder}/data") as stream:
            for start in [
                0,
                len(data) - 1,
                len(data),
                len(data) + 5,
                *rng.sample(range(3 << 20), 9),
            ]:
                buffer = bytearray(rng.randrange(1, 1 << 20))
                assert stream.seek(start) == start
                assert buffer[: stream.readinto(buffer)] == data[start : start + len(buffer)]
            assert stream.seek(-3, os.SEEK_END) == len(data) - 3
            assert stream.read() == data[-3:]

    def test_a_name_is_taken_as_written(self, folder):
        files = filesystem(folder, {})
        put(f"{folder}/{ODD_NAME}", b"odd")
        put(f"{folder}/*", b"star")
        assert get(f"{folder}/{ODD_NAME}") == b"odd"
        files.remove(f"{folder}/*")
        assert names(folder) == [ODD_NAME]

    def test_entries(self, folder):
        files = filesystem(folder, {})
        put(f"{folder}/sub/file", b"12345")
        assert files.entry(f"{folder}/sub/file")[:3] == (f"{folder}/sub/file", 5, False)
        assert files.entry(f"{folder}/sub").is_folder
        assert files.entry(f"{folder}/su") is None
        assert files.children(f"{folder}/sub/") == [files.entry(f"{folder}/sub/file")]
        with pytest.raises(FileNotFoundError):
            files.open(f"{folder}/none")
        with pytest.raises(IsADirectoryError):
            files.open(f"{folder}/sub")
        files.remove(f"{folder}/sub")
        assert files.entry(f"{folder}/sub") is None

    @pytest.mark.parametrize(
        "pattern", ["*", "*.txt", "*/*.txt", "**/*.txt", "d/**/c.*", "[ab].t?t", "*/e", ".*", "x/*"]
    )
    def test_globs_match_as_on_a_local_disk(self, folder, tmp_path, pattern):
        for name in ["a.txt", "b.csv", ".h.txt", "d/b.txt", "d/e/c.txt", ".hidden/z.txt"]:
            put(f"{folder}/{name}")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

        def matches(root):
            found = filesystem(root, {}).glob(f"{root}/{pattern}")
            return sorted(entry.path.removeprefix(root) for entry in found)

        assert matches(folder) == matches(str(tmp_path))

    def test_an_interrupted_write_leaves_no_file(self, folder):
        files = filesystem(folder, {})
        with pytest.raises(ZeroDivisionError), files.create(f"{folder}/half") as stream:
            stream.write(b"the first half")
            stream.write(bytes(1 // 0))
        assert files.entry(f"{folder}/half") is None

    def test_a_replaced_file_is_never_read_as_the_old_one(self, folder):
        put(f"{folder}/file", b"old old")
        with filesystem(folder, {}).open(f"{folder}/file") as stream:
            assert stream.read(4) == b"old "
            put(f"{folder}/file", b"new new")
            try:
                assert stream.read() == b"old"
            except OSError as error:
                assert "replaced" in str(error)
