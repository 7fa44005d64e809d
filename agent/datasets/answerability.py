"""Rows whose right outcome is an abstention, which a column of truth values marks."""

from __future__ import annotations

from demur.datasets.columns import key
from demur.datasets.rows import Row

_ANSWERABLE_IF = {"answerable": True, "isanswerable": True, "unanswerable": False, "isimpossible": False}
"""By a column's key, the value that says that a row has an answer."""
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def is_answerable(row: Row) -> bool:
    """An empty cell says nothing, and nor does text that is no truth value."""
    for column in row.cells:
        if key(column) in _ANSWERABLE_IF and not isinstance(row.cells[column], list | dict):
            return _TRUTH.get(row.text(column).casefold()) != (not _ANSWERABLE_IF[key(column)])
    return True
