"""The report's tables, in order, and those of them that compare accuracy."""

from __future__ import annotations

from demur.reports import cost_tables, outcome_tables
from demur.reports.cells import NONE, Cell, Count, Table, percent, points, signed_span, span
from demur.reports.figures import Figures
from demur.reports.paired import Paired
from demur.reports.ranking import RULE, Ranking
from demur.reports.summary import Report


def tables(report: Report) -> dict[str, Table]:
    """Those that have rows."""
    arms = report.policies
    made = {
        "accuracy": _accuracy(arms, report.cluster),
        "cost": cost_tables.cost(arms),
        "frontier": cost_tables.frontier(report),
        "equal_cost": cost_tables.equal_cost(report),
        "paired": _paired(arms, report.baseline, report.cluster),
        "outcomes": outcome_tables.outcomes(arms),
        "abstentions": outcome_tables.abstentions(arms),
        "actions": cost_tables.actions(arms),
        "flips": outcome_tables.flips(arms),
        "stability": outcome_tables.stability(arms),
        "prompts": _prompts(report.prompts),
        "variants": _variants(report.prompts),
    }
    return {name: table for name, table in made.items() if table.rows}


def _accuracy(arms: dict[str, Figures], cluster: str | None) -> Table:
    rows: list[list[Cell]] = [
        [
            key,
            f"{f.problems:,}",
            percent(f.accuracy),
            span(f.accuracy_interval),
            percent(f.any_right),
            percent(f.coverage),
            percent(f.error_among_answered),
        ]
        for key, f in arms.items()
    ]
    note = (
        "Accuracy is of the best guess, so abstaining cannot raise it. Ceiling: some finished branch was "
        "right. Coverage: an answer was given. Error: wrong among the answers given."
    )
    if any(f.graded_problems < f.problems for f in arms.values()):
        note += " Rows without a reference count only towards coverage and cost."
    if cluster:
        note += f" All intervals are clustered by {cluster}."
    headings = ["policy", "problems", "accuracy", "95% interval", "ceiling", "coverage", "error"]
    return Table("Accuracy", headings, rows, note)


def _paired(arms: dict[str, Figures], baseline: str, cluster: str | None) -> Table:
    several = any(f.paired and f.paired.baseline != baseline for f in arms.values())
    rows: list[list[Cell]] = []
    for key, f in arms.items():
        if f.paired:
            labels = [key, f.paired.baseline] if several else [key]
            rows.append([*labels, *_paired_cells(f.paired)])
    labels = ["policy", "against"] if several else ["policy"]
    headings = [*labels, "rows", "points", "95% interval", "won/lost", "p", "tokens"]
    note = (
        "Differences in accuracy on the rows that both have. p is an exact sign test"
        f"{' over clusters' if cluster else ''}, not corrected for the number of comparisons."
    )
    return Table(f"Against {baseline}", headings, rows, note, labels=len(labels))


def _paired_cells(p: Paired) -> list[Cell]:
    return [
        f"{p.problems:,}",
        points(p.difference),
        signed_span(p.interval),
        [Count(p.wins, "won"), Count(p.losses, "lost")],
        "<0.001" if p.p_value < 0.001 else f"{p.p_value:.3f}",
        NONE if p.token_ratio is None else f"{p.token_ratio:.1f}×",
    ]


def _prompts(rankings: list[Ranking]) -> Table:
    rows: list[list[Cell]] = [
        [
            t.arm,
            str(t.rank),
            percent(t.accuracy),
            span(t.accuracy_interval),
            NONE if t.tcb is None else f"{t.tcb:.2f}",
            "{:.2f} to {:.2f}".format(*t.tcb_interval) if t.tcb_interval else NONE,
        ]
        for ranking in rankings
        for t in ranking.tasks
    ]
    notes = [RULE, *dict.fromkeys(line for ranking in rankings for line in ranking.advice)]
    headings = ["policy", "rank", "accuracy", "95% interval", "log δ", "95% interval"]
    return Table("Prompts, best first", headings, rows, " ".join(notes))


def _variants(rankings: list[Ranking]) -> Table:
    rows: list[list[Cell]] = [
        [
            t.arm,
            t.worst_case.variant or "clean",
            percent(t.worst_case.accuracy),
            span(t.worst_case.accuracy_interval),
            percent(t.drop_rate),
            signed_span(t.drop_rate_interval),
        ]
        for ranking in rankings
        for t in ranking.tasks
        if t.worst_case
    ]
    note = (
        "The lowest accuracy among a task's clean form and its variants. Drop: 1 − mean accuracy of the "
        "variants / clean accuracy; below zero, they did better."
    )
    headings = ["policy", "worst", "accuracy", "95% interval", "drop", "95% interval"]
    return Table("Under changes that keep the meaning", headings, rows, note, labels=2)
