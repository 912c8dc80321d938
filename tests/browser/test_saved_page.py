import pymr
from tests.ui.pages import GatedJob, state_in


def test_a_page_that_saved_itself_may_be_replaced_as_a_report(page, run, tmp_path):
    with GatedJob(tmp_path).watched(run) as (url, _):
        page.goto(url)
        with page.expect_download() as saving:
            page.get_by_role("button", name="Save report").click()
    saving.value.save_as(saved := tmp_path / "saved.html")
    result = run(pymr.Job(), pymr.Pairs({"a": 1}), report=saved)
    assert state_in(saved.read_text())["id"] == result.job_id
