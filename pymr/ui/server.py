"""The live page. States are pushed, so a viewer has the last one as soon as the job ends."""

import asyncio
import contextlib
import hmac
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web

from pymr.ui import page

if TYPE_CHECKING:
    from pymr.engine.tracker import Tracker

_INTERVAL = 0.5
# For a job with very many tasks, states come less often rather than cost more than this.
_SHARE_OF_A_CORE = 0.01
# The longest that a job waits for a viewer whose page is still loading, or who does not read.
_PATIENCE = 2.0
_HEADERS = {
    "Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

OffLoop = Callable[[Callable[[], str]], Awaitable[str]]


class Server:
    def __init__(self, token: str, tracker: "Tracker", off_loop: OffLoop) -> None:
        self._token, self._tracker, self._off_loop = token, tracker, off_loop
        self._ended = asyncio.Event()
        self._viewers = 0
        #: Until when a visitor is expected to ask for the page, or a page for its states.
        self._expecting = time.monotonic() + _PATIENCE
        self._pause = _INTERVAL

    async def start(self, listener: socket.socket) -> None:
        server = web.Server(self._answer, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def finish(self) -> None:
        """Give every viewer the final state, and stop."""
        self._ended.set()
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < (deadline if self._viewers else min(deadline, self._expecting)):
            await asyncio.sleep(0.005)
        await self._runner.cleanup()

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        token, slash, name = request.rel_url.raw_path[1:].partition("/")
        if not (token.isascii() and hmac.compare_digest(token, self._token)):
            return _plain(403, "Open the whole address that pymr gave, with its token.")
        if request.method != "GET":
            return _plain(405, "This page is read-only.", Allow="GET")
        if not slash:
            return _plain(308, "", Location=f"{token}/")
        if name not in ("", "events"):
            return _plain(404, "There is no such page.")
        self._viewers += 1
        try:
            return await (self._push_states(request) if name else self._page())
        finally:
            self._viewers -= 1

    async def _state(self) -> tuple[str, bool]:
        """The state, and whether it is the last."""
        snapshot = self._tracker.snapshot()
        return await self._off_loop(partial(self._describe, snapshot)), snapshot.is_over

    def _describe(self, snapshot: "Tracker") -> str:
        started = time.thread_time()
        state = page.state_of(snapshot)
        self._pause = max(_INTERVAL, (time.thread_time() - started) / _SHARE_OF_A_CORE)
        return state

    async def _page(self) -> web.Response:
        state, is_last = await self._state()
        self._expecting = 0 if is_last else time.monotonic() + _PATIENCE
        text = page.render(state, live=True)
        return web.Response(text=text, content_type="text/html", headers=_HEADERS)

    async def _push_states(self, request: web.BaseRequest) -> web.StreamResponse:
        self._expecting = 0
        response = web.StreamResponse(headers={**_HEADERS, "Content-Type": "text/event-stream"})
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            while True:
                state, is_last = await self._state()
                await response.write(f"data: {state}\n\n".encode())
                if is_last:
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._ended.wait(), self._pause)
            await response.write_eof()
        return response


def _plain(status: int, text: str, **headers: str) -> web.Response:
    return web.Response(status=status, text=text, headers={**_HEADERS, **headers})
