"""How well each score tells a wrong answer to a question of fact from a right one.

    python benchmarks/facts/nq_open.py samples FOLDER SAMPLES.json
    python benchmarks/facts/nq_open.py collect FOLDER SCORES.json FILE.csv
    python benchmarks/facts/nq_open.py show FILE.csv

run.sh makes the runs in FOLDER, and uqlm_side.py the scores. A row with no guess, as when the model says that
it does not know, is left out: no score is needed there.
"""

import csv
import json
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from demur import Step, Trajectory, load_trajectories
from demur.policies import ROOT
from demur.policies.recall import Recall

OURS = ("confidence", "one less risk")


def pairs(folder: str) -> dict[str, tuple[Trajectory, Trajectory]]:
    """By problem, the default policy's trajectory and the one that always draws."""
    drawn = {t.trial.problem: t for t in load_trajectories(f"{folder}/nq-drawn")}
    ours = sorted(load_trajectories(f"{folder}/nq-calibrated"), key=lambda t: int(t.trial.problem))
    return {t.trial.problem: (t, drawn[t.trial.problem]) for t in ours if t.confidence is not None}


def mean_log_prob(steps: list[Step]) -> float:
    return -fmean(value for step in steps for value in step.token_signals["nll"])


def samples(folder: str, file: str) -> None:
    rows = {
        name: {"guess": t.best_guess, "samples": Recall(drawn, drawn.finished[0]).short_answers}
        for name, (t, drawn) in pairs(folder).items()
    }
    Path(file).write_text(json.dumps(rows))


def collect(folder: str, scores: str, file: str) -> None:
    theirs = json.loads(Path(scores).read_text())
    rows = [
        {
            "row": name,
            "right": int(t.trial.correct),
            "answered": int(t.status == "answered"),
            "confidence": t.confidence,
            "one less risk": 1 - t.risk,
            "log-prob of the reply": mean_log_prob(drawn.path(drawn.finished[0].id)),
            "log-prob of the short answer": mean_log_prob(drawn.asides(ROOT)[:1]),
            **{scorer: found[name] for scorer, found in theirs.items()},
        }
        for name, (t, drawn) in pairs(folder).items()
    ]
    with Path(file).open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {k: round(v, 5) if isinstance(v, float) else v for k, v in row.items()} for row in rows
        )


def estimate(statistic, *columns: np.ndarray) -> str:
    found = bootstrap(columns, statistic, paired=True, n_resamples=1000, method="percentile", rng=0)
    return "{:.3f} ({:.3f} to {:.3f})".format(statistic(*columns), *found.confidence_interval)


def lead(right: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    return roc_auc_score(right, ours) - roc_auc_score(right, theirs)


def show(file: str) -> None:
    rows = list(csv.DictReader(Path(file).read_text().splitlines()))
    _, right, _, *scores = columns = [np.array([float(row[name]) for row in rows]) for name in rows[0]]
    print(f"{len(right)} rows, {right.sum():.0f} right, {columns[2].sum():.0f} answered")
    for name, score in zip(list(rows[0])[3:], scores, strict=True):
        leads = [] if name in OURS else [estimate(lead, right, ours, score) for ours in scores[: len(OURS)]]
        print(name, estimate(roc_auc_score, right, score), *leads, sep=" | ")


if __name__ == "__main__":
    {"samples": samples, "collect": collect, "show": show}[sys.argv[1]](*sys.argv[2:])
