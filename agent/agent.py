"""The library's front door."""

from __future__ import annotations

import asyncio
import os
import queue
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

from demur.backends import ModelOptions, open_backend
from demur.calls import Call
from demur.confidence.file import Calibration, Given, load_calibration
from demur.controller import Controller
from demur.conversation import Question, as_messages
from demur.defaults import DEFAULT_MODEL, SCORE_SIGNALS
from demur.errors import InputError
from demur.events import Progress, Result, Scores
from demur.log import LogWriter
from demur.policies.majority import Majority
from demur.protocols import Backend, ModelInfo, Policy
from demur.rescoring import Rescorer, as_reply
from demur.scorers import check_support, find_scorers
from demur.settings import Effort, Plan
from demur.support import suited
from demur.task import Task
from demur.thinking import spoken
from demur.trajectory import Message, Trajectory, written
from demur.validation import checking
from demur.worker import Worker


class Agent:
    """A model, a task and a policy. Safe to share between threads and event loops.

    Problems that are in hand together share batches. A failure raises a `DemurError`; an abstention is a
    result. docs/library.md lists the settings. One left as None comes from the calibration, if there is one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        task: Task | str | os.PathLike[str] | None = None,
        policy: Policy | str | None = None,
        scorers: Iterable[str] | None = None,
        calibration: Given | None = None,
        effort: Effort | None = None,
        max_tokens: int | None = None,
        max_branch_tokens: int | None = None,
        seed: int = 0,
        temperature: float | None = None,
        top_p: float | None = None,
        thinking: bool | None = None,
        thinking_budget: int | None = None,
        log_dir: str | os.PathLike[str] | None = None,
        log_text: bool = True,
        device: str | None = None,
        dtype: Any = None,
        revision: str | None = None,
        cache_bytes: int | None = None,
        trust_remote_code: bool = False,
        backend: str | Backend = "auto",
        served_model: str | None = None,
        scoring_model: str | os.PathLike[str] | None = None,
        backend_options: Mapping[str, Any] | None = None,
        preload: bool = False,
    ) -> None:
        given = load_calibration(calibration)
        self._make_plan = partial(
            Plan.make,
            task,
            policy,
            scorers if scorers is None or isinstance(scorers, str) else tuple(scorers),
            given,
            max_tokens=max_tokens,
            max_branch_tokens=max_branch_tokens,
            seed=seed,
            temperature=temperature,
            top_p=top_p,
            thinking=thinking,
            thinking_budget=thinking_budget,
        )
        self._plans: dict[Effort | None, Plan] = {None: self._make_plan(effort=effort)}
        self._log = None if log_dir is None else LogWriter(log_dir, text=log_text)
        with checking("Bad setting"):
            options = ModelOptions(
                device=device or "auto",
                dtype=dtype,
                revision=revision,
                cache_bytes=cache_bytes,
                trust_remote_code=trust_remote_code,
                backend=backend if isinstance(backend, str) else "auto",
                served_model=served_model,
                scoring_model=None if scoring_model is None else os.fspath(scoring_model),
                backend_options=dict(backend_options or {}),
            )
        if isinstance(backend, str):
            if isinstance(given, Calibration):
                model, values = given.model_to_load(model, dict(options))
                options = options.model_copy(update=values)
            backend = open_backend(DEFAULT_MODEL if model is None else model, options)
        self._backend = backend
        self._plans[None] = suited(self._plans[None].on(backend.info), backend)
        if preload:
            self._backend.start()
        self._worker = Worker(self._backend)
        self._close = weakref.finalize(self, self._worker.close)

    @classmethod
    def from_transformers(cls, model: Any, tokenizer: Any, **settings: Any) -> Self:
        """Use a model that the application holds. Its weights are shared, and it is left as it was found."""
        from demur.backends.local import borrow

        given = {name: settings.pop(name) for name in ModelOptions.model_fields if name in settings}
        with checking("Bad setting"):
            options = ModelOptions(**given)
        return cls(backend=borrow(model, tokenizer, options), **settings)

    @property
    def info(self) -> ModelInfo:
        """The model, its revision, and how it is being run."""
        return self._backend.info

    def solve(
        self, question: Question, *, timeout: float | None = None, effort: Effort | None = None
    ) -> Result:
        """Answer a question, or the last message of a conversation, or abstain."""
        return self.solve_many([question], timeout=timeout, effort=effort)[0]

    def solve_many(
        self, questions: Iterable[Question], *, timeout: float | None = None, effort: Effort | None = None
    ) -> list[Result]:
        """Solve several problems in shared batches. The first failure is raised, and stops the rest."""
        if isinstance(questions, str):
            raise InputError("solve_many takes a list of questions. For one, call solve.")
        calls = [self._call(question, timeout, effort) for question in questions]
        with self._running(calls):
            return [call.result() for call in calls]

    async def asolve(
        self, question: Question, *, timeout: float | None = None, effort: Effort | None = None
    ) -> Result:
        """`solve` without blocking the event loop. Cancelling the task stops the work."""
        call = self._call(question, timeout, effort)
        self._worker.submit(call.run)
        ended = asyncio.wrap_future(call.run.future)
        ended.add_done_callback(asyncio.Future.exception)  # seen, even if this task is cancelled first
        try:
            await asyncio.wait([ended])
        finally:
            call.run.cancel()
        return call.result()

    def stream(
        self, question: Question, *, timeout: float | None = None, effort: Effort | None = None
    ) -> Generator[Progress | Result, None, None]:
        """Each `Draft`, `Step` and `Decision` as it happens, then the `Result`. Closing it stops the work."""
        events: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
        call = self._call(question, timeout, effort, events.put)
        call.run.future.add_done_callback(lambda _: events.put(None))

        def follow() -> Generator[Progress | Result, None, None]:
            with self._running([call]):
                while (event := events.get()) is not None:
                    yield event
                yield call.result()

        return follow()

    def score(
        self,
        question: Question,
        response: str | Sequence[str] | None = None,
        *,
        steps: Sequence[str] | None = None,
        signals: Iterable[str] | None = None,
        answer: str | None = None,
        windowed: bool = False,
        timeout: float | None = None,
    ) -> Scores:
        """Signals for reasoning that already exists: a `response` to split into steps, or its `steps`.

        `answer` is the one that the reasoning reaches, if the task could not find it. With `windowed`,
        perturbation is as it would be while decoding.
        """
        asked = signals.split(",") if isinstance(signals, str) else signals or SCORE_SIGNALS
        scorers = find_scorers(str(name).strip() for name in asked)
        messages, reply = as_messages(question), as_reply(response, steps)
        work = Rescorer(self._plans[None], self._backend, scorers, messages, reply, answer, windowed)
        check_support(scorers, self._backend)
        if count := max((getattr(scorer, "samples", 0) for scorer in scorers), default=0):
            others = self._samples(messages, count, timeout)
            work.samples = tuple(spoken(written(others.path(tip.id))) for tip in others.finished)
            work.t.usage.discarded_tokens = others.usage.generated_tokens
        call = Call(work, timeout, None)
        with self._running([call]):
            call.run.future.result()
        return work.scores()

    def close(self) -> None:
        """Stop whatever is running, and free the model. Closing twice does no harm."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(
        self,
        question: Question,
        *,
        timeout: float | None = None,
        emit: Callable[[Progress], None] | None = None,
        **settings: Any,
    ) -> Call:
        """Begin a problem with some `Settings` changed for it alone. `emit` runs on the worker's thread."""
        call = self._call(question, timeout, emit=emit, **settings)
        self._worker.submit(call.run)
        return call

    def _call(
        self,
        question: Question,
        timeout: float | None,
        effort: Effort | None = None,
        emit: Callable[[Progress], None] | None = None,
        **settings: Any,
    ) -> Call:
        if effort not in self._plans:
            plan = replace(self._make_plan(effort=effort), watch=self._plans[None].watch)
            self._plans[effort] = suited(plan.on(self.info), self._backend)
        plan = self._plans[effort]
        if changed := {name: value for name, value in settings.items() if value is not None}:
            plan = plan.changed(changed)
        return Call(Controller(plan, self._backend, as_messages(question), emit), timeout, self._log)

    def _samples(self, messages: list[Message], count: int, timeout: float | None) -> Trajectory:
        plan = replace(self._plans[None], policy=Majority(count), scorers=[], calibration=None)
        call = Call(Controller(plan, self._backend, messages), timeout, None)
        with self._running([call]):
            return call.result().trajectory

    @contextmanager
    def _running(self, calls: list[Call]) -> Iterator[None]:
        """However the block ends, the calls have ended and are logged when it is left."""
        self._worker.submit(*(call.run for call in calls))
        try:
            yield
        finally:
            for call in calls:
                call.run.cancel()
            wait([call.run.future for call in calls])
