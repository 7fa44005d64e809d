"""How far two runs of one calibrated policy agree, such as one in bfloat16 and one in float32.

python benchmarks/two_runs.py RUN_FOLDER RUN_FOLDER
"""

import sys
from statistics import fmean, median

from demur import Trajectory, load_trajectories


def first_trace(t: Trajectory) -> list[tuple[str, float]]:
    return [(step.text, step.risk) for step in t.steps if step.branch == 0]


def main(*folders: str) -> None:
    one, other = ({t.trial.problem: t for t in load_trajectories(folder)} for folder in folders)
    pairs = [(one[key], other[key]) for key in sorted(one.keys() & other.keys())]
    gaps = []
    for a, b in pairs:
        for (text, risk), (other_text, other_risk) in zip(first_trace(a), first_trace(b), strict=False):
            if text != other_text:
                break
            gaps.append(abs(risk - other_risk))
    print(f"{len(pairs)} problems. On {len(gaps)} steps that both wrote, risk differs by", end=" ")
    print(f"{median(gaps):.3f} at the median and {max(gaps):.3f} at most.")
    print("The same best guess:", sum(a.best_guess == b.best_guess for a, b in pairs))
    print("The same choice to answer or abstain:", sum(a.status == b.status for a, b in pairs))
    print(
        f"Confidence differs by {fmean(abs(a.confidence - b.confidence) for a, b in pairs):.3f} on average."
    )
    for folder, run in zip(folders, zip(*pairs, strict=True), strict=True):
        given = [t.trial.correct for t in run if t.status == "answered"]
        print(f"{folder}: {len(given)} answered, {given.count(False)} wrongly")


if __name__ == "__main__":
    main(*sys.argv[1:])
