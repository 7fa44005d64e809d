"""What each kind of second opinion does to first attempts that are in doubt, from a run of `trials.py`.

python benchmarks/default_policy/flips.py RUN_FOLDER
"""

import sys
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from demur import load_trajectories
from demur.core.trajectory import Step, Trajectory
from demur.policies import deliberation


class Opinion(NamedTuple):
    first_right: bool
    right: bool
    agrees: bool
    generated: int


def kinds(t: Trajectory, first: Step) -> dict[int, str]:
    """Of each step after the first attempt. Forks are drawn in the order of their decisions."""
    forks = (
        move.reason for move in t.decisions if move.action == "backtrack" and move.round == first.round + 1
    )
    found: dict[int, str] = {}
    for step in t.steps[first.id + 1 :]:
        if step.round > first.round + 1:
            found[step.id] = found[step.parent if step.replaces is None else step.replaces]
        elif step.origin == "backtrack":
            found[step.id] = f"runner-up at the peak of {next(forks)}"
        else:
            found[step.id] = step.way or "sample"
    return found


def opinions(t: Trajectory) -> dict[str, Opinion]:
    first = next(tip for tip in t.tips if tip.end and not (tip.fault and tip.retracted))
    right = {t.steps[tip].answer for tip in t.trial.right_tips}
    by_kind = defaultdict(list)
    for step, kind in kinds(t, first).items():
        by_kind[kind].append(t.steps[step])
    found = {}
    for kind, steps in by_kind.items():
        last = steps[-1]
        answer = last.provisional if kind == deliberation.THINKING and last.dropped else last.answer
        generated = sum(len(step.token_ids) - step.reused for step in steps)
        found[kind] = Opinion(first.answer in right, answer in right, answer == first.answer, generated)
    return found


by_kind = defaultdict(list)
for t in load_trajectories(sys.argv[1]):
    for kind, opinion in opinions(t).items() if any(step.way for step in t.steps) else ():
        by_kind[kind].append(opinion)
print("| Second opinion | Fixed | Broken | Wrong answer repeated | Generated |\n|---|---|---|---|---|")
for kind, found in sorted(by_kind.items()):
    wrong = [each for each in found if not each.first_right]
    right = [each for each in found if each.first_right]
    print(
        f"| {kind} | {sum(each.right for each in wrong)} of {len(wrong)}",
        f"| {sum(not each.right for each in right)} of {len(right)}",
        f"| {sum(each.agrees for each in wrong)} of {len(wrong)}",
        f"| {fmean(each.generated for each in found):.0f} |",
    )
