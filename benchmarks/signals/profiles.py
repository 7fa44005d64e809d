"""What does the shape of uncertainty along a trace add to its level? AUROC of a wrong answer.

    python benchmarks/signals/profiles.py RUN_FOLDER --rows 400 --answer-channel --out FOLDER
    python benchmarks/signals/profiles.py RUN_FOLDER... --out FOLDER

Each folder is a run of `greedy` with the signals entropy, committal and nll. With --answer-channel, the model
reads its traces again. A trace with no answer is left out.
"""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import auroc, boosted, estimate, held_out, logistic

from demur import Trajectory, load_trajectories
from demur.scorers.profile import features

FREE = ("entropy", "committal", "nll", "self-certainty", "top-entropy", "top-confidence", "logit-margin")
CHANNELS = {"trace": ("entropy", "committal"), "answer": ("answer-entropy", "answer-committal")}
SHARES = (0.25, 0.5, 0.75, 1)
EARLY = 300

Series = dict[str, np.ndarray]


def series_of(t: Trajectory) -> Series:
    found = {name: np.array(jobs.series(t.steps, name)) for name in FREE}
    digits = [any(map(str.isdigit, token)) for step in t.steps for token in step.tokens]
    found["entropy on digits"] = np.array([h * on for h, on in zip(found["entropy"], digits, strict=False)])
    return {name: values for name, values in found.items() if len(values)}


def answer_channel(scored: jobs.Scored, t: Trajectory) -> Series:
    given = {"steps": [step.text for step in t.steps if step.text], "answer": t.best_guess}
    steps = scored.steps(t.trial.problem, t.question, [f"{jobs.HERE}/both_answer_signals.py:Both"], **given)
    return {name: np.array(jobs.series(steps, name)) for name in CHANNELS["answer"]}


def table(traces: Sequence[Series], wrong: np.ndarray) -> dict[str, Any]:
    """The free signals are each one's mean and extremes. Length is left out, as a share gives it away."""
    names = [name for name in traces[0] if name not in CHANNELS["answer"]]
    free = np.array([[f(own[name]) for name in names for f in (np.mean, np.max, np.min)] for own in traces])
    shapes = {
        title: np.array(
            [[value for name in pair for value in features(own[name]).values()] for own in traces]
        )
        for title, pair in CHANNELS.items()
        if pair[0] in traces[0]
    }
    if len(shapes) > 1:
        shapes["both"] = np.hstack(list(shapes.values()))

    def risk(*parts: np.ndarray, make: Any = logistic) -> np.ndarray:
        return held_out(make, np.hstack(parts), wrong, range(len(wrong)))

    def gain(better: np.ndarray, base: np.ndarray) -> list[float] | None:
        return estimate(lambda a, b, y: auroc(a, y) - auroc(b, y), better, base, wrong)

    base = risk(free)
    level = np.array([own["entropy"].mean() for own in traces])
    figures: dict[str, Any] = {
        "mean entropy": estimate(auroc, level, wrong),
        "free": estimate(auroc, base, wrong),
    }
    for title, shape in shapes.items():
        figures[title] = {
            "alone": estimate(auroc, risk(shape), wrong),
            "boosted": estimate(auroc, risk(shape, make=boosted), wrong),
            "over mean entropy": gain(risk(shape), level),
            "added to free": gain(risk(free, shape), base),
        }
    return figures


def study(args: argparse.Namespace, traces: list[Trajectory]) -> dict[str, Any]:
    answered = [t for t in traces if t.best_guess is not None]
    wrong = np.array([not t.trial.correct for t in answered])
    found = list(map(series_of, answered))
    if args.answer_channel:
        with closing(jobs.Scored(args, args.task)) as scored:
            found = [own | answer_channel(scored, t) for own, t in zip(found, answered, strict=True)]
    lengths = [len(own["entropy"]) for own in found]
    figures = {"problems": len(traces), "answered": len(wrong), "wrong": int(wrong.sum())}
    figures |= {"median tokens": np.median(lengths), "length": estimate(auroc, lengths, wrong)}
    for share in SHARES:
        seen = [{name: row[: int(np.ceil(share * len(row)))] for name, row in own.items()} for own in found]
        figures[f"{share:.0%}"] = table(seen, wrong)
    if np.median(lengths) > EARLY:
        figures[f"{EARLY} tokens"] = table(
            [{n: row[:EARLY] for n, row in own.items()} for own in found], wrong
        )
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=400)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--task", default="math", help="of the run, for the answer channel")
    parser.add_argument("--answer-channel", action="store_true")
    args = parser.parse_args()
    figures = {}
    for folder in args.runs:
        traces = sorted(load_trajectories(folder), key=lambda t: (len(t.trial.problem), t.trial.problem))
        figures[folder.name] = study(args, [t for t in traces if t.error is None][: args.rows])
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
