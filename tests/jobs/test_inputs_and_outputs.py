import pytest

import pymr

COPY = pymr.Job(reducers=0)


@pytest.mark.parametrize("name", ["part-m-00000.bak", "part-m-00000.sorted.csv"])
def test_overwrite_keeps_a_file_that_is_named_after_a_part(run, tmp_path, name):
    run(COPY, pymr.Items([1]), tmp_path / "out")
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(pymr.UsageError, match=name):
        run(COPY, pymr.Items([1]), tmp_path / "out", overwrite=True)
    (tmp_path / "out" / name).rename(tmp_path / "out" / ".part-m-00000.crc")
    run(COPY, pymr.Items([1]), tmp_path / "out", overwrite=True)
