"""The benchmark harness, at a tiny scale: it must compare outputs for real."""

import json

import pytest
from click.testing import CliRunner

from benchmarks import data, engines
from benchmarks.__main__ import main


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "CACHE", tmp_path)
    monkeypatch.setattr("benchmarks.__main__.pin", lambda: None)

    def run(*arguments):
        options = ["--scale=0.001", "--repeats=1", f"--output={tmp_path / 'results'}"]
        ended = CliRunner().invoke(main, [*arguments, *options], catch_exceptions=False)
        saved = json.loads((tmp_path / "results" / "results.json").read_text())["results"]
        return ended, {(entry["workload"], entry["engine"]): entry for entry in saved}

    return run


def test_engines_agree_and_results_add_up(bench):
    bench("-wwordcount", "-epymr", "-eby-hand", "-egnu")
    ended, results = bench("-wsort", "-epymr", "-eby-hand", "-egnu")
    assert ended.exit_code == 0, ended.output
    assert len(results) == 6
    assert [entry["failed"] for entry in results.values()] == [""] * 6
    assert all(len(entry["seconds"]) == 1 for entry in results.values())
    assert "| Word count" in ended.stdout
    assert "| Sort" in ended.stdout


@pytest.mark.parametrize(
    ("workload", "damage"),
    [
        ("wordcount", "sed '1s/$/0/'"),
        ("wordcount", "sed 1d"),
        ("wordcount", "sed 1p"),
        ("sort", "sort -r"),
    ],
)
def test_a_wrong_output_is_caught(bench, monkeypatch, workload, damage):
    gnu = engines.ENGINES["gnu"]

    def damaged(task, source, output):
        script = f'"$@" && {damage} "$0/part-0" > "$0/part-1" && rm "$0/part-0"'
        return ["sh", "-c", script, output, *gnu.command(task, source, output)]

    monkeypatch.setitem(engines.ENGINES, "gnu", engines.Engine("GNU", damaged))
    ended, results = bench(f"-w{workload}", "-egnu")
    assert ended.exit_code == 1
    assert results[workload, "gnu"]["failed"].startswith("wrong output")
    assert results[workload, "gnu"]["seconds"] == []


def test_a_missing_peer_is_skipped(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    ended, results = bench("-wsort", "-ehadoop")
    assert ended.exit_code == 0
    assert results["sort", "hadoop"]["skipped"] == "java is not installed"
    assert "skipped" in ended.stdout
