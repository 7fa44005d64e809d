"""The tables of what each arm costs, and of what it gives for that."""

from __future__ import annotations

from demur.reports.cells import NONE, Cell, Table, percent, points, signed_span
from demur.reports.costs import UNITS, amount
from demur.reports.figures import Figures
from demur.reports.summary import Report

_ACTIONS = {"backtrack": "backtracks", "reflect": "reflections", "drop": "drops"}


def cost(arms: dict[str, Figures]) -> Table:
    with_flops = any(f.flops is not None for f in arms.values())
    rows = []
    for key, f in arms.items():
        tokens = (f.total_tokens, f.total_tokens_median, f.total_tokens_p90, f.generated_tokens)
        row: list[Cell] = [key, *(f"{count:,.0f}" for count in tokens), amount(f.seconds, "seconds")]
        if with_flops:
            row.append(NONE if f.flops is None else amount(f.flops, "flops"))
        rows.append(row)
    headings = ["policy", "total tokens", "median", "90th pct", "generated", "seconds"]
    note = (
        "Means per problem, with the median and 90th percentile of total tokens. Total adds prompt, "
        "re-prefilled and scoring tokens to those generated. Seconds are the model's time on the problem's "
        "own tokens, shared or replayed ones included."
    )
    if with_flops:
        headings.append("FLOPs")
        note += " FLOPs are 2 × parameters × total tokens."
    return Table("Cost", headings, rows, note)


def actions(arms: dict[str, Figures]) -> Table:
    rows: list[list[Cell]] = [
        [key, *(f"{f.actions.get(action, 0) / f.trajectories:.2f}" for action in _ACTIONS)]
        for key, f in arms.items()
        if any(action in f.actions for action in _ACTIONS)
    ]
    note = "Means per problem, for the policies that did more than go on."
    return Table("Actions", ["policy", *_ACTIONS.values()], rows, note)


def frontier(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            each.arm,
            amount(each.cost, report.cost),
            percent(each.accuracy),
            points(each.lead.difference) if each.lead else NONE,
            signed_span(each.lead.interval if each.lead else None),
        ]
        for each in (report.frontier if len(report.frontier) > 1 else [])
    ]
    note = (
        "Each is more accurate than every cheaper policy, on the rows that all have. For a budget, take the "
        "last whose mean cost fits. Points: its lead over the row above. The best of many is flattered."
    )
    headings = ["policy", UNITS[report.cost], "accuracy", "points", "95% interval"]
    return Table("Best at each budget", headings, rows, note)


def equal_cost(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [
            each.arm,
            each.curve,
            amount(each.cost, report.cost),
            percent(each.accuracy),
            percent(each.curve_accuracy),
            points(each.difference),
            signed_span(each.interval),
        ]
        for each in report.equal_cost
    ]
    note = (
        "Each policy against the curve that does best at its mean cost. Between two of its points, a curve "
        "gives what a random choice between those two would."
    )
    headings = ["policy", "curve", UNITS[report.cost].replace(" ", "\n"), "accuracy", "curve's", "points"]
    return Table("At equal cost", [*headings, "95% interval"], rows, note, labels=2)
