import subprocess
import sys

import pytest
from playwright.sync_api import expect

import pymr
from tests.ui.pages import MARKUP, MARKUP_FILE, GatedJob


def assert_no_markup_got_in(page):
    assert page.locator("script").count() == 1
    assert page.locator("img").count() == 0


def test_a_running_job_advances_and_finishes(page, run, tmp_path):
    gated, headline = GatedJob(tmp_path), page.locator(".headline")
    with gated.watched(run) as (url, result):
        page.goto(url)
        expect(page.locator(".status")).to_contain_text(f"waiting for a {MARKUP}")
        expect(page.locator(".badge")).to_have_text("Running")
        gated.open(*"abc")
        expect(page.locator(".status")).to_contain_text("waiting for d")
        expect(page.locator(".task.map")).to_be_visible()
        expect(headline).to_contain_text("Mapping")
        gated.open("d")
        expect(headline).to_contain_text("Reducing")
        expect(page.locator(".step.map")).to_contain_text("100%")
        expect(page.locator("#why")).to_contain_text("One key holds up the reduce 'letters'")
        gated.open()
        assert result.result().pairs == [("letters", 4)]
    expect(headline).to_contain_text("Finished in")
    expect(page.locator("tr", has_text="Map input records")).to_contain_text("4")
    expect(page.locator("#throughput svg")).to_be_visible()
    expect(page.locator("#lost")).to_be_hidden()
    assert_no_markup_got_in(page)

    with page.expect_download() as saving:
        page.get_by_role("button", name="Save report").click()
    saving.value.save_as(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())
    expect(headline).to_contain_text("Finished in")
    expect(page.get_by_role("button")).to_be_hidden()


def test_a_running_job_fails(page, run, tmp_path):
    gated = GatedJob(tmp_path)
    with gated.watched(run) as (url, _):
        with page.expect_response(f"{url}events"):  # A job waits only briefly for a loading page.
            page.goto(url)
        gated.open("fail", "a")
    expect(page.locator("#error")).to_contain_text("ValueError: told to fail")


def test_the_page_says_so_when_its_job_is_killed(page, tmp_path):
    command = [sys.executable, "-m", "pymr", "run", "wordcount", "-", "--ui", "--scratch", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        page.goto(job.stderr.readline().split()[-1])
        expect(page.locator(".headline")).to_have_text("Planning")
        job.kill()
    expect(page.locator("#lost")).to_be_visible()


def test_the_page_needs_its_token(page, run, tmp_path):
    with GatedJob(tmp_path).watched(run) as (url, _):
        assert page.goto(url.rsplit("/", 2)[0]).status == 403
        expect(page.locator("body")).to_contain_text("with its token")


def test_a_failed_job_has_a_report(page, run, tmp_path):
    def unlucky(offset, line):
        raise ConnectionError(line)

    (tmp_path / MARKUP_FILE).write_text(MARKUP)
    with pytest.raises(pymr.JobFailed):
        run(
            pymr.Job(mapper=unlucky), tmp_path / MARKUP_FILE, attempts=2, report=tmp_path / "r.html"
        )
    # Scrolling hides the tooltip, and its event can come after the pointer's.
    page.set_viewport_size({"width": 1280, "height": 4000})
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator(".badge")).to_have_text("Failed")
    expect(page.locator("#error")).to_contain_text(f"{MARKUP_FILE}, line 1")
    expect(page.locator("#error pre")).to_contain_text("in unlucky")
    expect(page.locator("#error pre")).to_contain_text(f"ConnectionError: {MARKUP}")
    expect(page.locator("#failures summary")).to_have_count(2)
    page.locator("#failures summary").first.click()
    expect(page.locator("#failures pre").first).to_be_visible()
    page.locator(".task.failed").first.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("map-00000")
    assert_no_markup_got_in(page)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_keys_and_file_names_are_text_and_fit(page, run, tmp_path, width, scheme):
    def mapper(offset, line, context):
        context.count(MARKUP)
        yield from [(MARKUP, int(line)), ("</div><!--" + "long" * 100, 1)]

    (tmp_path / MARKUP_FILE).write_text(f"1\n{MARKUP}\n")
    job = pymr.Job(mapper=mapper, reducers=1500, name=MARKUP)
    run(job, tmp_path / MARKUP_FILE, max_bad_records=1).report(tmp_path / "r.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "r.html").as_uri())
    for place in ("h1", "#keys", "#skipped", "#counters"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#skipped")).to_contain_text(f"{MARKUP_FILE}, line 2")
    expect(page.locator("#parts")).to_contain_text("1,500 parts")
    assert_no_markup_got_in(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
