"""One request, from its arrival until the worker has logged its last problem."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from demur.core.events import Draft, Progress, Result
from demur.core.trajectory import Decision, Message, Step, Trajectory
from demur.errors import StoppedError
from demur.planning.plan import Plan
from demur.planning.planner import Planner
from demur.runtime.calls import Call
from demur.runtime.runtime import Runtime
from demur.server.answering import Reply, answer
from demur.server.asks import Ask
from demur.server.errors import ApiError
from demur.server.request_plans import plan_request
from demur.server.stops import Stopper

LARGE = 20_000
"""Characters. A longer conversation takes so long to tokenise that the worker must not wait for it."""


@dataclass(frozen=True)
class Update:
    """A step or a decision in one of a request's problems."""

    choice: int
    problem: int
    event: Step | Decision


Event = Update | list[Reply] | ApiError
"""The replies or an `ApiError` are a request's last."""


class PendingRequest:
    """Used on the event loop's thread alone. `on_end` is given each problem that ends."""

    def __init__(
        self, ask: Ask, runtime: Runtime, timeout: float | None, on_end: Callable[[Trajectory, float], None]
    ) -> None:
        self.ask = ask
        self.calls: list[Call] = []
        self.events = asyncio.Queue[Event]()
        self._runtime = runtime
        self._timeout = timeout
        self._on_end = on_end
        self._arrived = time.monotonic()
        self.cancelled = False

    @property
    def first(self) -> Trajectory:
        """The problem that names the request."""
        return self.calls[0].run.t

    @property
    def headers(self) -> dict[str, str]:
        return {"x-request-id": self.first.id} if self.calls else {}

    def cancel(self) -> None:
        self.cancelled = True
        for call in self.calls:
            call.run.cancel()

    async def replies(self) -> list[Reply]:
        while True:
            event = await self.events.get()
            if isinstance(event, ApiError):
                raise event
            if isinstance(event, list):
                return event

    async def work(self, planner: Planner) -> list[Reply]:
        """If one choice fails the others are stopped, and its error is raised once they have ended."""
        ask = self.ask
        plan = partial(plan_request, ask, planner, self._runtime.backend)
        plans = await asyncio.to_thread(plan) if ask.schema or ask.tools else plan()
        solvers = [partial(self._solve, plans.messages, index) for index in range(ask.n)]
        choices = [asyncio.create_task(answer(ask, plans, *each)) for each in enumerate(solvers)]
        try:
            return await asyncio.gather(*choices)
        except Exception:
            self.cancel()
            await asyncio.gather(*choices, return_exceptions=True)
            raise

    async def _solve(self, messages: list[Message], choice: int, plan: Plan, stopper: Stopper) -> Result:
        if self.cancelled:
            raise StoppedError("Stopped before an answer was reached.")
        on_loop = partial(_call_soon, asyncio.get_running_loop())
        problem = len(self.calls)

        def emit(event: Progress) -> None:
            if not isinstance(event, Draft):
                on_loop(self.events.put_nowait, Update(choice, problem, event))

        call = self._runtime.prepare(plan, messages, self._timeout, emit=emit if self.ask.stream else None)
        run = call.run
        run.rounds = stopper.watching(run.rounds)
        run.submitted = self._arrived
        if self.ask.size > LARGE:
            run.runs_user_code = True
            run.slow = True
        ended = asyncio.Event()
        self._runtime.submit(call)
        self.calls.append(call)
        run.future.add_done_callback(lambda _: on_loop(ended.set))
        await ended.wait()
        self._on_end(run.t, time.monotonic() - self._arrived)
        return call.result()


def _call_soon(loop: asyncio.AbstractEventLoop, act: Callable[..., None], *values: Any) -> None:
    with suppress(RuntimeError):  # the server has failed, and its loop is closed
        loop.call_soon_threadsafe(act, *values)
