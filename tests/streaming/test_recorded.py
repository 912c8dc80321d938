"""pymr against what the real streaming jar gave, with no Java needed."""

import json

import pytest

from tests.streaming.cases import CASES, RECORDED, outcome


@pytest.mark.parametrize("name", CASES)
def test_gives_what_hadoop_gave(streaming, tmp_path, name):
    process = streaming(CASES[name].line)
    expected = json.loads(RECORDED.read_text())[name]
    assert outcome(CASES[name], process, tmp_path / "out") == expected, process.stderr
