"""HTTP requests that can be ended at any moment. A blocking read cannot be, so they run on an event loop."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar
from typing import Any

import httpx

from demur.errors import StoppedError

cancelled: ContextVar[Future[None]] = ContextVar("cancelled")
"""Set by a thread whose calls may be called off. They are, once the future is done."""

_CALLED_OFF = "The request was called off."


class Transport:
    """A request that is called off or runs out of time has its connection closed, which tells the server."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._loop = asyncio.new_event_loop()
        self._closed: Future[None] = Future()
        threading.Thread(target=self._run, name="demur-http", daemon=True).start()

    def send(self, url: httpx.URL, body: dict[str, Any] | None, seconds: float) -> httpx.Response:
        """POST the body, or with none, GET. Raises `TimeoutError` unless all of the reply comes in time."""
        ends: list[Future[Any]] = [self._closed, cancelled.get(Future())]
        if any(end.done() for end in ends):
            raise StoppedError(_CALLED_OFF)
        reply = asyncio.run_coroutine_threadsafe(self._fetch(url, body, seconds), self._loop)
        try:
            wait([reply, *ends], return_when=FIRST_COMPLETED)
            if reply.cancelled() or not reply.done():
                raise StoppedError(_CALLED_OFF)
            return reply.result()
        finally:
            reply.cancel()

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(None)

    async def _fetch(self, url: httpx.URL, body: dict[str, Any] | None, seconds: float) -> httpx.Response:
        async with asyncio.timeout(seconds):
            return await self._http.request("GET" if body is None else "POST", url, json=body)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        async with self._http:
            await asyncio.wrap_future(self._closed)


def pause(seconds: float) -> None:
    """Sleep, unless the call is called off."""
    if wait([cancelled.get(Future())], seconds).done:
        raise StoppedError(_CALLED_OFF)
