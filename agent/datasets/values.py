"""Cells as plain data: a whole row for the user's code, and a reference that is a typed value."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from demur.datasets.columns import lists_accepted_answers
from demur.datasets.lists import parse_literal
from demur.datasets.references import read_references
from demur.datasets.rows import DataError, Row, Unusable


def plain_row(row: Row) -> dict[str, Any]:
    try:
        return _plain(row.cells)
    except RecursionError:
        raise DataError("a value is too deep. Remove it.", row.place) from None


def read_values(row: Row, column: str) -> list[str]:
    """The references in a cell that holds an object or a list, as JSON. Any other cell has none."""
    cell = row.cells.get(column)
    value = _parsed(cell.strip()) if isinstance(cell, str) else _plain(cell)
    if not isinstance(value, dict | list):
        return []
    several = isinstance(value, list) and lists_accepted_answers(column)
    values = to_jsonable_python(value if several else [value], serialize_unknown=True, bytes_mode="base64")
    return [json.dumps(each, ensure_ascii=False) for each in values]


def read_any_text(row: Row, column: str) -> list[str]:
    """The cell's short answers, or else all of its text, such as a program."""
    try:
        return read_references(row, column)
    except DataError:
        return [row.text(column)]


def _parsed(text: str) -> object:
    """A table holds such a value as JSON, or as pandas wrote it."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return parse_literal(text)


def _plain(cell: object) -> Any:
    match cell:
        case dict():
            return {name: _plain(value) for name, value in cell.items()}
        case list():
            return [_plain(item) for item in cell]
        case Decimal():
            return int(cell) if cell.as_tuple().exponent == 0 else float(cell)
        case Unusable():
            return None
    return cell
