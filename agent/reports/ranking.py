"""A run's tasks ranked by accuracy and TCB together, and how each fares under its variants."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from demur.reports.arms import Arm, Row, Run, shared_rows
from demur.reports.intervals import Interval, drop_rate, mean_interval, share_interval
from demur.tasks.variants import split_name

RULE = (
    "Of the tasks within one standard error of the best accuracy, the one with the highest mean TCB (log δ) "
    "comes first, and so on for the rest. Variants play no part in the rank."
)


@dataclass(frozen=True)
class Form:
    """A task's variant, or with None its clean form, on the rows that all its forms have."""

    variant: str | None
    problems: int
    changed_problems: int | None
    """Those whose prompt is not the clean form's; None if the log holds no prompts."""
    accuracy: float
    accuracy_interval: Interval
    drop_rate: float | None
    drop_rate_interval: Interval | None


@dataclass(frozen=True)
class Ranked:
    rank: int
    task: str
    arm: str
    accuracy: float
    accuracy_interval: Interval
    tcb: float | None
    tcb_interval: Interval | None
    worst_case: Form | None
    drop_rate: float | None
    drop_rate_interval: Interval | None
    variants: list[Form]


@dataclass(frozen=True)
class Ranking:
    """The tasks of one policy and budget in one folder, on the graded rows that they all have."""

    run: str
    policy: str
    budget: int | None
    problems: int
    uses_tcb: bool
    tasks: list[Ranked]
    advice: list[str]


def order(accuracies: Sequence[float], preferences: Sequence[float], problems: int) -> list[int]:
    """Places, best first. A preference decides only among accuracies that the rows can hardly tell apart."""
    left = list(range(len(accuracies)))
    ordered = []
    while left:
        best = max(accuracies[i] for i in left)
        floor = best - math.sqrt(best * (1 - best) / problems)
        close = [i for i in left if accuracies[i] >= floor]
        ordered.append(max(close, key=lambda i: (preferences[i], accuracies[i])))
        left.remove(ordered[-1])
    return ordered


def rankings(arms: Sequence[Arm]) -> list[Ranking]:
    groups: dict[tuple[Run, str, int | None], list[Arm]] = {}
    for arm in arms:
        groups.setdefault((arm.run, arm.policy, arm.budget), []).append(arm)
    found = [_ranking(group) for group in groups.values() if len(group) > 1]
    return [ranking for ranking in found if ranking]


def _ranking(arms: list[Arm]) -> Ranking | None:
    """A variant whose clean form was not run is ranked as a task of its own."""
    names = {arm.task for arm in arms}
    families: dict[str, list[Arm]] = {}
    for arm in sorted(arms, key=lambda arm: split_name(arm.task)[1] is not None):
        base = split_name(arm.task)[0]
        families.setdefault(base if base in names else arm.task, []).append(arm)
    forms = list(families.values())
    rows, right = _graded([family[0] for family in forms])
    if not rows:
        return None
    by_row = [family[0].per_problem(lambda outcome: outcome.tcb) for family in forms]
    tcbs = [{row: values[row] for row in rows if row in values} for values in by_row]
    uses_tcb = any(tcbs)
    preferences = [fmean(values.values()) if values else -math.inf for values in tcbs]
    places = order([fmean(values) for values in right], preferences, len(rows))
    tasks = [_ranked(rank, forms[i], rows, tcbs[i]) for rank, i in enumerate(places, 1)]
    first = arms[0]
    advice = list(_advice(tasks, uses_tcb))
    return Ranking(str(first.run.folder), first.policy, first.budget, len(rows), uses_tcb, tasks, advice)


def _graded(arms: Sequence[Arm]) -> tuple[list[Row], list[list[float]]]:
    """The graded rows that the arms share, and how right each arm is on each."""
    rows = shared_rows(arms)
    return rows, [[arm.correct[row] for row in rows] for arm in arms]


def _ranked(rank: int, family: list[Arm], ranked_on: list[Row], tcb: dict[Row, float]) -> Ranked:
    clean = family[0]
    right = [clean.correct[row] for row in ranked_on]
    rows, graded = _graded(family)
    forms = []
    if rows and len(family) > 1:
        forms = [_form(arm, clean, rows, own, graded[0]) for arm, own in zip(family, graded, strict=True)]
    varied = [fmean(row) for row in zip(*graded[1:], strict=True)]
    rate, rate_interval = drop_rate(graded[0], varied, clean.clusters(rows)) if forms else (None, None)
    return Ranked(
        rank=rank,
        task=clean.task,
        arm=clean.key,
        accuracy=fmean(right),
        accuracy_interval=share_interval(right, clean.clusters(ranked_on)),
        tcb=fmean(tcb.values()) if tcb else None,
        tcb_interval=mean_interval(list(tcb.values()), clean.clusters(tcb)),
        worst_case=min(forms, key=lambda form: form.accuracy, default=None),
        drop_rate=rate,
        drop_rate_interval=rate_interval,
        variants=forms[1:],
    )


def _form(arm: Arm, clean: Arm, rows: list[Row], right: list[float], clean_right: list[float]) -> Form:
    clusters = arm.clusters(rows)
    rate, rate_interval = (None, None) if arm is clean else drop_rate(clean_right, right, clusters)
    return Form(
        variant=None if arm is clean else split_name(arm.task)[1],
        problems=len(rows),
        changed_problems=_changed(clean, arm, rows),
        accuracy=fmean(right),
        accuracy_interval=share_interval(right, clusters),
        drop_rate=rate,
        drop_rate_interval=rate_interval,
    )


def _changed(clean: Arm, variant: Arm, rows: list[Row]) -> int | None:
    def prompts(arm: Arm, row: Row) -> set[int]:
        return {outcome.prompt for outcome in arm.outcomes[row].values() if outcome.prompt is not None}

    pairs = [(prompts(clean, row), prompts(variant, row)) for row in rows]
    known = [(before, after) for before, after in pairs if before and after]
    return sum(before != after for before, after in known) if known else None


def _advice(tasks: list[Ranked], uses_tcb: bool) -> Iterator[str]:
    if not uses_tcb:
        yield "TCB was not recorded, so this is by accuracy alone: run with --signals tcb, in a new folder."
    bare = [split_name(task.task)[0] for task in tasks if not task.variants]
    if bare:
        flags = " ".join(f"--task {name}@all" for name in dict.fromkeys(bare))
        yield f"For the worst case and the drop rate, run again with {flags}."
    for task in tasks:
        for form in task.variants:
            if form.changed_problems == 0:
                yield f"{task.task}@{form.variant} changed no prompt, so it tests nothing here."
