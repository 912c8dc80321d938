"""`pymr pack JOB`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from PyInstaller.archive.readers import CArchiveReader

from pymr.packing import Label, read_label

STEMS = "cat\t2\ndog\t1\n"


@pytest.fixture(scope="module")
def stems(make_pack):
    return make_pack("stems.py", "--data", "stop-words.txt")


def test_takes_the_flags_of_run(stems, call, tmp_path):
    _, stderr = call(stems, "in.txt", "-o", "out", "--reducers", "2", "--workers", "2")
    parts = [part.read_text() for part in (tmp_path / "out").glob("part-r-*")]
    assert len(parts) == 2
    assert sorted("".join(parts).splitlines(True)) == STEMS.splitlines(True)
    assert "Map input records=2" in stderr
    assert "Usage: packed [OPTIONS] INPUT..." in call(stems, "--help")[0]
    assert "exists" in call(stems, "in.txt", "-o", "out", status=2)[1]
    assert not list((tmp_path / "tmp").glob("_MEI*"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_runs_where_there_is_only_a_c_library(stems, call, tmp_path):
    alone = [shutil.which("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*alone, "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    (libc,) = [Path(path) for path in libraries if "/libc.so" in path]
    for name in ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"):
        libraries.append(libc.with_name(name))
    libraries.append(libc.with_name("libz.so.1"))
    for library in map(Path, libraries):
        (folder := tmp_path / library.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder)
    shutil.copy(stems, tmp_path)
    script = """
        for folder in proc dev; do mkdir $folder && mount --rbind /$folder $folder || exit; done
        TMPDIR=/tmp exec chroot . /packed /in.txt -o /out --workers 2
    """
    call(*alone, "sh", "-c", script, variables={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    assert (tmp_path / "out/part-r-00000").read_text() == STEMS


def test_a_failure_quotes_the_users_code(stems, call, tmp_path):
    (tmp_path / "in.txt").write_text("cat\n42\n")
    _, stderr = call(stems, "in.txt", status=1)
    assert "in.txt, line 2" in stderr
    assert "yield stem(word), 1" in stderr
    assert 'raise ValueError(f"{word} is not a word")' in stderr
    assert stderr.count('  File "') == 2


def test_holds_no_library_that_nothing_needs(stems):
    names = CArchiveReader(str(stems)).open_embedded_archive("PYZ.pyz").toc
    held = {name.partition(".")[0] for name in names}
    assert {"sortedcontainers", "hdfs_native", "rich"} <= held
    assert not held & {"aiohttp", "fsspec", "pyarrow", "pygments", "PyInstaller", "setuptools"}


def test_tells_what_it_was_made_for(stems, call):
    assert read_label(str(stems)) == Label.here()
    assert call(stems, "--version")[0] == f"{Label.here()}\n"


def test_a_job_in_a_module_brings_the_library_of_its_format(make_pack, call, tmp_path):
    packed = make_pack("lengths:job", "--exclude", "hdfs_native", "--exclude", "numpy")
    call(packed, "in.txt", "-o", "out")
    (part,) = (tmp_path / "out").glob("part-*")
    assert pyarrow.parquet.read_table(part).column("value").to_pylist() == [7, 21]
    assert "--include hdfs_native" in call(packed, "hdfs://127.0.0.1:1/in", status=2)[1]


def test_a_built_in_with_an_included_package(make_pack, call, tmp_path):
    packed = make_pack("grep", "--include", "fsspec")
    assert call(packed, "in.txt", "--param", "pattern=c.t")[0] == "2\tcat\n"
    assert call(packed, f"local://{tmp_path}/in.txt", "--param", "pattern=d.g")[0] == "1\tdog\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py", "-o", "out"], "absent.py does not exist"),
        (["empty.py", "-o", "out"], "has no job named 'job'"),
        (["wordcont", "-o", "out"], "'wordcont' is not a job"),
        (["-o", "empty.py"], "exists and is not a pack"),
        (["-o", "."], "exists and is not a pack"),
        (["-o", "absent/out"], "cannot write"),
        (["-o", "out", "--include", "absent"], "cannot include 'absent'"),
        (["-o", "out", "--exclude", "msgpack"], "cannot exclude msgpack"),
        (["-o", "out", "--data", "empty.py"], "--data needs a JOB"),
        (["empty.py", "-o", "out", "--data", ".."], "--data takes files and folders inside"),
    ],
)
def test_a_wrong_call_is_refused_and_writes_nothing(cli, arguments, message, tmp_path):
    (tmp_path / "empty.py").write_text("# Nothing yet.\n")
    done = cli("pack", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# Nothing yet.\n"]
