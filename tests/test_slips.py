"""A slip costs no file, shows no secret, and does not pass for success."""

import json
import subprocess

import pytest

from pymr.hadoop.submission import StreamingJob
from tests.faults.support import linux_only


def test_a_forgotten_name_after_report_costs_no_page(cli, tmp_path):
    for name in ("1.html", "2.html"):
        (tmp_path / name).write_text("<!doctype html>precious")
    refused = cli("run", "wordcount", "--report", "1.html", "2.html")
    assert refused.returncode == 2
    assert "not a report" in refused.stderr
    assert (tmp_path / "1.html").read_text() == "<!doctype html>precious"


@pytest.mark.parametrize("reference", ["leaves.py", "leaves:job"])
def test_a_job_file_that_exits_is_a_wrong_call(cli, tmp_path, reference):
    (tmp_path / "leaves.py").write_text("import sys\nsys.exit(0)\n")
    refused = cli("run", reference, "leaves.py", "-o", "out")
    assert refused.returncode == 2
    assert "leaves.py, line 2: SystemExit" in refused.stderr


def test_json_tells_of_a_job_that_does_not_load(cli):
    refused = cli("run", "missing.py", "input", "-o", "out", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["state"]) == (2, "failed")


def test_hadoops_job_configuration_holds_no_key_for_s3():
    properties = {"fs.s3a.secret.key": "hunter2", "mapreduce.job.queuename": "nightly"}
    xml = StreamingJob("tag", properties, []).xml()
    assert b"nightly" in xml
    assert b"hunter2" not in xml


@linux_only
def test_a_full_disk_behind_stdout_is_named_in_one_line(cli):
    with open("/dev/full", "w") as full:
        streams = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        failed = cli("run", "wordcount", "-", "-q", input="a b\n", **streams)
    assert failed.returncode == 1
    assert failed.stderr == "pymr: cannot write the output: No space left on device\n"
