"""Which way of trying again mends a greedy trace? Each policy here tries several from the same trace.

demur run DATA --task math --policy benchmarks/retries.py:Openings --out RUN     # or Reflections, Sums
python benchmarks/retries.py RUN
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from demur import load_trajectories, prompts
from demur.actions import ROOT, Answer, Backtrack, Continue, Move, Reflect, Verdict
from demur.policies.retries import mend, reread, restate
from demur.trajectory import Step, Trajectory


class _Retries:
    signals = frozenset({"entropy", "committal", "profile", "arithmetic", "loop"})
    temperature: float | None = 0
    """After a retry's first step. None keeps that step's."""

    def ways(self, t: Trajectory, path: list[Step]) -> dict[str, Move | None]:
        raise NotImplementedError

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        if not t.steps:
            return [Continue(ROOT, temperature=0)]
        if t.open:
            own = self.temperature is None
            return [Continue(tip.id, temperature=tip.temperature if own else 0) for tip in t.open]
        first = t.finished[0]
        ways = self.ways(t, t.path(first.id)) if first.round == t.round - 1 and first.end == "stop" else {}
        return [replace(move, reason=name) for name, move in ways.items() if move] or Answer(first.id)


class Openings(_Retries):
    temperature = None

    def ways(self, t: Trajectory, path: list[Step]) -> dict[str, Move | None]:
        return {"A sample": Continue(ROOT), "Greedy, after quoting the question": restate(t)}


class Reflections(_Retries):
    def ways(self, t: Trajectory, path: list[Step]) -> dict[str, Move | None]:
        tip, check = path[-1], "\n\nLet me check this against the question, which asks"
        again = Backtrack(tip.id, tip.id, temperature=0)
        return {
            "Quote the question, and conclude again": reread(t, tip),
            "But the question asks": replace(again, preface="But the question asks"),
            "Let me check this against the question": replace(again, preface=tip.text + check),
            "I am not sure about this step": Reflect(tip.id, max(path[:-1] or path, key=lambda s: s.risk).id),
        }


class Sums(_Retries):
    def ways(self, t: Trajectory, path: list[Step]) -> dict[str, Move | None]:
        if not (step := next((step for step in path if step.correction), None)):
            return {}
        again = Backtrack(path[-1].id, step.id)
        return {
            "Draw the step again": again,
            "The same, after a note of the true value": replace(
                again, preface=prompts.render("correction", equation=step.correction)
            ),
            "Write the true value in place": mend(path[-1], step, ""),
        }


def main(folder: str) -> None:
    found: dict[str, list[tuple[bool, bool, int]]] = {}
    for t in load_trajectories(folder):
        right = {t.steps[tip].branch for tip in t.trial.right_tips}
        names = [d.reason for d in t.decisions if d.reason and d.action not in ("answer", "abstain")]
        for branch, name in enumerate(names, 1):
            tokens = sum(len(step.token_ids) for step in t.steps if step.branch == branch)
            found.setdefault(name, []).append((0 in right, branch in right, tokens))
    print("| Retry | Wrong traces mended | Right ones broken | Generated tokens |\n|---|---|---|---|")
    for name, rows in found.items():
        wrong, sound = ([after for before, after, _ in rows if before == was] for was in (False, True))
        mended, broken = f"{sum(wrong)} of {len(wrong)}", f"{sound.count(False)} of {len(sound)}"
        print(f"| {name} | {mended} | {broken} | {fmean(row[2] for row in rows):.0f} |")


if __name__ == "__main__":
    main(sys.argv[1])
