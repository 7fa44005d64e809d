"""The one thread that owns the backend, and runs every problem's controller against it."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import Any

from demur.core.backend import Executor, failure_of
from demur.core.jobs import Decode, Decoded, Job, Outcome
from demur.errors import DemurError, NotRecordedError, StoppedError
from demur.runtime.run import Run
from demur.runtime.watchdog import Watchdog

PATIENCE = 0.1
"""Seconds that the worker waits for a user's code. Quick code thus leaves the batches as they would be."""
_POLL = 0.02

_working_for: ContextVar[Worker | None] = ContextVar("working_for", default=None)


class Worker:
    def __init__(self, backend: Executor) -> None:
        self.backend = backend
        self._process = os.getpid()
        self._wake = threading.Condition()
        self._arrived: list[Run] = []
        self._closed = False
        self._queue: deque[Run] = deque()
        self._active: dict[str, Run] = {}
        self._watchdog = Watchdog()
        self._thread = threading.Thread(target=self._serve, name="demur-worker", daemon=True)
        self._thread.start()

    def submit(self, *runs: Run) -> None:
        """Runs given together arrive together, so they are batched the same way every time."""
        if os.getpid() != self._process:
            raise DemurError(
                "This agent was made in another process, and its thread does not survive a fork. Make a new "
                "Agent in the child process."
            )
        if _working_for.get() is self:
            raise DemurError(
                "A policy, task or check cannot call the agent that is running it. Use a second agent."
            )
        with self._wake:
            if self._closed:
                raise StoppedError("The agent is closed. Make a new one.")
            self._arrived += runs
            self._wake.notify()
        for run in runs:
            if run.timeout is not None:
                self._watchdog.watch(run)

    def close(self) -> None:
        """Stop whatever is running, and free the model."""
        if os.getpid() != self._process:
            return
        with self._wake:
            self._closed = True
            self._wake.notify()
        if _working_for.get() is not self:
            self._thread.join()

    def _serve(self) -> None:
        _working_for.set(self)
        while self._collect():
            self._interrupt()
            try:
                self._gather()
                self._admit()
                self._advance()
            except BaseException as error:  # the thread must outlive any fault, or callers would hang
                for run in list(self._active.values()):
                    self._end(run, error)
        for run in (*self._active.values(), *self._queue):
            self._end(run, StoppedError("The agent was closed before an answer was reached."))
        self.backend.close()

    def _collect(self) -> bool:
        """Wait for work. False once closed."""
        with self._wake:
            self._wake.wait_for(lambda: self._arrived or self._queue or self._active or self._closed)
            self._queue += self._arrived
            self._arrived = []
            return not self._closed

    def _interrupt(self) -> None:
        for run in (*self._active.values(), *self._queue):
            error = run.interruption()
            if error:
                if run.began is None:
                    self._queue.remove(run)
                self._end(run, error)

    def _gather(self) -> None:
        """Take up the runs whose slow code has returned."""
        for run in list(self._active.values()):
            if run.next_round and run.next_round.done():
                self._start_round(run, run.next_round)

    def _admit(self) -> None:
        while self._queue and (not self._active or self.backend.has_room()):
            run = self._queue.popleft()
            run.began = time.monotonic()
            self._active[run.t.id] = run
            self._resume(run, None)

    def _advance(self) -> None:
        away = [run.next_round for run in self._active.values() if run.next_round]
        if len(away) == len(self._active):
            wait(away, _POLL, "FIRST_COMPLETED")
            return
        for job, outcome in self.backend.advance():
            run = self._active.get(job.problem)
            if run is None:
                continue
            outcome = _contained(job, outcome)
            if isinstance(outcome, Exception):
                self._end(run, outcome)
                continue
            run.outcomes[job] = outcome
            if None not in run.outcomes.values():
                run.model_seconds += sum(done.seconds for done in run.outcomes.values() if done)
                self._resume(run, list(run.outcomes.values()))

    def _resume(self, run: Run, outcomes: Any) -> None:
        run.outcomes = {}
        future: Future[list[Job] | None] = Future()
        run.next_round = future
        if run.runs_user_code:
            aside = threading.Thread(target=self._work_out, args=(run, outcomes, future), daemon=True)
            aside.start()
            aside.join(0 if run.slow else PATIENCE)
        else:
            self._work_out(run, outcomes, future)
        if future.done():
            self._start_round(run, future)
        else:
            run.slow = True

    def _work_out(self, run: Run, outcomes: Any, next_round: Future[list[Job] | None]) -> None:
        _working_for.set(self)
        try:
            next_round.set_result(run.rounds.send(outcomes))
        except StopIteration:
            next_round.set_result(None)
        except BaseException as error:
            next_round.set_exception(error)

    def _start_round(self, run: Run, next_round: Future[list[Job] | None]) -> None:
        run.next_round = None
        try:
            jobs = next_round.result()
            run.outcomes = dict.fromkeys(jobs or ())
            for job in run.outcomes:
                self.backend.submit(job)
        except BaseException as error:
            self._end(run, error)
        else:
            if jobs is None:
                self._end(run, None)

    def _end(self, run: Run, cause: BaseException | None) -> None:
        self._active.pop(run.t.id, None)
        drawn = self.backend.release(run.t.id)
        cut_short = [outcome for outcome in run.outcomes.values() if isinstance(outcome, Decoded)]
        unused = drawn + sum(len(outcome.token_ids) for outcome in cut_short)
        run.end(cause, unused_tokens=unused, busy=run.next_round is not None)


def _contained(job: Job, outcome: Outcome | Exception) -> Outcome | Exception:
    """Another model's failure ends only its own branch."""
    failed = isinstance(outcome, Exception) and not isinstance(outcome, NotRecordedError)
    if failed and isinstance(job, Decode) and job.model:
        return Decoded(end="empty", notes=[failure_of(job.model, outcome)])
    return outcome
