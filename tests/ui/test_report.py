import gzip
import json
import os
import shutil
import time
from html.parser import HTMLParser

import pytest

import pymr
from tests.ui.pages import MARKUP, MARKUP_FILE, state_in


def words(offset, line):
    for word in line.split():
        yield word, 1


def size_of(key, values):
    yield key, len(values)


COUNT = pymr.Job(mapper=words, reducer=size_of)


@pytest.fixture
def report_of(run, tmp_path):
    def report(job, inputs, output=None, run=run, **options):
        run(job, inputs, output, report=tmp_path / "report.html", **options)
        return state_in((tmp_path / "report.html").read_text())

    return report


def causes(state):
    """The first of each kind, so the map's where a busy machine has also held up the reduce."""
    return {finding["kind"]: finding for finding in reversed(state["findings"])}


def test_a_result_saves_what_it_counted(run, tmp_path):
    def mapper(offset, line, context):
        context.count("huge", 2**70 + 1)
        yield from words(offset, line)

    job = pymr.Job(mapper=mapper, reducer=size_of, reducers=3)
    result = run(job, pymr.Items(["a b a a"]), tmp_path / "out")
    result.report(tmp_path / "r.html")
    state = state_in((tmp_path / "r.html").read_text())
    (stage,) = state["stages"]
    assert stage["keys"] == [["'a'", "3", 0.75], ["'b'", "1", 0.25]]
    assert [c[1] for c in stage["parts"]["columns"]] == list(map(os.path.getsize, result.parts))
    assert ["huge", f"{2**70 + 1:,}"] in [row for _, rows in state["counters"] for row in rows]
    assert [step["phase"] for step in state["steps"]] == ["plan", "map", "reduce", "commit"]


def test_a_chain_that_fails_shows_where_it_stopped(run, tmp_path):
    job = COUNT.then(pymr.Job(mapper=lambda key, n: [(key, n / 0)], reducers=0))
    with pytest.raises(pymr.JobFailed):
        run(job, pymr.Items(["a"]), report=tmp_path / "r.html")
    state = state_in((tmp_path / "r.html").read_text())
    steps = [(step["phase"], step["state"]) for step in state["steps"]]
    assert steps == [("plan", "done"), ("map", "done"), ("reduce", "done"), ("map", "stopped")]
    assert __file__ in state["error"]["traceback"]
    assert "n / 0" in state["error"]["traceback"]


def test_a_missing_input_is_reported_too(run, tmp_path):
    with pytest.raises(pymr.UsageError):
        run(COUNT, tmp_path / "absent", report=tmp_path / "r.html")
    assert "absent" in state_in((tmp_path / "r.html").read_text())["error"]["reason"]


@pytest.mark.parametrize(
    ("name", "cause"), [("no/r.html", "no folder"), ("", "is a folder"), ("in.txt", "not a report")]
)
def test_a_bad_place_for_the_report_is_refused_before_any_work(run, tmp_path, name, cause):
    (tmp_path / "in.txt").write_text("precious")
    with pytest.raises(pymr.UsageError, match=cause):
        run(COUNT, tmp_path / "in.txt", tmp_path / "out", report=tmp_path / name)
    assert os.listdir(tmp_path) == ["in.txt"]
    assert (tmp_path / "in.txt").read_text() == "precious"


@pytest.mark.parametrize("setting", [{"ui": 8080}, {"report": True}])
def test_wrong_settings_are_refused(run, setting):
    with pytest.raises(pymr.UsageError, match=f"{next(iter(setting))}=.* must be"):
        run(COUNT, pymr.Items([]), **setting)


def test_a_report_that_cannot_be_saved_does_not_lose_the_result(run, tmp_path, caplog):
    (folder := tmp_path / "reports").mkdir()

    def mapper(offset, line):
        shutil.rmtree(folder)
        yield line, 1

    result = run(pymr.Job(mapper=mapper), pymr.Items(["a"]), report=folder / "r.html")
    assert result.pairs == [("a", 1)]
    assert "cannot save the report" in caplog.text


def test_a_hot_key_is_named_and_even_keys_are_not(run, tmp_path):
    def causes_for(lines):
        # Saved afterwards, it has no samples, in which a worker that is held up makes a key slow.
        run(COUNT, pymr.Items(lines)).report(tmp_path / "r.html")
        return causes(state_in((tmp_path / "r.html").read_text()))

    even = [f"a b c key{n % 2}" for n in range(2000)]
    assert "hot-key" not in causes_for(even)
    finding = causes_for(f"the the the w{n}" for n in range(2000))
    assert finding["hot-key"]["subject"] == "'the'"
    assert "75% of all values (6,000)" in finding["hot-key"]["evidence"]


def test_skewed_parts_are_named_and_even_parts_are_not(report_of, tmp_path):
    pairs = dict.fromkeys(range(4000), "x" * 100)
    assert "skew" not in causes(report_of(pymr.Job(reducers=4), pymr.Pairs(pairs), tmp_path / "a"))
    skewed = pymr.Job(reducers=4, partitioner=lambda key, n: min(key, 2))
    found = causes(report_of(skewed, pymr.Pairs(pairs), tmp_path / "b"))
    assert found["skew"]["evidence"].startswith("Part 2 holds")


def test_slow_code_on_a_file_that_cannot_be_cut(report_of, tmp_path):
    def slow(offset, line):
        time.sleep(0.01)
        yield line, 1

    (tmp_path / "one.gz").write_bytes(gzip.compress(b"line\n" * 150))
    state = report_of(pymr.Job(mapper=slow), tmp_path / "one.gz")
    assert causes(state)["straggler"]["subject"].endswith("one.gz")
    assert "user" in causes(state)
    assert len(state["throughput"]) > 1
    assert not os.path.exists("/proc") or max(size for _, size in state["memory"]) > 5 << 20


def test_merging_in_passes_is_blamed_on_memory(report_of, run_cramped, tmp_path):
    (tmp_path / "in").write_text("".join(f"{n * 7919 % 10**5:0200}\n" for n in range(10**5)))
    job = pymr.Job(mapper=words)
    assert "spills" in causes(report_of(job, tmp_path / "in", tmp_path / "a", run_cramped))
    assert "spills" not in causes(report_of(job, tmp_path / "in", tmp_path / "b"))


def test_thousands_of_tasks_and_parts_make_a_small_page(report_of, tmp_path):
    state = report_of(pymr.Job(reducers=3000), pymr.Pairs({2999: "x"}))
    bars = [bar for _, lane in state["lanes"] for bar in lane]
    assert sum(bar["count"] for bar in bars) == state["tasks"] > 3000
    assert len(bars) <= 2000
    assert max(state["stages"][0]["parts"]["columns"], key=lambda column: column[1])[0] == 2999
    assert "tiny-parts" in causes(state)


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_notebook_view_keeps_text_as_text(run, tmp_path):
    def mapper(offset, line, context):
        context.count(f"{MARKUP} $x$")
        yield MARKUP, int(line)

    (tmp_path / MARKUP_FILE).write_text("1\nbad\n")
    job = pymr.Job(mapper=mapper, name=f"{MARKUP} \udcff")
    view = run(job, tmp_path / MARKUP_FILE, max_bad_records=1)._repr_html_()
    parsed = Parsed(view.encode().decode())
    assert not parsed.tags & {"script", "img"}
    assert parsed.text.count(MARKUP) == 4
    assert MARKUP_FILE in parsed.text and "$x$" in parsed.text and "$x$" not in view


def test_the_command_prints_the_url_and_json_and_saves_the_report(cli, tmp_path):
    (tmp_path / "in.txt").write_text("a b a\n")
    done = cli("run", "wordcount", "in.txt", "-o", "out", "-q", "--ui", "--json", "--report", "r")
    result = json.loads(done.stdout)
    assert done.stderr.startswith("Tracking URL: http://127.0.0.1:")
    assert (result["state"], result["parts"]) == ("done", ["out/part-r-00000"])
    assert result["counters"]["Map-Reduce Framework"]["Map output records"] == 3
    assert state_in((tmp_path / "r").read_text())["id"] == result["job_id"]

    (tmp_path / "in.txt").write_bytes(b"\xff\n")
    failed = cli("run", "wordcount", "in.txt", "-o", "other", "--json", "--report", "r")
    assert failed.returncode == 1
    assert json.loads(failed.stdout)["error"]["where"] == "in.txt, line 1"
    assert state_in((tmp_path / "r").read_text())["phase"] == "failed"

    mixed = cli("run", "wordcount", "in.txt", "--json")
    assert (mixed.returncode, mixed.stdout) == (2, "")
