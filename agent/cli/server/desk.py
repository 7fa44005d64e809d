"""The requests in hand: from the event loop to the agent's worker, and back."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.types import Receive

from demur.agent import Agent
from demur.calls import Call
from demur.cli.server.asking import ChatRequest
from demur.cli.server.errors import ApiError
from demur.cli.server.metrics import Metrics
from demur.cli.terminal import complain, note_once
from demur.errors import DemurError, InputError
from demur.events import Draft, Progress, Result
from demur.trajectory import Decision, Step

Event = Step | Decision | Result | ApiError
"""A `Result` or an `ApiError` is a ticket's last."""


class Ticket:
    """One request's problem. If its client leaves, the work stops."""

    def __init__(self, call: Call, events: asyncio.Queue[Event], receive: Receive) -> None:
        self.call, self.events = call, events
        self.headers = {"x-request-id": call.run.t.id}
        self.arrived = time.monotonic()
        self.watch = asyncio.create_task(self._stop_on_leaving(receive))

    async def result(self) -> Result:
        while not isinstance(event := await self.events.get(), Result):
            if isinstance(event, ApiError):
                raise event
        return event

    async def _stop_on_leaving(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.call.run.cancel()


class Desk:
    """Used on the event loop's thread alone. A ticket holds its place until the worker has logged it."""

    def __init__(self, agent: Agent, *, max_queue: int, timeout: float | None) -> None:
        self.agent, self.max_queue, self.timeout = agent, max_queue, timeout
        self.tickets: set[Ticket] = set()
        self.metrics = Metrics()
        self.metrics.queued.set_function(self.tickets.__len__)

    def take(self, asked: ChatRequest, receive: Receive) -> Ticket:
        conversation = asked.conversation()
        if len(self.tickets) >= self.max_queue:
            message = f"The queue is full at {self.max_queue}. Try again shortly, or raise --max-queue."
            raise ApiError(429, message, code="queue_full", headers={"retry-after": "1"})
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event]()

        def on_loop(act: Callable[[Any], None], value: object) -> None:
            with suppress(RuntimeError):  # the server has failed, and its loop is closed
                loop.call_soon_threadsafe(act, value)

        def emit(event: Progress) -> None:
            if not isinstance(event, Draft):
                on_loop(events.put_nowait, event)

        settings = asked.settings(token_cap=self.agent._plans[None].settings.max_tokens)
        try:
            call = self.agent._start(
                conversation, timeout=self.timeout, emit=emit if asked.stream else None, **settings
            )
        except InputError as error:
            raise asked.blame(error) from None
        ticket = Ticket(call, events, receive)
        self.tickets.add(ticket)
        call.run.future.add_done_callback(lambda _: on_loop(self._close, ticket))
        return ticket

    def stop_all(self) -> None:
        for ticket in self.tickets:
            ticket.call.run.cancel()

    def _close(self, ticket: Ticket) -> None:
        t = ticket.call.run.t
        self.tickets.remove(ticket)
        ticket.watch.cancel()
        try:
            ticket.events.put_nowait(ticket.call.result())
        except DemurError as error:
            failure = ApiError.of(error)
            failure.headers |= ticket.headers
            ticket.events.put_nowait(failure)
            if failure.status == 500:
                complain("Error", f"Trajectory {t.id}: {error}")
        self.metrics.count(t, time.monotonic() - ticket.arrived)
        for remark in t.notes:
            note_once(remark)
