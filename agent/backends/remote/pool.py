"""A bounded number of calls to a server at once, off the worker's thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from demur.backends.remote.client import Client, FilteredError
from demur.backends.remote.source import Chunk, Dialect, Request
from demur.backends.remote.transport import cancelled
from demur.errors import DemurError, ModelError


class Pool:
    """Its threads are daemons, unlike an executor's, so a server that hangs cannot keep the process alive."""

    def __init__(self, dialect: Dialect, client: Client) -> None:
        self.dialect = dialect
        self.client = client
        self.width = client.options.concurrency or dialect.width
        self._waiting: SimpleQueue[tuple[Request, Future[None]] | None] = SimpleQueue()
        self._ended: SimpleQueue[tuple[Request, Chunk | Exception]] = SimpleQueue()
        self._flags: dict[Request, Future[None]] = {}
        self._threads = 0

    def send(self, request: Request) -> None:
        self._flags[request] = Future()
        self._waiting.put((request, self._flags[request]))
        if self._threads < self.width:
            self._threads += 1
            threading.Thread(target=self._serve, name="demur-request", daemon=True).start()

    def poll(self, wait: float) -> list[tuple[Request, Chunk | Exception]]:
        ended: list[tuple[Request, Chunk | Exception]] = []
        with suppress(Empty):
            while True:
                ended.append(self._ended.get(timeout=0 if ended else wait))
        return [pair for pair in ended if self._flags.pop(pair[0], None)]

    def cancel(self, request: Request) -> None:
        flag = self._flags.pop(request, None)
        if flag:
            flag.set_result(None)

    def close(self) -> None:
        for request in list(self._flags):
            self.cancel(request)
        for _ in range(self._threads):
            self._waiting.put(None)
        self.client.close()

    def _serve(self) -> None:
        for request, flag in iter(self._waiting.get, None):
            if not flag.done():
                cancelled.set(flag)
                self._ended.put((request, self._draw(request)))

    def _draw(self, request: Request) -> Chunk | Exception:
        try:
            with checking_replies(self.client):
                return self.dialect.draw(request)
        except FilteredError as error:
            return Chunk(refusal=error.said)
        except Exception as error:
            return error


@contextmanager
def checking_replies(client: Client) -> Iterator[None]:
    """Turn a reply of the wrong shape into an error that says so."""
    try:
        yield
    except DemurError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelError(
            f"The server at {client.url} sent a reply of an unknown shape ({type(error).__name__}: {error}). "
            "Check the URL and --backend."
        ) from error
