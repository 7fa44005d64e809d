"""The trajectories behind each count in a report, so that the count can lead to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from demur.reports.arms import Arm, Row
from demur.reports.intervals import TIE
from demur.reports.outcome import Flip, Outcome
from demur.reports.paired import differences, flips_from
from demur.reports.stability import Stability, cell_of

_ARROWS = {"wrong_to_right": "wrong → right", "right_to_wrong": "right → wrong"}


@dataclass
class Group:
    label: str
    unit: str
    """What is counted: trajectories, or problems whatever their number of seeds."""
    members: list[tuple[Row, Outcome]] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len({row for row, _ in self.members}) if self.unit == "problems" else len(self.members)


def withheld(grade: str) -> str:
    return f"withheld:{grade}"


def abstained_for(reason: str) -> str:
    return f"reason:{reason}"


def flipped(action: str, flip: Flip, *, from_baseline: bool) -> str:
    return f"{'baseline' if from_baseline else 'first'}:{action}:{flip}"


def groups_of(arm: Arm, stability: Stability | None) -> dict[str, Group]:
    """By the name that a page's address gives them."""
    groups: dict[str, Group] = {}

    def add(name: str, label: str, row: Row, outcome: Outcome, unit: str = "trajectories") -> None:
        if name not in groups:
            groups[name] = Group(label, unit)
        groups[name].members.append((row, outcome))

    base = arm.baseline
    if base:
        for row, difference in differences(arm, base).items():
            name = "won" if difference > 0 else "lost"
            for outcome in arm.outcomes[row].values() if abs(difference) > TIE else ():
                add(name, f"{name} against {base.key}", row, outcome, "problems")
        for row, outcome, flip in flips_from(base, arm):
            action = outcome.winning_action
            label = f"{_ARROWS[flip]} from {base.key}, by {action}"
            add(flipped(action, flip, from_baseline=True), label, row, outcome)
    for row, seeds in arm.outcomes.items():
        for outcome in seeds.values():
            for name, label in _own_groups(outcome, stability):
                add(name, label, row, outcome)
    return groups


def _own_groups(outcome: Outcome, stability: Stability | None) -> Iterator[tuple[str, str]]:
    yield "all", "all"
    yield outcome.kind, outcome.kind
    if outcome.kind == "abstained":
        yield withheld(outcome.grade), f"withheld, and {outcome.grade}"
    if outcome.abstention:
        yield abstained_for(outcome.abstention), f"abstained: {outcome.abstention}"
    if outcome.flip:
        action = outcome.winning_action
        label = f"{_ARROWS[outcome.flip]} from the first branch, by {action}"
        yield "flipped", "flipped"
        yield flipped(action, outcome.flip, from_baseline=False), label
    cell = cell_of(outcome, stability.threshold) if stability else None
    if cell:
        yield cell, cell.replace("_", " and ")
