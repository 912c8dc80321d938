import asyncio
import os
import signal
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, settings

import pymr

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Under `&` or nohup these are ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def cli(tmp_path):
    """Runs `python -m pymr ARGUMENTS` in the test's folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "pymr", *map(os.fspath, arguments)]
        options = {"cwd": tmp_path, "capture_output": True, "text": True, **options}
        return subprocess.run(command, **options)

    return run


class WarmEngine:
    """An Engine on a loop of its own, so that plain tests can share its workers."""

    def __init__(self, **settings):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._engine = pymr.Engine(**settings)
        self._wait(self._engine.__aenter__())

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __call__(self, *arguments, **options):
        return self._wait(self._engine.run(*arguments, **options))

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._wait(self._engine.__aexit__(None, None, None))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture(scope="module")
def run():
    """`run_sync` on two warm workers."""
    with WarmEngine(workers=2, memory=os.environ.get("PYMR_TEST_MEMORY")) as engine:
        yield engine


@pytest.fixture(scope="module")
def run_cramped():
    """`run_sync` on three warm workers with the least memory that works."""
    with WarmEngine(workers=3, memory="3MB") as engine:
        yield engine
