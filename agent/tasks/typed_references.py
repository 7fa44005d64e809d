"""Comparing a typed answer with a reference, as data."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from demur import answers
from demur.tasks.output import Output


def same_data(a: str, b: str) -> bool:
    """The order of keys and the spacing do not count, 5 is 5.0, and a null field is a missing one."""
    return _equal(_data(a), _data(b))


def matches(answer: str, reference: str, output: Output) -> bool:
    """A reference is read through the output's type, which fills in defaults. A cell may hold bare text."""
    if same_data(answer, reference):
        return True
    canonical = _canonical(reference, output)
    if canonical is not None and same_data(answer, canonical):
        return True
    match _data(answer):
        case str(text):
            return text == reference
        case bool():
            return answer == reference.lower()
        case int() | float():
            return answers.equivalent(answer, reference)
    return False


def fits(reference: str, output: Output) -> bool:
    """Whether a reference could be a value of the output, as JSON or as bare text."""
    readings = (reference, json.dumps(reference), reference.lower(), reference.replace(",", ""))
    return any(_canonical(text, output) is not None for text in readings)


def _canonical(text: str, output: Output) -> str | None:
    with suppress(Exception):  # it does not fit, or a validator of the user's fails on it
        return output.validate(text).json
    return None


def _data(text: str) -> Any:
    """Text that is not JSON is taken for a string."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_equal(a.get(key), b.get(key)) for key in a.keys() | b.keys())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_equal, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
