"""A new calibration's figures in the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from rich.table import Table
from rich.text import Text

from demur.calibration.figures import Calibrated, Point
from demur.calibration.probe import DEPTHS
from demur.calibration.worth import Worth
from demur.cli.terminal import console, inert

_Table = tuple[str, list[str], list[list[str]]]


def print_calibrated(result: Calibrated) -> None:
    out = console()
    for title, headings, rows in _tables(result):
        grid = Table(box=None, header_style="dim", pad_edge=False)
        for place, heading in enumerate(headings):
            grid.add_column(heading, justify="right" if place else "left")
        for row in rows:
            grid.add_row(*(Text(inert(cell)) for cell in row))
        out.print(Text(title, "bold"), grid, Text(), sep="\n")
    out.print(Text(result.summary, "bold"), width=min(out.width, 100))


def _tables(result: Calibrated) -> Iterator[_Table]:
    steps = result.step_risk
    if steps:
        counts = [f"{steps.problems:,}", f"{steps.traces:,}"]
        yield (
            f"Step risk, fitted on {'answers' if steps.labelled else 'agreement between samples'}",
            ["", "problems", "traces", "AUROC", "unfitted rule"],
            [["out of fold", *counts, _number(steps.auroc), _number(steps.unfitted_auroc)]],
        )
        yield _worths("step risk", "trace", steps.signals)
    if result.candidates:
        yield _candidates(result)
    named = {"out of fold": result.out_of_fold, "second split": result.held_out}
    splits = {name: figures for name, figures in named.items() if figures}
    if not splits:
        return
    yield (
        "Confidence",
        ["", "problems", "accuracy", "AUROC", "calibration error"],
        [
            [name, f"{f.problems:,}", f"{f.accuracy:.1%}", _number(f.auroc), _number(f.calibration_error)]
            for name, f in splits.items()
        ],
    )
    yield _worths("confidence", "problem", result.signals)
    if result.probe:
        rows = [[group, *map(_number, depths.values())] for group, depths in result.probe.items()]
        yield "The layer probe's coefficients, as summed sizes", ["group", *DEPTHS], rows
    curves = zip_longest(*(figures.risk_coverage for figures in splits.values()))
    yield (
        "Risk against coverage",
        [h for name in splits for h in (f"{name}:\nconfidence from", "answered", "error", "95% interval")],
        [[cell for point in points for cell in _point(point)] for points in curves],
    )


def _candidates(result: Calibrated) -> _Table:
    chosen = result.calibration.policy_parameters
    names = ("opinions", "lead", "low_risk")
    rows = [
        [
            *(str(each.parameters.get(name, "–")) for name in names),
            f"{each.accuracy:.1%}",
            f"{each.tokens:,.0f}",
            "chosen" if all(each.parameters.get(name) == chosen[name] for name in names) else "",
        ]
        for each in result.candidates
    ]
    return "The policy's parameters, on the fitting rows", [*names, "accuracy", "tokens", ""], rows


def _worths(model: str, unit: str, worths: list[Worth]) -> _Table:
    rows = [
        [
            w.source,
            _number(w.alone),
            _number(w.adds, "+"),
            "shared" if w.tokens is None else f"{w.tokens:,.0f}",
        ]
        for w in worths
    ]
    return f"What each signal adds to {model}", ["", "AUROC alone", "adds", f"tokens a {unit}"], rows


def _point(point: Point | None) -> list[str]:
    if point is None:
        return [""] * 4
    low, high = point.interval
    return [
        f"{point.threshold:.3f}",
        f"{point.coverage:.0%}",
        f"{point.error:.1%}",
        f"{100 * low:.1f}–{100 * high:.1f}",
    ]


def _number(value: float | None, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}.3f}"
