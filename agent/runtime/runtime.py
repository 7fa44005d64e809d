"""A backend, the worker that owns it, and the log. Every way of running Demur goes through it."""

from __future__ import annotations

import asyncio
import queue
import weakref
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from demur.core.backend import Backend, Encoder, reader_of
from demur.core.events import Progress, Result, Scores
from demur.core.scorer import Scorer
from demur.core.thinking import spoken
from demur.core.trajectory import Message, Trajectory, written
from demur.planning.plan import Plan
from demur.policies.majority import Majority
from demur.runtime.calls import Call
from demur.runtime.log import LogWriter
from demur.runtime.worker import Worker
from demur.scorers.registry import check_model, check_support
from demur.search.calling import Caller
from demur.search.controller import Controller
from demur.search.given_reasoning import Rescorer


class Runtime:
    def __init__(self, backend: Backend, log: LogWriter | None = None) -> None:
        self.backend = backend
        self.info = backend.info
        self._log = log
        self._worker = Worker(backend)
        self._close = weakref.finalize(self, self._worker.close)

    def close(self) -> None:
        """Stop whatever is running, and free the model. Closing twice does no harm."""
        self._close()

    def prepare(
        self,
        plan: Plan,
        messages: list[Message],
        timeout: float | None = None,
        *,
        emit: Callable[[Progress], None] | None = None,
        encoder: Encoder | None = None,
        row: Mapping[str, Any] | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Call:
        """A problem, ready to submit. `emit` runs on the worker's thread, and async checks on `loop`."""
        caller = Caller(loop)
        call = Call(
            Controller(plan, encoder or self.backend, messages, emit, row, caller), timeout, self._log
        )
        call.run.future.add_done_callback(lambda _: caller.stop())
        return call

    def submit(self, *calls: Call) -> None:
        self._worker.submit(*(call.run for call in calls))

    @contextmanager
    def running(self, *calls: Call) -> Iterator[None]:
        """However the block ends, the calls have ended and are logged when it is left."""
        self.submit(*calls)
        try:
            yield
        finally:
            for call in calls:
                call.run.cancel()
            wait([call.run.future for call in calls])

    def stream(
        self, plan: Plan, messages: list[Message], timeout: float | None
    ) -> Generator[Progress | Result, None, None]:
        """Each event as it happens, then the result. Bad input is refused at once, not at the first event."""
        events: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
        call = self.prepare(plan, messages, timeout, emit=events.put)
        call.run.future.add_done_callback(lambda _: events.put(None))

        def follow() -> Generator[Progress | Result, None, None]:
            with self.running(call):
                yield from iter(events.get, None)
                yield call.result()

        return follow()

    def check_scorers(self, scorers: Sequence[Scorer]) -> None:
        check_support(scorers, self.info)
        check_model(scorers, reader_of(self.backend))

    def score(
        self,
        plan: Plan,
        scorers: list[Scorer],
        messages: list[Message],
        reply: str | list[str],
        *,
        answer: str | None = None,
        windowed: bool = False,
        timeout: float | None = None,
    ) -> Scores:
        """Signals for a reply that already exists. Nothing is logged."""
        work = Rescorer(plan, self.backend, scorers, messages, reply, answer, windowed)
        self.check_scorers(scorers)
        count = max((scorer.samples for scorer in scorers), default=0)
        if count:
            others = self._sample(plan, messages, count, timeout)
            work.samples = tuple(spoken(written(others.path(tip.id))) for tip in others.finished)
            work.t.usage.discarded_tokens = others.usage.generated_tokens
        self._finish(Call(work, timeout, None))
        return work.scores()

    def _sample(self, plan: Plan, messages: list[Message], count: int, timeout: float | None) -> Trajectory:
        plain = replace(plan, policy=Majority(count), scorers=[], calibration=None)
        return self._finish(Call(Controller(plain, self.backend, messages), timeout, None))

    def _finish(self, call: Call) -> Trajectory:
        with self.running(call):
            return call.run.future.result()
