"""`pack_for`, which makes and keeps the packs of a cluster's nodes."""

import importlib
import os
import subprocess

import pytest

import pymr
from pymr.packing import EXECUTABLE, pack_for


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/pymr/packs"


def test_a_pack_is_kept_until_a_library_changes(monkeypatch, call, cache, tmp_path):
    (tmp_path / "libraries").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "libraries")
    for greeting in ("hello", "goodbye"):
        source = f"import sys\nprint({greeting!r}, *sys.argv[1:])\n"
        (tmp_path / "libraries/greet.py").write_text(source)
        importlib.invalidate_caches()
        pack = pack_for(["greet"])
        made = os.stat(pack).st_ino
        assert pack_for(["json", "greet", "greet.name", "pymr.formats"]) == pack
        assert os.stat(pack).st_ino == made
        (node := tmp_path / greeting).mkdir()
        subprocess.run(["tar", "xzf", pack], cwd=node, check=True)
        assert call(node / EXECUTABLE, "--pymr-module", "greet", "you")[0] == f"{greeting} you\n"
    assert (
        call(node / EXECUTABLE, "run", "grep", "in.txt", "--param", "pattern=c.t")[0] == "2\tcat\n"
    )
    assert cache.stat().st_mode & 0o777 == 0o700


def test_a_cache_that_others_can_write_to_is_refused(cache):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    with pytest.raises(pymr.UsageError, match="others can write"):
        pack_for()
