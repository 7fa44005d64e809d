"""A row for each step, with its signals, as CSV or Parquet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from demur.core.trajectory import Trajectory
from demur.errors import InputError
from demur.reports.arms import Arm
from demur.reports.outcome import Outcome, right_tips
from demur.reports.outputs import writing
from demur.reports.thoughts import thoughts
from demur.runtime.log import read_trajectories
from demur.utils.escaping import safe_cell

_COLUMNS = {
    **dict.fromkeys(["arm", "policy", "task"], "string"),
    **dict.fromkeys(["budget", "seed"], "int64"),
    **dict.fromkeys(["problem", "trajectory", "outcome"], "string"),
    "correct": "bool",
    **dict.fromkeys(["step", "parent", "depth", "branch", "round", "replaces", "tokens"], "int64"),
    **dict.fromkeys(["origin", "way", "end", "answer", "fault_kind"], "string"),
    **dict.fromkeys(["aside", "thought", "kept", "retracted", "dropped", "leads_to_right"], "bool"),
    "text": "string",
    **dict.fromkeys(["yes", "risk"], "float64"),
}
_AS_LOGGED = ("parent", "branch", "round", "replaces", "origin", "way", "end", "answer", "fault_kind", "yes")
_FLAGS = ("aside", "kept", "retracted", "dropped")
_BATCH_CELLS = 500_000

Record = dict[str, Any]


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell which kind of table {path} is. End its name in .csv or .parquet.")


def write_steps(path: Path, arms: Sequence[Arm]) -> None:
    """It reads the logs again, as a stream."""
    signals = sorted({name for arm in arms for name in arm.run.signals})
    columns = _COLUMNS | {f"signal_{name}": "float64" for name in signals}
    write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
    with writing(path) as file:
        write(file, columns, _records(arms))


def _write_csv(file: BinaryIO, columns: dict[str, str], records: Iterator[Record]) -> None:
    with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(safe_cell, columns))
        writer.writerows([safe_cell(record.get(name)) for name in columns] for record in records)


def _write_parquet(file: BinaryIO, columns: dict[str, str], records: Iterator[Record]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema(list(columns.items()))
    with ParquetWriter(file, schema) as writer:
        while batch := list(islice(records, _BATCH_CELLS // len(columns) + 1)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _records(arms: Sequence[Arm]) -> Iterator[Record]:
    """Of the trajectories that the report counted."""
    for run in dict.fromkeys(arm.run for arm in arms):
        counted = {o.id: (arm, o) for arm in arms if arm.run is run for o in arm.all_outcomes()}
        for t in read_trajectories(run.folder):
            if t.id in counted:
                yield from _steps(t, *counted.pop(t.id))


def _steps(t: Trajectory, arm: Arm, outcome: Outcome) -> Iterator[Record]:
    assert t.trial
    about = {
        "arm": arm.key,
        **{name: getattr(t.trial, name) for name in ("policy", "task", "budget", "seed", "problem")},
        "trajectory": t.id,
        "outcome": outcome.kind,
        "correct": outcome.correct,
    }
    promising = {step.id for tip in right_tips(t) for step in t.path(tip.id)}
    depths: list[int] = []
    for step, thought in zip(t.steps, thoughts(t), strict=True):
        depths.append(0 if step.parent is None else depths[step.parent] + 1)
        yield {
            **about,
            **{name: getattr(step, name) for name in (*_AS_LOGGED, *_FLAGS)},
            "step": step.id,
            "depth": depths[-1],
            "tokens": max([len(step.token_ids), *map(len, step.token_signals.values())]),
            "thought": thought,
            "leads_to_right": None if outcome.correct is None else step.id in promising,
            "text": step.own_text,
            "risk": step.risk if step.risk_measured else None,
            **{f"signal_{name}": value for name, value in step.signals.items()},
        }
