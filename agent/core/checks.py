"""What a check is: a function that is shown an attempt, and may reject it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from demur.core.trajectory import Step
from demur.errors import InputError

On = Literal["reply", "step", "field"]


@dataclass(frozen=True)
class Attempt:
    """What a check is shown.

    Attributes:
        question: The user's last message.
        text: The reply so far, without thoughts.
        step: Its newest step.
        answer: The short answer, once the reply has finished and if it has one.
        value: With `output`, the validated value. For a check on steps or fields, the plain data so far.
        field: For a check on fields, the path of the one just written, such as `lines.2.price`.
        row: In an experiment, the problem's row of the data.
        finished: Whether the reply has ended.
        field_value: For a check on fields, the value just written.
        field_schemas: For a check on fields, the JSON Schemas that the field may follow.

    Example:
        >>> def is_short(attempt):
        ...     return len(attempt.text) < 200
    """

    question: str = ""
    text: str = ""
    step: Step | None = None
    answer: str | None = None
    value: Any = None
    field: str | None = None
    row: Mapping[str, Any] | None = None
    finished: bool = True
    field_value: Any = None
    field_schemas: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class Reject:
    """A check's rejection, which can say where the reply failed and how to mend it.

    Args:
        message: What is wrong, for the user and the model.
        at: A field's path, or a piece of the text. Of several such pieces, the last is meant.
        fix: What to write there: the field's value, or the text that replaces the piece.

    Example:
        >>> Reject("The total is not the sum of the lines.", at="total", fix=31.5)
    """

    message: str
    at: str | None = None
    fix: Any = None


class CannotCheck(Exception):
    """Raised by a check that cannot run on a reply. The reply is then neither passed nor rejected.

    Example:
        >>> raise CannotCheck("The price list is out of reach.")
    """


@dataclass(frozen=True)
class Check:
    """A function that judges an attempt, and when it is called. It may be async.

    It passes by returning None or True. It rejects by returning False, a message or a `Reject`, or by raising
    `ValueError` or `AssertionError`.

    Args:
        fn: Takes an `Attempt`.
        on: `reply` for the finished reply, `step` for each step, or `field` for each field of the `output`.
        name: What logs and calibrations call it. Default: the function's name.

    Example:
        >>> polite = Check(lambda attempt: "idiot" not in attempt.step.text, on="step", name="polite")
    """

    fn: Callable[[Attempt], Any]
    on: On = "reply"
    name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise InputError(f"A check is a function of the attempt, not {self.fn!r:.60}.")
        if inspect.isfunction(self.fn) and self.fn.__annotations__.get("return") in (Check, "Check"):
            name = self.fn.__name__
            raise InputError(f"{name} makes a check, and is not one itself. Call it: checks.{name}(...).")
        if self.on not in ("reply", "step", "field"):
            raise InputError(f"A check is on 'reply', 'step' or 'field', not {self.on!r}.")
        own_name = getattr(self.fn, "__name__", type(self.fn).__name__)
        object.__setattr__(self, "name", self.name or own_name)

    def __call__(self, attempt: Attempt) -> Any:
        return self.fn(attempt)


Checks = Iterable[Callable[[Attempt], Any]] | Callable[[Attempt], Any]


def as_checks(given: Checks | None) -> tuple[Check, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given] if given else []
    return tuple(each if isinstance(each, Check) else Check(each) for each in listed)
