"""What does the shape of uncertainty along a trace add to its level? AUROC of a wrong answer.

    python benchmarks/signals/profiles.py RUN_FOLDER --rows 400 --out FOLDER

It takes a run of `greedy`. The model reads those traces that have an answer again, for the answer channel.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from attempts import ON_ANSWER, Attempt, Series, answer_channel, first_attempt
from figures import auroc, boosted, difference, estimate, held_out, logistic

from demur import Trajectory, load_trajectories
from demur.scorers.profile import SERIES, features

CHANNELS = {"trace": SERIES, "answer": ON_ANSWER}
SHARES = (0.25, 0.5, 0.75, 1)
EARLY = 300  # tokens


def levels(series: Series) -> list[float]:
    """Length is left out, since a share of a trace gives away the whole."""
    free = (values for name, values in series.items() if name not in ON_ANSWER)
    return [summary(values) for values in free for summary in (np.mean, np.max, np.min)]


def shape(series: Series, names: Sequence[str]) -> list[float]:
    return [value for name in names for value in features(series[name].tolist()).values()]


def table(traces: Sequence[Series], wrong: np.ndarray) -> dict[str, Any]:
    def risk(*parts: np.ndarray, make: Callable[[], Any] = logistic) -> np.ndarray:
        return held_out(make, np.hstack(parts), wrong, range(len(wrong)))

    channels = {title: names for title, names in CHANNELS.items() if names[0] in traces[0]}
    if len(channels) > 1:
        channels["both"] = (*SERIES, *ON_ANSWER)
    free = np.array([levels(series) for series in traces])
    base = risk(free)
    entropy = np.array([series["entropy"].mean() for series in traces])
    figures: dict[str, Any] = {
        "mean entropy": estimate(auroc, entropy, wrong),
        "free": estimate(auroc, base, wrong),
    }
    for title, names in channels.items():
        shapes = np.array([shape(series, names) for series in traces])
        alone = risk(shapes)
        figures[title] = {
            "alone": estimate(auroc, alone, wrong),
            "boosted": estimate(auroc, risk(shapes, make=boosted), wrong),
            "over mean entropy": difference(auroc, alone, entropy, wrong),
            "added to free": difference(auroc, risk(free, shapes), base, wrong),
        }
    return figures


def opening(attempt: Attempt, share: float = 1, most: int | None = None) -> Series:
    """That share of each series, and no more than `most` tokens."""
    return {name: values[: math.ceil(share * len(values))][:most] for name, values in attempt.series.items()}


def study(attempts: Sequence[Attempt]) -> dict[str, Any]:
    wrong = np.array([attempt.wrong for attempt in attempts])
    lengths = np.array([attempt.length for attempt in attempts])
    figures = {
        "attempts": len(attempts),
        "wrong": int(wrong.sum()),
        "median tokens": np.median(lengths),
        f"over {EARLY} tokens": int((lengths > EARLY).sum()),
        "length": estimate(auroc, lengths, wrong),
    }
    for share in SHARES:
        figures[f"{share:.0%}"] = table([opening(attempt, share) for attempt in attempts], wrong)
    figures[f"{EARLY} tokens"] = table([opening(attempt, most=EARLY) for attempt in attempts], wrong)
    return figures


def in_order(folder: Path) -> list[Trajectory]:
    done = [t for t in load_trajectories(folder) if t.error is None]
    return sorted(done, key=lambda t: (len(t.trial.problem), t.trial.problem))


def main() -> None:
    parser = jobs.parser(__doc__, rows=400)
    parser.add_argument("run", type=Path)
    parser.add_argument("--task", default="math", help="the run's")
    args = parser.parse_args()
    traces = in_order(args.run)[: args.rows]
    attempts = []
    with closing(jobs.Scored(args, args.task)) as scored:
        for t in traces:
            attempt = first_attempt(t)
            if attempt and t.best_guess is not None:
                attempt.series |= answer_channel(scored, t)
                attempts.append(attempt)
    jobs.finish(args, {**scored.model, "problems": len(traces), **study(attempts)})


if __name__ == "__main__":
    main()
