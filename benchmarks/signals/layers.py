"""Does layer geometry tell a wrong label better than the label's own probability does?

    python benchmarks/signals/layers.py MMLU_FOLDER --rows 600 --out FOLDER
    python benchmarks/signals/layers.py ROWS.jsonl --calibration ROUTER.json --rows 1000 --out FOLDER

The second takes its labels and examples from a calibration, and leaves out the rows that are examples.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import aurc, auroc, estimate, logistic
from scipy.special import logit
from sklearn.model_selection import GridSearchCV

from demur import Trajectory, load_problems
from demur.calibration.probe import design, recalibrated
from demur.calibration.regression import Labels, predict
from demur.core.defaults import DEFAULT_MODEL
from demur.risk.calibration import load_calibration
from demur.risk.features import LAYER_FEATURE
from prompts import draw

SIGNALS = ["layer-geometry", "nll", "profile", f"{jobs.HERE}/activations.py:Raw"]
PENALTIES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
SIZES = (100, 200, 400)
"""Rows to fit on, besides all of the other folds'."""

Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows to fit on and those held out, to the risks of those."""


def solve(args: argparse.Namespace) -> list[Trajectory]:
    args.out.mkdir(parents=True, exist_ok=True)
    if args.calibration:
        args.task = load_calibration(args.calibration).wording
        shown = {question for question, _ in args.task.examples}
        ids = [problem.id for problem in load_problems(args.data) if problem.question not in shown]
        return jobs.run(args, args.data, "self-correct", ids[: args.rows], SIGNALS)
    problems = draw(args.data, args.rows, args.longest)
    (data := args.out / "mmlu.json").write_text(json.dumps(problems))
    return jobs.run(args, data, "self-correct", [problem["id"] for problem in problems], SIGNALS)


def cross_validated(fit: Fit, labels: Labels, size: int | None) -> np.ndarray:
    risks = np.zeros(len(labels.errors))
    for fold, held in enumerate(labels.folds()):
        risks[held] = fit(np.random.default_rng(fold).permutation(np.flatnonzero(~held))[:size], held)
    return risks


def compare(traces: list[Trajectory]) -> dict[str, Any]:
    signals = [t.steps[0].signals for t in traces]
    wrong = np.array([not t.trial.correct for t in traces])
    labels = Labels.of(wrong, range(len(wrong)))
    top = np.array([max(t.probabilities.values()) for t in traces]).clip(1e-7, 1 - 1e-7)

    def columns(names: list[str]) -> np.ndarray:
        return np.array([[own[name] for name in names] for own in signals])

    names = list(filter(LAYER_FEATURE.fullmatch, signals[0]))
    _, z, scale = design(columns(names), top, names)
    raw = columns([name for name in signals[0] if name.startswith("raw-")])

    def probe(seen: np.ndarray, held: np.ndarray, **grid: Any) -> np.ndarray:
        return predict(recalibrated(z[seen], labels[seen], scale, **grid), z[held])

    def on_raw(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        grid = {"logisticregression__C": [3e-4, 1e-3, 3e-3, 1e-2]}
        search = GridSearchCV(logistic(), grid, scoring="neg_log_loss", cv=3)
        return search.fit(raw[seen], wrong[seen]).decision_function(raw[held])

    def gap(risk: np.ndarray, base: np.ndarray) -> list[float] | None:
        return estimate(lambda a, b, y: aurc(a, y) - aurc(b, y), risk, base, wrong)

    def measured(risk: np.ndarray) -> dict[str, Any]:
        found = {"aurc": estimate(aurc, risk, wrong), "auroc": estimate(auroc, risk, wrong)}
        return found | {"minus top probability": gap(risk, -top)}

    first_token, unfitted = columns(["layer-msp", "layer-geometry"]).T
    figures = {"rows": len(wrong), "wrong": int(wrong.sum()), "top probability": measured(-logit(top))}
    figures |= {"first token's probability": measured(-first_token), "unfitted": measured(unfitted)}
    figures["probe, with calibrate's penalties"] = measured(cross_validated(probe, labels, None))
    for size in (*SIZES, None):
        fits = partial(probe, penalties=PENALTIES), on_raw
        ours, theirs = (cross_validated(fit, labels, size) for fit in fits)
        figures[f"probe, {size or 'all'}"] = measured(ours) | {"minus raw": gap(ours, theirs)}
        figures[f"raw, {size or 'all'}"] = measured(theirs)
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=600)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calibration")
    parser.add_argument(
        "--replay", type=Path, action="append", default=[], help="a run to take rollouts from"
    )
    parser.add_argument(
        "--longest", type=int, default=200, help="characters of an MMLU question and its options"
    )
    task = str(jobs.HERE / "prompts" / "exam.toml")
    parser.set_defaults(model=DEFAULT_MODEL, task=task, max_branch_tokens=1024)
    args = parser.parse_args()
    traces = solve(args)
    jobs.finish(args, jobs.model_of(args) | compare(traces))


if __name__ == "__main__":
    main()
