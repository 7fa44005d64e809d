"""An arm against its baseline, on the rows that both have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from demur.errors import InputError
from demur.reports.arms import Arm, Row, mean_on, shared_rows
from demur.reports.intervals import Interval, paired_interval, sign_test, signs
from demur.reports.outcome import FLIPS, Flip, Outcome, flip_between

Flips = dict[str, dict[Flip, int]]
"""By the action that made the winning branch."""


@dataclass(frozen=True)
class Paired:
    baseline: str
    problems: int
    difference: float
    interval: Interval
    wins: int
    losses: int
    p_value: float
    token_ratio: float | None
    flips: Flips


def choose_baseline(arms: Sequence[Arm], name: str | None) -> tuple[str, list[Arm]]:
    """The name, and the arms that it means: one by its key, or all of a policy's.

    A policy's parameters can be left out, if it was run with only one set of them.
    """
    if name is None:
        name = "greedy" if any(arm.policy == "greedy" for arm in arms) else arms[0].policy
    exact = [arm for arm in arms if name in (arm.key, arm.key_without_budget, arm.policy)]
    if exact:
        return name, exact
    with_parameters = [arm for arm in arms if arm.policy.startswith(f"{name}:")]
    if not with_parameters:
        raise InputError(f"There is no policy {name!r} to be the baseline. Choose from: {_names(arms)}.")
    if len({arm.policy for arm in with_parameters}) > 1:
        raise InputError(f"The baseline {name!r} fits several arms. Choose from: {_names(with_parameters)}.")
    return with_parameters[0].policy, with_parameters


def _names(arms: Sequence[Arm]) -> str:
    return "; ".join(dict.fromkeys(name for arm in arms for name in (arm.policy, arm.key)))


def baseline_of(arm: Arm, baselines: Sequence[Arm]) -> Arm | None:
    """The baseline's arm that is most like it; the baseline's own arms are compared with its first."""
    base = max(baselines, key=lambda b: (b.run is arm.run, b.task == arm.task, b.budget == arm.budget))
    if base is arm:
        base = baselines[0]
    return None if base is arm else base


def differences(arm: Arm, other: Arm) -> dict[Row, float]:
    return {row: arm.correct[row] - other.correct[row] for row in shared_rows([arm, other])}


def compare(arm: Arm, base: Arm) -> Paired | None:
    by_row = differences(arm, base)
    if not by_row:
        return None
    rows = list(by_row)
    values = list(by_row.values())
    clusters = arm.clusters(rows)
    wins, losses = signs(values)
    base_tokens = mean_on(rows, base.costs("total_tokens"))
    return Paired(
        baseline=base.key,
        problems=len(rows),
        difference=fmean(values),
        interval=paired_interval(values, clusters),
        wins=wins,
        losses=losses,
        p_value=sign_test(*signs(values, clusters)),
        token_ratio=mean_on(rows, arm.costs("total_tokens")) / base_tokens if base_tokens else None,
        flips=count_flips((after.winning_action, flip) for _, after, flip in flips_from(base, arm)),
    )


def flips_from(base: Arm, arm: Arm) -> Iterator[tuple[Row, Outcome, Flip]]:
    """On each row and seed where both ran and neither failed."""
    for row, seeds in arm.outcomes.items():
        for seed, after in seeds.items():
            before = base.outcomes.get(row, {}).get(seed)
            if before is None or "failed" in (before.kind, after.kind):
                continue
            flip = flip_between(before.correct, after.correct)
            if flip:
                yield row, after, flip


def count_flips(credited: Iterable[tuple[str, Flip | None]]) -> Flips:
    flips: Flips = {}
    for action, flip in credited:
        if flip:
            flips.setdefault(action, dict.fromkeys(FLIPS, 0))[flip] += 1
    return dict(sorted(flips.items()))
