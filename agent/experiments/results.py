"""`results.csv`: a row per trajectory, for a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping

from demur.experiments.folder import Key, RunFolder
from demur.runtime.log import read_trajectories
from demur.utils.escaping import safe_cell

NAME = "results.csv"

_OF_TRIAL = (*Key._fields, "reference", "correct")
_OF_TRAJECTORY = ("status", "answer", "best_guess", "reason", "error", "question", "text", "id")
_OF_USAGE = ("generated_tokens", "total_tokens")
_COLUMNS = (*_OF_TRIAL, *_OF_TRAJECTORY, *_OF_USAGE, "confidence", "risk", "seconds")


def write_results(folder: RunFolder, order: Mapping[str, int]) -> None:
    """In the order of the data. The byte-order mark is what makes Excel read it as UTF-8."""
    rows = []
    for t in read_trajectories(folder.path):
        if t.trial:
            parts = ((t.trial, _OF_TRIAL), (t, _OF_TRAJECTORY), (t.usage, _OF_USAGE))
            values = [getattr(part, name) for part, names in parts for name in names]
            values += [t.confidence, t.risk, round(t.usage.seconds, 3)]
            rows.append((order.get(t.trial.problem, len(order)), list(map(_cell, values))))
    rows.sort(key=lambda row: (row[0], list(map(str, row[1][: len(Key._fields)]))))
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *(cells for _, cells in rows)])
    with folder.writing():
        folder.replace(folder.path / NAME, [text.getvalue().encode("utf-8-sig")])


def _cell(value: object) -> object:
    """What was not measured is left empty."""
    return "" if value is None or value != value else safe_cell(value)
