"""The engine's side of `ui=` and `report=`. Whatever is slow happens off the caller's loop."""

import asyncio
import importlib.util
import os
import socket
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from pymr.engine.concurrency import in_caller, in_thread, uninterrupted
from pymr.engine.dispatch import log
from pymr.engine.sampling import Sampler
from pymr.engine.settings import RunSettings
from pymr.engine.tracker import Tracker
from pymr.engine.workers import Worker
from pymr.errors import Error, require

if TYPE_CHECKING:
    from pymr.ui.server import Server


def _load_server() -> "type[Server]":
    require("aiohttp.web", "ui")
    from pymr.ui.server import Server

    return Server


def _check_report(path: str) -> None:
    from pymr.ui.destination import check_destination

    check_destination(path)


class LivePage:
    """A port that listens at once, and a server that is loaded only if someone comes."""

    def __init__(self, tracker: Tracker) -> None:
        if not importlib.util.find_spec("aiohttp"):
            require("aiohttp", "ui")
        self._tracker, self._token = tracker, os.urandom(16).hex()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._server: asyncio.Task[Server] | None = None
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._token}/"

    def open(self) -> None:
        asyncio.get_running_loop().add_reader(self._socket.fileno(), self._on_first_visitor)

    def _on_first_visitor(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket.fileno())
        self._server = asyncio.create_task(self._serve())

    async def _serve(self) -> "Server":
        server = (await in_thread(_load_server))(self._token, self._tracker, in_thread)
        await server.start(self._socket)
        return server

    async def close(self) -> None:
        if not self._server:
            asyncio.get_running_loop().remove_reader(self._socket.fileno())
            return
        try:
            await (await self._server).finish()
        except Exception as error:
            log.warning("the job's page could not be served: %s", error)

    def release(self) -> None:
        self._socket.close()


class Watch:
    """Does nothing for a run that wants neither a page nor a report."""

    def __init__(self, tracker: Tracker, workers: Sequence[Worker], settings: RunSettings) -> None:
        self._tracker, self._settings = tracker, settings
        self._sampler = Sampler(tracker, workers)
        self._sampling: asyncio.Task[None] | None = None
        self._page = LivePage(tracker) if settings.ui else None
        self.url = self._page.url if self._page else None

    async def start(self) -> None:
        ui, report = self._settings.ui, self._settings.report
        if report:
            await in_thread(partial(_check_report, report))
        if report or ui:
            self._sampling = asyncio.create_task(self._sampler.run())
        if self._page:
            self._page.open()
            log.info("%s can be watched at %s", self._tracker.job_id, self.url)
            if callable(ui):
                await in_caller(partial(ui, self._page.url))

    async def finish(self) -> None:
        """Show how the run ended."""
        if self._sampling:
            self._sampling.cancel()
            self._sampler.sample()
            await uninterrupted(self._show_the_end())

    async def _show_the_end(self) -> None:
        if report := self._settings.report:
            try:
                await in_thread(partial(self._tracker.save_report, report))
            except Error as error:  # The job's own outcome matters more.
                log.warning("%s", error)
        if self._page:
            await self._page.close()

    def release(self) -> None:
        """Give up the port, even if the run was cancelled before it could start."""
        if self._page:
            self._page.release()
