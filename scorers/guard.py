"""A user's scorer, wrapped so that a fault in it is reported as theirs, and not as the model's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from demur.core.scorer import PathScorer, Reading, Scorer, Studied, TokenScorer, Trace, TraceScorer
from demur.errors import DemurError
from demur.utils.plugins import describe


def guarded(scorer: Scorer, path: Path | None = None) -> Scorer:
    """`path` is the file that it was loaded from."""
    compute: Any = partial(_compute, scorer, path)
    return replace(scorer, compute=compute)


def unguarded(scorer: Scorer) -> Scorer:
    compute: Any = scorer.compute
    return compute.args[0] if getattr(compute, "func", None) is _compute else scorer


def _compute(scorer: Any, path: Path | None, *inputs: Any) -> Any:
    try:
        value = scorer.compute(*inputs)
    except Exception as error:
        where = path or _file_of(scorer.compute)
        raise DemurError(f"The scorer {scorer.name} raised {describe(error, where)}.") from error
    expected = {PathScorer: Reading, TraceScorer: Studied}.get(type(scorer))
    if expected and not isinstance(value, expected):
        raise DemurError(f"The scorer {scorer.name} must return a {expected.__name__}.")
    if isinstance(value, Reading):
        return _with_numbers(value, scorer.name)
    if isinstance(value, Studied):
        return _with_lists(value, inputs[0], scorer.name)
    if isinstance(scorer, TokenScorer) and getattr(value, "shape", None) != inputs[1].shape:
        raise DemurError(f"The scorer {scorer.name} must return a tensor with one number for each token.")
    return value


def _file_of(compute: Any) -> Path | None:
    code = getattr(compute, "__code__", None)
    return Path(code.co_filename) if code else None


def _with_numbers(reading: Reading, scorer: str) -> Reading:
    if not isinstance(reading.values, Mapping):
        raise DemurError(
            f"The scorer {scorer} must give a Reading of numbers by name, such as {{'size': 1.0}}."
        )
    values = {str(name): _number(value, name, scorer) for name, value in reading.values.items()}
    return replace(reading, values=values)


def _with_lists(found: Studied, trace: Trace, scorer: str) -> Studied:
    """Tensors and arrays become plain numbers, which can be logged and replayed."""
    if not (isinstance(found.tokens, Mapping) and isinstance(found.steps, Mapping)):
        raise DemurError(
            f"The scorer {scorer} must give its lists by name, as in Studied(steps={{'a': […]}})."
        )

    def listed(values: Any, count: int, name: str, unit: str) -> list[Any]:
        try:
            items = list(values)
        except TypeError:
            items = None
        if items is None or len(items) != count:
            raise DemurError(
                f"The scorer {scorer} must give {name} as a list of {count}: one for each {unit}."
            )
        return items

    def numbers(values: Any, count: int, name: str, unit: str) -> list[float]:
        return [_number(value, name, scorer) for value in listed(values, count, name, unit)]

    count = len(trace.scored)
    unit = "step of trace.scored"
    steps = {str(name): numbers(values, count, name, unit) for name, values in found.steps.items()}
    tokens = {}
    for name, by_step in found.tokens.items():
        pairs = zip(trace.scored, listed(by_step, count, name, unit), strict=True)
        tokens[str(name)] = [
            numbers(values, len(s.token_ids), name, "token of the step") for s, values in pairs
        ]
    return replace(found, steps=steps, tokens=tokens)


def _number(value: Any, name: object, scorer: str) -> float:
    try:
        if not isinstance(value, str | bytes):
            return float(value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise DemurError(f"The scorer {scorer} gave {value!r:.60} for {name}, which is not a number.")
