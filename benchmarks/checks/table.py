"""The tables of docs/measurements/checks.md, from the outcomes that the other scripts here wrote.

python benchmarks/checks/table.py benchmarks/results/checks/mbpp.csv
python benchmarks/checks/table.py runs/mbpp --save benchmarks/results/checks/mbpp.csv
"""

from __future__ import annotations

import argparse
import csv
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from demur.reports.intervals import paired_interval, wilson

Outcomes = dict[str, dict[str, dict[str, Any]]]
"""By arm, then by row."""

COVERAGE = 0.7
_DRAWS = 5000


def read(sources: Iterable[Path]) -> Outcomes:
    """From run folders or saved tables. A later outcome replaces an earlier one."""
    arms: Outcomes = {}
    for source in sources:
        is_run = source.is_dir()
        lines = (source / "outcomes.jsonl" if is_run else source).read_text("utf-8").splitlines()
        for record in map(json.loads, lines) if is_run else csv.DictReader(lines):
            arms.setdefault(record["arm"], {})[str(record["id"])] = record
    return arms


def save(arms: Outcomes, path: Path) -> None:
    records = [rows[key] for _, rows in sorted(arms.items()) for key in sorted(rows, key=int)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(
            file, list({name: None for record in records for name in record}), lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(records)


def column(rows: Iterable[dict[str, Any]], name: str) -> list[float]:
    return [float(row[name]) for row in rows if row.get(name) not in (None, "")]


def ratio(ours: list[float], theirs: list[float]) -> str:
    """Of the sums, with a bootstrap interval over the rows."""
    pairs = np.array([ours, theirs])
    sums = pairs[:, np.random.default_rng(0).integers(len(ours), size=(_DRAWS, len(ours)))].sum(-1)
    low, high = np.quantile(sums[0] / sums[1], [0.025, 0.975])
    return f"{sum(ours) / sum(theirs):.2f} ({low:.2f} to {high:.2f})"


def describe(name: str, rows: list[dict[str, Any]]) -> None:
    right = column(rows, "right")
    low, high = wilson(fmean(right), len(right))
    costs = [
        f"{fmean(values):.1f} {cost}"
        for cost in ("generated", "total", "seconds")
        if (values := column(rows, cost))
    ]
    print(
        f"{name}: {sum(right):.0f} of {len(rows)} right, {fmean(right):.1%} ({low:.1%} to {high:.1%});",
        end=" ",
    )
    print(f"{sum(column(rows, 'answered')):.0f} answered; {', '.join(costs)}")
    sources = Counter(row["how"] for row in rows if row.get("how") and float(row["right"]))
    if sources:
        print(f"  right answers by source: {dict(sources)}")


def selective(rows: list[dict[str, Any]]) -> None:
    """The error among the least risky rows. An abstention is the riskiest, and counts as wrong."""
    ranked = sorted(rows, key=lambda row: float(row["risk"]) if float(row["answered"]) else 2.0)
    groups = {"all rows": ranked, f"the {COVERAGE:.0%} least risky": ranked[: round(COVERAGE * len(rows))]}
    groups["no doubtful field"] = [
        row for row in rows if float(row["answered"]) and not float(row["doubtful"])
    ]
    for name, group in groups.items():
        error = 1 - fmean(column(group, "right"))
        low, high = wilson(error, len(group))
        print(f"  error on {name} ({len(group)}): {error:.1%} ({low:.1%} to {high:.1%})")


def compare(ours: dict[str, dict[str, Any]], theirs: dict[str, dict[str, Any]], name: str) -> None:
    shared = [key for key in ours if key in theirs]
    a, b = ([side[key] for key in shared] for side in (ours, theirs))
    gains = list(np.subtract(column(a, "right"), column(b, "right")))
    low, high = paired_interval(gains)
    print(f"  against {name}, {len(shared)} rows: {100 * fmean(gains):+.1f} points", end=" ")
    print(f"({100 * low:+.1f} to {100 * high:+.1f}), won {gains.count(1)}, lost {gains.count(-1)}")
    for cost in ("generated", "total", "seconds"):
        if column(a, cost) and column(b, cost):
            print(f"    {cost}: {ratio(column(a, cost), column(b, cost))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--arm", default="self-correct", help="the one that is compared with the others")
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    arms = read(options.sources)
    if options.save:
        save(arms, options.save)
    for name, rows in arms.items():
        describe(name, list(rows.values()))
    ours = arms[options.arm]
    print(options.arm)
    for name in sorted(arms.keys() - {options.arm}):
        compare(ours, arms[name], name)
    if column(ours.values(), "doubtful"):
        selective(list(ours.values()))


if __name__ == "__main__":
    main()
