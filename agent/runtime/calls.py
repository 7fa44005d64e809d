"""One call of an agent: its run on the worker, and its line in the log."""

from __future__ import annotations

import warnings
from concurrent.futures import wait

from demur.core.events import Result
from demur.core.trajectory import Trajectory
from demur.errors import InputError, LogWarning
from demur.runtime.log import LogWriter
from demur.runtime.run import Run, Work
from demur.search.controller import Controller


class Call:
    """A run that logs itself on the worker, and tells the caller if it could not."""

    def __init__(self, work: Work, timeout: float | None, log: LogWriter | None) -> None:
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise InputError(f"The timeout must be a number of seconds, not {timeout!r}.")
        self.log = log
        self._work = work
        self.unlogged: str | None = None
        self.run = Run(work, timeout, self._write)

    def _write(self, t: Trajectory) -> None:
        if self.log:
            try:
                self.log.write(t)
            except OSError as error:
                self.unlogged = (
                    f"The trajectory was not logged: cannot write to {self.log.folder} ({error.strerror}). "
                    "Choose a writable log folder."
                )

    def result(self) -> Result:
        wait([self.run.future])
        if self.unlogged:
            warnings.warn(self.unlogged, LogWarning, stacklevel=3)
        t = self.run.future.result()
        return Result.of(t, self._work.value() if isinstance(self._work, Controller) else None)
