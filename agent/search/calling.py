"""Calling a user's check, sync or async, and reading what it returns."""

from __future__ import annotations

import asyncio
import copy
import inspect
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from demur.core.checks import Attempt, CannotCheck, Check, Reject
from demur.errors import DemurError, StoppedError
from demur.utils.plugins import describe


class Caller:
    """For one problem. An async check runs on the loop that asked, or else on one that all problems share."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._pending: Future[Any] | None = None
        self._stopped = False

    def rejection(self, check: Check, attempt: Attempt) -> Reject | None:
        """None if the attempt passes. Raises `CannotCheck`, or a `DemurError` for a fault in the check."""
        if self._stopped:
            raise StoppedError("Stopped before an answer was reached.")
        try:
            outcome = check(_own_copy(attempt))
            if inspect.isawaitable(outcome):
                outcome = self._wait_for(outcome)
        except CannotCheck:
            raise
        except DemurError as error:  # an InputError is a ValueError, but is no verdict on the reply
            raise type(error)(f"The check {check.name}: {error}") from error
        except (ValueError, AssertionError) as error:
            outcome = str(error) or False
        except BaseException as error:
            raise DemurError(
                f"The check {check.name} raised {describe(error)}. Correct the check."
            ) from error
        return _as_rejection(outcome, check)

    def stop(self) -> None:
        """The problem has ended, so an async check that is still running is cancelled."""
        self._stopped = True
        if self._pending:
            self._pending.cancel()

    def _wait_for(self, outcome: Awaitable[Any]) -> Any:
        async def awaited() -> Any:
            try:
                return await outcome
            except (SystemExit, KeyboardInterrupt) as error:  # a task that raised it would stop the loop
                return _Raised(error)

        self._pending = asyncio.run_coroutine_threadsafe(awaited(), self._loop or _shared_loop(os.getpid()))
        if self._stopped:
            self._pending.cancel()
        result = self._pending.result()
        if isinstance(result, _Raised):
            raise result.error
        return result


@dataclass(frozen=True)
class _Raised:
    error: BaseException


def _own_copy(attempt: Attempt) -> Attempt:
    """What a check changes must reach neither the answer nor another check."""
    shared = {name: getattr(attempt, name) for name in ("value", "row", "field_value", "field_schemas")}
    copies = {name: _copied(data) for name, data in shared.items()}
    return replace(attempt, step=copy.copy(attempt.step), **copies)


def _copied(data: Any) -> Any:
    try:
        return copy.deepcopy(data)
    except Exception:  # it holds something such as a lock or a connection
        return data


@cache
def _shared_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for the life of a process, since a client that a check keeps is bound to its loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="demur-checks", daemon=True).start()
    return loop


def _as_rejection(outcome: Any, check: Check) -> Reject | None:
    if type(outcome).__name__ in ("bool", "bool_"):  # NumPy has its own
        return None if outcome else Reject("")
    if outcome is None or isinstance(outcome, Reject):
        return outcome
    if isinstance(outcome, str):
        return Reject(outcome)
    raise DemurError(
        f"The check {check.name} returned {outcome!r:.60}. Return None or True to pass, and False, a message "
        "or a Reject to reject."
    )
