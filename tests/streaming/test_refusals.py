"""What would change the result and is not supported is refused by name, before any work."""

import pytest
from click.testing import CliRunner

from pymr.cli.streaming import streaming
from tests.streaming.cases import BY_FIELDS, COMPRESS, LIB, PARTS

JOB = "-input in -output out -mapper cat"


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text("a\n")

    def run(line, status=1):
        result = CliRunner().invoke(streaming, line)
        assert result.exit_code == status, result.output
        assert not (tmp_path / "out").exists()
        return result.stderr

    return run


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("-io typedbytes", "-io typedbytes"),
        ("-inputreader StreamXmlRecordReader,begin=a", "-inputreader"),
        ("-lazyOutput", "-lazyOutput"),
        ("-mappr cat", "-mappr"),
        ("-reducer", "-reducer needs a value"),
        ("-inputformat SequenceFileInputFormat", "SequenceFileInputFormat"),
        ("-inputformat com.example.TextInputFormat", "com.example.TextInputFormat"),
        ("-outputformat com.example.ByKey", "com.example.ByKey"),
        (f"-partitioner {LIB}.TotalOrderPartitioner", "TotalOrderPartitioner"),
        (f"-reducer {LIB}.LongSumReducer", "LongSumReducer"),
        ("-D mapred.output.key.comparator.class=com.example.Order", "com.example.Order"),
        ("-D mapred.output.value.groupfn.class=a.B", "mapred.output.value.groupfn.class"),
        ("-D mapreduce.job.output.group.comparator.class=a.B", "group.comparator.class"),
        ("-D mapreduce.input.pathFilter.class=a.B", "pathFilter"),
        ("-D textinputformat.record.delimiter=;", "textinputformat.record.delimiter"),
        ("-D mapred.linerecordreader.maxlength=9", "mapred.linerecordreader.maxlength"),
        ("-D stream.map.output=rawbytes", "stream.map.output=rawbytes"),
        ("-D stream.map.output=keyonlytext", "stream.map.output=keyonlytext"),
        (f"{COMPRESS}=true {COMPRESS}.codec=SnappyCodec", "SnappyCodec"),
        (f"{PARTS}=-k1,x {BY_FIELDS}", "-k1,x"),
        ("-numReduceTasks many", "many"),
        ("-cmdenv NAME", "NAME=VALUE"),
        ("-files in#../up", "../up"),
        ("-files in#same,/bin/sh#same", "both named same"),
        ("-archives absent.zip", "absent.zip"),
    ],
)
def test_is_refused_by_name(refusal, more, named):
    assert named in refusal(f"{JOB} {more}")


@pytest.mark.parametrize(
    ("name", "content", "mode", "named"),
    [
        ("script", "#!/bin/sh\ncat\n", 0o644, "chmod +x script"),
        ("script", "#!/bin/sh\r\ncat\r\n", 0o755, "Windows line end"),
        ("script", "#!/usr/bin/python0\n", 0o755, "interpreter '/usr/bin/python0'"),
        ("script", "#!/usr/bin/env python0\n", 0o755, "interpreter 'python0'"),
        ("script.py", "import sys\n", 0o755, "does not start with a #! line"),
    ],
)
def test_a_script_that_cannot_start_is_explained(refusal, tmp_path, name, content, mode, named):
    (tmp_path / name).write_bytes(content.encode())
    (tmp_path / name).chmod(mode)
    message = refusal(f"{JOB} -reducer {name}")
    assert named in message
    assert f"the reducer {name}" in message


def test_an_existing_output_is_kept(refusal, tmp_path):
    (tmp_path / "earlier").mkdir()
    (tmp_path / "earlier" / "part-00000").write_text("kept")
    message = refusal("-input in -output earlier -mapper cat", status=5)
    assert "already exists" in message
    assert "--overwrite" not in message
    assert (tmp_path / "earlier" / "part-00000").read_text() == "kept"
