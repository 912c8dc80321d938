import asyncio
import http.client
import json
import logging
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

import pymr
from tests.ui.pages import GatedJob, state_in


def request(url, path=None, method="GET"):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    connection.request(method, path or address.path, headers={"Connection": "close"})
    return connection.getresponse()


def states(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def listeners(url):
    sockets = psutil.Process().net_connections()
    port = urlsplit(url).port
    return [s.laddr.ip for s in sockets if s.status == "LISTEN" and s.laddr.port == port]


@pytest.fixture
def gated(tmp_path):
    return GatedJob(tmp_path)


def test_a_request_without_the_token_is_refused(run, gated):
    with gated.watched(run) as (url, _):
        token = urlsplit(url).path.strip("/")
        wrong = [
            "/",
            "/events",
            f"/{token[:-1]}/",
            f"/{token}0/events",
            f"/{'0' * 32}/",
            "/%C3%A9/",
        ]
        for path in wrong:
            response = request(url, path)
            text = response.read().decode()
            assert response.status == 403
            assert "gated" not in text and token not in text
        assert state_in(request(url).read().decode())["name"] == "gated"


def test_the_page_is_read_only_on_loopback_and_holds_no_settings(run, gated):
    secrets = {"params": {"password": "hunter2"}, "conf": {"fs.s3a.secret.key": "hunter3"}}
    with gated.watched(run, **secrets) as (url, _):
        path = urlsplit(url).path
        assert listeners(url) == ["127.0.0.1"]
        assert {request(url, method=m).status for m in ("POST", "PUT", "DELETE")} == {405}
        assert request(url, f"{path}page.js").status == 404
        assert request(url, path.rstrip("/")).headers["Location"] == path[1:]
        response = request(url)
        page, policy = response.read().decode(), response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert "hunter" not in page and path.strip("/") not in page


@pytest.mark.parametrize(("gates", "end"), [((), "done"), (("fail", "a"), "failed")])
def test_every_viewer_gets_the_final_state_before_the_server_goes(run, gated, gates, end):
    with gated.watched(run) as (url, result):
        viewers = [states(request(f"{url}events")) for _ in range(3)]
        assert not any(next(viewer)["isOver"] for viewer in viewers)
        gated.open(*gates)
        assert (result.exception() is None) == (end == "done")
        assert listeners(url) == []
        assert [list(viewer)[-1]["phase"] for viewer in viewers] == [end] * 3


def test_viewers_who_leave_or_say_nothing_do_not_trouble_the_job(run, gated, caplog):
    with gated.watched(run) as (url, result):
        with request(f"{url}events") as response:
            next(states(response))
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)):
            gated.open()
            assert result.result().pairs == [("letters", 4)]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_slow_key_is_named_while_it_is_being_reduced(run, gated):
    gated.open(*"abcd")
    with gated.watched(run) as (url, _), request(f"{url}events") as response:
        findings = (finding for state in states(response) for finding in state["findings"])
        assert next(f for f in findings if f["kind"] == "hot-key")["subject"] == "'letters'"


def test_the_url_is_offered_and_logged_but_not_printed(gated, caplog, capfd):
    async def main():
        async with pymr.Engine(workers=1) as engine:
            jobs = [engine.submit(gated.job, gated.input, ui=ui) for ui in (True, True, False)]
            await asyncio.gather(*jobs)
            return [running.url for running in jobs]

    gated.open()
    with caplog.at_level(logging.INFO, "pymr"):
        first, second, none = asyncio.run(main())
    assert none is None and urlsplit(first).path != urlsplit(second).path
    assert first in caplog.text
    assert capfd.readouterr() == ("", "")


def test_a_cancelled_job_says_so_and_gives_up_its_port(gated):
    async def main():
        async with pymr.Engine(workers=1) as engine:
            unstarted = engine.submit(gated.job, gated.input, ui=True)
            unstarted.cancel()
            running = engine.submit(gated.job, gated.input, ui=True)
            response = await asyncio.to_thread(request, f"{running.url}events")
            running.cancel()
            await asyncio.gather(unstarted, running, return_exceptions=True)
            assert listeners(unstarted.url) == listeners(running.url) == []
            return list(states(response))[-1]

    assert asyncio.run(main())["phase"] == "cancelled"


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_a_job_that_nobody_watches_loads_no_server():
    done = python(
        "import sys, pymr\n"
        "pymr.run_sync(pymr.Job(), pymr.Pairs({'a': 1}), ui=print)\n"
        "print([name for name in sys.modules if name.startswith(('aiohttp', 'pymr.ui'))])"
    )
    url, loaded = done.stdout.splitlines()
    assert url.startswith("http://127.0.0.1:")
    assert loaded == "[]"


def test_only_the_live_page_needs_the_extra(tmp_path):
    done = python(
        "import sys, pymr\n"
        "sys.modules['aiohttp'] = None\n"
        f"pymr.run_sync(pymr.Job(), pymr.Pairs({{'a': 1}}), report={str(tmp_path / 'r.html')!r})\n"
        "pymr.run_sync(pymr.Job(), pymr.Pairs({'a': 1}), ui=True)"
    )
    assert state_in((tmp_path / "r.html").read_text())["phase"] == "done"
    assert "UsageError: this needs pymr's 'ui' extra" in done.stderr
