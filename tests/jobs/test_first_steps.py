"""What people try first, and the mistakes that they make on the way."""

import json
import traceback
from pathlib import Path

import pandas
import pytest

import pymr
from pymr.formats import Csv, JsonLines


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "in.txt").write_text("a a\n")
    job = pymr.Job(mapper=pymr.mappers.words, reducer=pymr.sum)
    assert run(job, "~/*.txt", Path("~/out")).parts == [f"{tmp_path}/out/part-r-00000"]
    assert (tmp_path / "out/part-r-00000").read_text() == "a\t2\n"


@pytest.mark.parametrize("wrapper", [pymr.Items, pymr.Pairs])
def test_a_data_frame_is_not_read_as_its_column_names(wrapper):
    with pytest.raises(pymr.UsageError, match="to_dict"):
        wrapper(pandas.DataFrame({"id": [1, 2]}))


def test_a_timestamp_is_written_as_json_and_a_missing_one_is_refused(run, tmp_path):
    job = pymr.Job(output_format=JsonLines())
    [part] = run(job, pymr.Items([pandas.Timestamp("2024-05-06 07:08")]), tmp_path / "a").parts
    assert json.loads(Path(part).read_text())["value"] == "2024-05-06T07:08:00"
    with pytest.raises(pymr.JobFailed, match="no JSON form"):
        run(job, pymr.Items([pandas.NaT]), tmp_path / "b")


def test_a_field_of_the_job_is_not_a_setting(run):
    with pytest.raises(pymr.UsageError, match=r"pymr\.Job\(reducers=\.\.\.\)"):
        run(pymr.Job(), pymr.Items([1]), reducers=2)


def test_a_generator_of_paths_is_pointed_to_a_list(run, tmp_path):
    with pytest.raises(pymr.UsageError, match="a list of paths"):
        run(pymr.Job(), tmp_path.glob("*"))


def test_a_spreadsheets_encoding_is_not_blamed_on_the_text_format(run, tmp_path):
    (tmp_path / "in.csv").write_text("name;size\nJörg;1\n", encoding="cp1252")
    with pytest.raises(pymr.JobFailed, match=r"Csv\(encoding='cp1252'\)"):
        run(pymr.Job(reducers=0, input_format=Csv()), tmp_path / "in.csv")


def test_a_printed_result_says_where_the_output_is(run, tmp_path):
    assert repr(run(pymr.Job(), pymr.Items([1, 2]))).endswith(", pairs=<2>)")
    assert "part-r-00000" in repr(run(pymr.Job(), pymr.Items([1, 2]), tmp_path / "out"))


def test_the_engines_frames_do_not_bury_a_failure():
    with pytest.raises(pymr.JobFailed) as caught:
        pymr.run_sync(pymr.Job(mapper=lambda key, n: [(key, 1 / n)]), pymr.Items([0]), workers=0)
    files = {Path(frame.filename).name for frame in traceback.extract_tb(caught.tb)}
    assert files <= {Path(__file__).name, "calls.py", "run.py"}
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_script_given_as_a_job_file_is_told_what_to_do(cli, tmp_path):
    (tmp_path / "in.txt").write_text("a\n")
    (tmp_path / "script.py").write_text(
        "import pymr\n"
        "def lines(offset, line): yield line, 1\n"
        "job = pymr.Job(mapper=lines)\n"
        "pymr.run_sync(job, 'in.txt')\n"
    )
    done = cli("run", "script.py", "in.txt")
    assert done.returncode == 2
    assert "script.py runs a job as it is loaded" in done.stderr
