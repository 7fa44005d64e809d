"""The requests that are running or waiting."""

from __future__ import annotations

import asyncio
import logging
import traceback

from starlette.types import Receive

from demur.core.trajectory import Trajectory
from demur.errors import DemurError
from demur.planning.planner import Planner
from demur.runtime.runtime import Runtime
from demur.server.answering import Reply
from demur.server.asks import Ask
from demur.server.errors import UNEXPECTED, ApiError
from demur.server.metrics import Metrics
from demur.server.pending_requests import PendingRequest

logger = logging.getLogger(__name__)

_MOST_NOTES = 100
"""A note can quote a client's schema, so there is no end to the different ones."""


class RequestQueue:
    """Used on the event loop's thread alone. A request holds a place for each choice, until it is logged."""

    def __init__(self, runtime: Runtime, planner: Planner, *, max_queue: int, timeout: float | None) -> None:
        self.runtime = runtime
        self.planner = planner
        self.max_queue = max_queue
        self.timeout = timeout
        self.pending: dict[PendingRequest, asyncio.Task[None]] = {}
        self.logged_notes: set[str] = set()
        self.metrics = Metrics()
        self.metrics.queued.set_function(self._places_taken)

    def submit(self, ask: Ask, receive: Receive) -> PendingRequest:
        if ask.n > self.max_queue:
            raise ask.refusal("n", f"The queue holds {self.max_queue}. Ask for fewer, or raise --max-queue.")
        if self._places_taken() + ask.n > self.max_queue:
            message = f"The queue is full at {self.max_queue}. Try again shortly, or raise --max-queue."
            raise ApiError(429, message, code="queue_full", headers={"retry-after": "1"})
        pending = PendingRequest(ask, self.runtime, self.timeout, self._count)
        self.pending[pending] = asyncio.create_task(self._serve(pending, receive))
        return pending

    def stop_all(self) -> None:
        for pending in self.pending:
            pending.cancel()

    def _places_taken(self) -> int:
        return sum(pending.ask.n for pending in self.pending)

    async def _serve(self, pending: PendingRequest, receive: Receive) -> None:
        watcher = asyncio.create_task(_cancel_on_disconnect(pending, receive))
        ending: list[Reply] | ApiError
        try:
            ending = await pending.work(self.planner)
        except Exception as error:
            ending = _failure(error, pending)
        finally:
            watcher.cancel()
            del self.pending[pending]
        pending.events.put_nowait(ending)

    def _count(self, t: Trajectory, seconds: float) -> None:
        self.metrics.count(t, seconds)
        for note in t.notes:
            if note not in self.logged_notes and len(self.logged_notes) < _MOST_NOTES:
                self.logged_notes.add(note)
                logger.info(note)


async def _cancel_on_disconnect(pending: PendingRequest, receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    pending.cancel()


def _failure(error: Exception, pending: PendingRequest) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if not isinstance(error, DemurError):
        logger.error("A request failed.\n%s", "".join(traceback.format_exception(error)))
        return ApiError(500, UNEXPECTED, headers=pending.headers)
    failure = ApiError.of(error)
    failure.headers |= pending.headers
    if failure.param:
        failure.param = pending.ask.params.get(failure.param, failure.param)
    if failure.status == 500:
        logger.error("Trajectory %s: %s", error.trajectory.id if error.trajectory else "not begun", error)
    return failure
