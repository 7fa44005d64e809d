"""The report as JSON and CSV, and writing a file that the user named."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO

from demur.errors import InputError
from demur.reports.figures import Figures
from demur.reports.outcome import FLIPS
from demur.reports.summary import Report
from demur.utils.escaping import safe_cell

_ACTIONS = ("continue", "backtrack", "reflect", "drop", "answer", "abstain")
_PAIRED = ("baseline", "problems", "difference", "wins", "losses", "p_value", "token_ratio")
_NESTED = (
    "outcomes",
    "withheld",
    "abstentions",
    "actions",
    "flips",
    "paired",
    "pass_at_k",
    "selective",
    "stability",
)


def as_json(report: Report) -> str:
    fields = asdict(replace(report, arms=[]))
    del fields["arms"]
    return json.dumps(fields)


def as_csv(report: Report) -> bytes:
    """One row per arm, with the byte-order mark without which Excel misreads UTF-8."""
    rows = [{"arm": key, **_flat(figures)} for key, figures in report.policies.items()]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows([safe_cell(value) for value in row.values()] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _flat(f: Figures) -> dict[str, object]:
    values = {name: value for name, value in vars(f).items() if name not in _NESTED}
    values.update(f.outcomes.items())
    values["abstained_right"] = f.withheld["right"]
    values |= {f"{action}_actions": f.actions.get(action, 0) for action in _ACTIONS}
    values |= {flip: sum(counts[flip] for counts in f.flips.values()) for flip in FLIPS}
    values |= {f"paired_{name}": getattr(f.paired, name, None) for name in (*_PAIRED, "interval")}
    row: dict[str, object] = {}
    for name, value in values.items():
        if name.endswith("_interval"):
            stem = name.removesuffix("_interval")
            low, high = value or (None, None)
            row[f"{stem}_low"] = low
            row[f"{stem}_high"] = high
        else:
            row[name] = value
    return row


def check_outputs(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        check_output(path)
        place = os.path.realpath(path.expanduser())
        if place in seen:
            raise InputError(f"Two outputs would be written to {path}. Give each a file of its own.")
        seen.add(place)


def check_output(path: Path) -> None:
    """Refuse, before the logs are read, a file that could not or should not be written."""
    path = path.expanduser()
    if path.suffix == ".jsonl" or path.name == "run.json":
        raise InputError(f"Will not write {path}: logs and runs are kept under such names. Choose another.")
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long or not permitted)
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


def write_output(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.expanduser().open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
