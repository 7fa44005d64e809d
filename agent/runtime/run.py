"""One problem in the worker's hands: its deadline, its rounds, and how it ends."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Protocol

from demur.core.jobs import Job, Outcome, Rounds
from demur.core.trajectory import Trajectory
from demur.errors import DeadlineError, DemurError, ModelError, StoppedError


class Work(Protocol):
    """A trajectory, and the rounds of jobs that fill it in."""

    t: Trajectory
    runs_user_code: bool
    """Then the time between its rounds has no bound, so it is spent off the worker's thread."""

    def run(self) -> Rounds: ...


class Run:
    """Its future gives the trajectory, or raises a `DemurError`."""

    def __init__(
        self,
        work: Work,
        timeout: float | None = None,
        on_end: Callable[[Trajectory], None] | None = None,
    ) -> None:
        self.t = work.t
        self.rounds = work.run()
        self.runs_user_code = work.runs_user_code
        self.timeout = timeout
        self.future: Future[Trajectory] = Future()
        self.future.set_running_or_notify_cancel()  # only `cancel` below stops it
        self.submitted = time.monotonic()
        self.began: float | None = None
        self.cancelled = False
        self.model_seconds = 0.0
        self.outcomes: dict[Job, Outcome | None] = {}
        self.next_round: Future[list[Job] | None] | None = None
        """Set while another thread works it out."""
        self.slow = False
        """It has kept the worker waiting once, and is not waited for again."""
        self._on_end = on_end
        self._ending = threading.Lock()

    def cancel(self) -> None:
        """Stop at the end of the batch in hand. Safe from any thread."""
        self.cancelled = True

    def interruption(self) -> DemurError | None:
        if self.cancelled:
            return StoppedError("Stopped before an answer was reached.")
        return self.overdue()

    def overdue(self, grace: float = 0.0) -> DeadlineError | None:
        if self.timeout is None or time.monotonic() - self.submitted < self.timeout + grace:
            return None
        return DeadlineError(f"No answer within {self.timeout:g} s. Raise the timeout or lower the effort.")

    def end(self, cause: BaseException | None, *, unused_tokens: int = 0, busy: bool = False) -> None:
        """Log it, and release the caller. Only the first call, from whichever thread, does anything.

        `unused_tokens` were drawn for a round that was cut short. If a thread is still `busy` with the
        trajectory, it cannot be stopped, so the run ends with a copy.
        """
        if not self._ending.acquire(blocking=False):
            return
        if busy:
            self.t = _snapshot(self.t)
        t = self.t
        t.usage.discarded_tokens += unused_tokens
        for part in (t, *t.steps):
            part.memo.clear()
        t.usage.seconds = 0.0 if self.began is None else time.monotonic() - self.began
        error = None if cause is None else _typed(cause)
        if error:
            t.status = "interrupted" if isinstance(error, StoppedError | DeadlineError) else "failed"
            t.error = str(error)
            error.trajectory = t
        on_end = self._on_end
        self._on_end = None  # it refers back to the run, which would then wait to be freed
        try:
            if on_end:
                on_end(t)
        except Exception as failure:
            error = error or _typed(failure)
        if error:
            self.future.set_exception(error)
        else:
            self.future.set_result(t)


def _snapshot(t: Trajectory) -> Trajectory:
    steps = [copy.copy(step) for step in list(t.steps)]
    return replace(
        t, steps=steps, decisions=list(t.decisions), notes=list(t.notes), usage=copy.deepcopy(t.usage)
    )


def _typed(cause: BaseException) -> DemurError:
    """An error of our own for one run; a fault in a batch is shared by several."""
    if isinstance(cause, DemurError):
        error = type(cause)(*cause.args).with_traceback(cause.__traceback__)
        error.__cause__ = cause.__cause__
        return error
    error = ModelError(f"The model failed while running: {type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error
