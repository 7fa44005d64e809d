"""One arm's figures. Their names are the fields of `demur report --json`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from demur.reports.arms import Arm, Row
from demur.reports.curves import Curve
from demur.reports.intervals import Interval, cost_interval, design_effect, share_interval, wilson
from demur.reports.outcome import GRADES, KINDS, Kind
from demur.reports.paired import Flips, Paired, compare, count_flips
from demur.reports.pass_at_k import PassAtK, pass_at_k
from demur.reports.selective import Selective, selective
from demur.reports.stability import Stability, stability


@dataclass(frozen=True)
class Figures:
    """Rates and costs are means over problems; `outcomes` and what follows it count trajectories."""

    policy: str
    task: str
    budget: int | None
    model: str
    run: str
    curve: str
    point: str | None
    """Its place on the curve, such as `n=4`; None for an arm that is joined to no other."""
    problems: int
    graded_problems: int
    trajectories: int
    accuracy: float | None
    accuracy_interval: Interval | None
    coverage: float
    coverage_interval: Interval
    error_among_answered: float | None
    error_among_answered_interval: Interval | None
    any_right: float | None
    any_right_interval: Interval | None
    generated_tokens: float
    generated_tokens_interval: Interval | None
    total_tokens: float
    total_tokens_interval: Interval | None
    seconds: float
    seconds_interval: Interval | None
    flops: float | None
    flops_interval: Interval | None
    total_tokens_median: float
    total_tokens_p90: float
    outcomes: dict[Kind, int]
    withheld: dict[str, int]
    """The `abstained` outcomes, by whether the best guess was right, wrong or ungraded."""
    abstentions: dict[str, int]
    actions: dict[str, int]
    flips: Flips
    paired: Paired | None
    pass_at_k: list[PassAtK]
    selective: Selective | None
    stability: Stability | None


def measure(arm: Arm, curve: Curve, stable_from: float | None) -> Figures:
    outcomes = arm.all_outcomes()
    kinds = Counter(outcome.kind for outcome in outcomes)
    withheld = Counter(outcome.grade for outcome in outcomes if outcome.kind == "abstained")
    abstentions = Counter(outcome.abstention for outcome in outcomes if outcome.abstention)
    answered = arm.per_problem(lambda o: o.answered)
    any_right = arm.per_problem(lambda o: o.any_right)
    error, error_interval = _error_among_answered(arm)
    generated = arm.costs("generated_tokens")
    total = arm.costs("total_tokens")
    seconds = arm.costs("seconds")
    flops = arm.costs("flops")
    median, p90 = np.quantile([outcome.total_tokens for outcome in outcomes], [0.5, 0.9])
    return Figures(
        policy=arm.policy,
        task=arm.task,
        budget=arm.budget,
        model=arm.run.manifest.model,
        run=str(arm.run.folder),
        curve=curve.name,
        point=curve.points[arm],
        problems=len(arm.outcomes),
        graded_problems=len(arm.correct),
        trajectories=len(outcomes),
        accuracy=fmean(arm.correct.values()) if arm.correct else None,
        accuracy_interval=_share_interval(arm, arm.correct) if arm.correct else None,
        coverage=fmean(answered.values()),
        coverage_interval=_share_interval(arm, answered),
        error_among_answered=error,
        error_among_answered_interval=error_interval,
        any_right=fmean(any_right.values()) if any_right else None,
        any_right_interval=_share_interval(arm, any_right) if any_right else None,
        generated_tokens=fmean(generated.values()),
        generated_tokens_interval=_cost_interval(arm, generated),
        total_tokens=fmean(total.values()),
        total_tokens_interval=_cost_interval(arm, total),
        seconds=fmean(seconds.values()),
        seconds_interval=_cost_interval(arm, seconds),
        flops=fmean(flops.values()) if flops else None,
        flops_interval=_cost_interval(arm, flops),
        total_tokens_median=float(median),
        total_tokens_p90=float(p90),
        outcomes={kind: kinds[kind] for kind in KINDS},
        withheld={grade: withheld[grade] for grade in GRADES},
        abstentions=dict(sorted(abstentions.items())),
        actions=dict(sorted(arm.actions.items())),
        flips=count_flips((outcome.winning_action, outcome.flip) for outcome in outcomes),
        paired=compare(arm, arm.baseline) if arm.baseline else None,
        pass_at_k=pass_at_k(arm),
        selective=selective(arm, arm.clusters(arm.correct)),
        stability=stability(arm, stable_from),
    )


def _share_interval(arm: Arm, by_row: dict[Row, float]) -> Interval:
    return share_interval(list(by_row.values()), arm.clusters(by_row))


def _cost_interval(arm: Arm, by_row: dict[Row, float]) -> Interval | None:
    return cost_interval(list(by_row.values()), arm.clusters(by_row))


def _error_among_answered(arm: Arm) -> tuple[float | None, Interval | None]:
    given = arm.per_problem(lambda o: None if o.correct is None else o.answered)
    wrong = arm.per_problem(lambda o: None if o.correct is None else o.kind == "wrong")
    rows = [row for row, share in given.items() if share]
    if not rows:
        return None, None
    error = sum(wrong.values()) / sum(given.values())
    effect = design_effect([wrong[row] - error * given[row] for row in rows], arm.clusters(rows))
    return error, wilson(error, len(rows) / effect)
