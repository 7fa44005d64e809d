"""Finding the place that a rejection names, and writing its fix there."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from demur.core.checks import Reject
from demur.core.json_fields import Leaf, containers, dotted, in_string, partial_value
from demur.search.fields import places_of
from demur.search.places import Place, Text
from demur.search.replies import Reply

_NEXT_WORD = re.compile(r"\s*\S+")

Located = tuple[Place, str | None]
"""The failing place and, if there is a fix, its step's `own_text` up to the end of that."""


def locate(rejection: Reject, reply: Reply, judged: Leaf | None = None) -> Located | None:
    """`judged` is the field that the check was shown. Raises `ValueError` if a field's fix is not data."""
    at = None if rejection.at is None else str(rejection.at)
    if reply.value and judged and at in (None, judged.path):
        return _at_field(reply.value, judged, rejection.fix)
    if at is None:
        return None
    if reply.value is None:
        return _at_piece(reply.prose, at, rejection.fix)
    return (
        _at_path(reply.value, reply.leaves, at, rejection.fix)
        or _in_json(reply.value, at, rejection.fix)
        or _at_piece(reply.prose, at, rejection.fix)
    )


def _at_path(value: Text, leaves: list[Leaf], path: str, fix: Any) -> Located | None:
    """Of a repeated key, the last counts. With no fix, a list or object stands for its first field."""
    named = [leaf for leaf in leaves if leaf.path == path]
    if leaves and not named and fix is not None:
        named = [each for each in containers(value.text) if each.path == path]
    if named:
        return _at_field(value, named[-1], fix)
    first = next((leaf for leaf in leaves if _is_inside(leaf, path)), None)
    return _at_field(value, first, None) if first else None


def _is_inside(leaf: Leaf, path: str) -> bool:
    return any(dotted(leaf.keys[:depth]) == path for depth in range(1, len(leaf.keys)))


def _at_field(value: Text, field: Leaf, fix: Any) -> Located | None:
    places = places_of(value, field) if fix is None else value.places(field.start, field.end)
    if not places:
        return None
    if fix is None:
        return places[0], None
    written = _as_json(fix, replaced=value.text[field.start : field.end])
    ending = value.part(field.end, field.end + 1).text  # so that the model cannot add digits
    return _with_fix(places[0], written + ending)


def _in_json(value: Text, piece: str, fix: Any) -> Located | None:
    """A piece of a string is named as it reads, and stands in the JSON with its escapes."""
    written = piece if piece in value.text else _escaped(piece)
    start = value.text.rfind(written)
    is_quoted = start >= 0 and in_string(value.text[:start]) and in_string(value.text[:start] + written)
    return _at_piece(value, written, _escaped(str(fix)) if is_quoted and fix is not None else fix)


def _at_piece(text: Text, piece: str, fix: Any) -> Located | None:
    start = text.text.rfind(piece)
    places = text.places(start, start + len(piece)) if start >= 0 else []
    if not places:
        return None
    if fix is None:
        return places[0], None
    place, rewrite = _with_fix(places[0], str(fix))
    next_word = _NEXT_WORD.match(text.text, start + len(piece))
    return place, rewrite or (next_word and next_word[0])  # a mend must write something


def _with_fix(place: Place, fix: str) -> Located:
    return place, place.step.own_text[: place.start] + fix


def _escaped(text: str) -> str:
    return _dumps(text)[1:-1]


def _as_json(fix: Any, replaced: str) -> str:
    """A number's fix may be a `Decimal`, or its digits. A whole one is written as a schema's integer is."""
    if not replaced[-1].isdigit():
        return _dumps(fix)
    digits = str(fix) if isinstance(fix, str | Decimal) else _dumps(fix)
    is_number = type(partial_value(f"{digits} ")) in (int, float)
    return digits.removesuffix(".0") if is_number else _dumps(fix)


def _dumps(data: Any) -> str:
    """The grammar takes DEL only as an escape."""
    plain = to_jsonable_python(data, by_alias=True, fallback=_from_array)
    return json.dumps(plain, ensure_ascii=False).replace("\x7f", "\\u007f")


def _from_array(data: Any) -> Any:
    """NumPy's numbers and arrays are not Python's."""
    if not hasattr(data, "tolist"):
        raise ValueError(f"it holds a value of the type {type(data).__name__}")
    return data.tolist()
