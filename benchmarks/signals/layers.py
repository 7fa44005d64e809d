"""Does layer geometry tell a wrong label better than the label's own probability does?

    python benchmarks/signals/layers.py MMLU_FOLDER --rows 400 --out FOLDER
    python benchmarks/signals/layers.py --recorded CALIBRATION.json.runs --out FOLDER

The second needs no model. It reads the runs of a `demur calibrate --labels` that was given
`--signals layer-geometry,benchmarks/signals/activations.py:Raw`.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import aurc, auroc, difference, estimate, logistic
from sklearn.model_selection import GridSearchCV

from demur import Trajectory, load_trajectories
from demur.calibration.probe import design, recalibrated
from demur.calibration.regression import Labels, predict
from demur.core.defaults import DEFAULT_MODEL
from demur.risk.features import LAYER_FEATURE
from prompts import draw

SIGNALS = ["layer-geometry", f"{jobs.HERE}/activations.py:Raw"]
PENALTIES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
RAW_STRENGTHS = (3e-4, 1e-3, 3e-3, 1e-2)
SIZES = (50, 100, 200)
"""Rows to fit on, besides all of the other folds'."""

Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows to fit on and those held out, to the risks of those."""


def solve(args: argparse.Namespace) -> list[Trajectory]:
    problems = draw(args.data, args.rows, args.longest)
    return jobs.run_rows(args, problems, "self-correct", SIGNALS)


def recorded(home: Path) -> list[Trajectory]:
    folders = sorted(manifest.parent for manifest in home.glob("*/run.json"))
    found = {t.trial.problem: t for folder in folders for t in load_trajectories(folder) if t.error is None}
    return [found[name] for name in sorted(found)]


def cross_validated(fit: Fit, labels: Labels, size: int | None) -> np.ndarray:
    risks = np.zeros(len(labels.errors))
    for fold, held in enumerate(labels.folds()):
        seen = np.random.default_rng(fold).permutation(np.flatnonzero(~held))
        risks[held] = fit(seen[:size], held)
    return risks


def columns(traces: Sequence[Trajectory], names: Sequence[str]) -> np.ndarray:
    return np.array([[t.steps[0].signals[name] for name in names] for t in traces])


def compare(traces: Sequence[Trajectory]) -> dict[str, Any]:
    wrong = np.array([not t.trial.correct for t in traces])
    labels = Labels.of(wrong, range(len(wrong)))
    top = np.array([max(t.probabilities.values()) for t in traces])
    signals = traces[0].steps[0].signals
    names = list(filter(LAYER_FEATURE.fullmatch, signals))
    _, z, scale = design(columns(traces, names), top, names)
    raw = columns(traces, [name for name in signals if name.startswith("raw-")])

    def probe(seen: np.ndarray, held: np.ndarray, **grid: Any) -> np.ndarray:
        return predict(recalibrated(z[seen], labels[seen], scale, **grid), z[held])

    def on_raw(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        grid = {"logisticregression__C": RAW_STRENGTHS}
        search = GridSearchCV(logistic(), grid, scoring="neg_log_loss", cv=3)
        return search.fit(raw[seen], wrong[seen]).decision_function(raw[held])

    def measured(risk: np.ndarray) -> dict[str, Any]:
        return {
            "aurc": estimate(aurc, risk, wrong),
            "auroc": estimate(auroc, risk, wrong),
            "minus top probability": difference(aurc, risk, -top, wrong),
        }

    first_token, unfitted = columns(traces, ["layer-msp", "layer-geometry"]).T
    figures = {
        "model": traces[0].model,
        "rows": len(wrong),
        "wrong": int(wrong.sum()),
        "columns": z.shape[1],
        "top probability": measured(-top),
        "first token's probability": measured(-first_token),
        "unfitted": measured(unfitted),
        "probe, with calibrate's penalties": measured(cross_validated(probe, labels, None)),
    }
    for size in (*SIZES, None):
        on_layers = cross_validated(partial(probe, penalties=PENALTIES), labels, size)
        on_state = cross_validated(on_raw, labels, size)
        against_raw = {"minus raw": difference(aurc, on_layers, on_state, wrong)}
        figures[f"probe, {size or 'all'}"] = measured(on_layers) | against_raw
        figures[f"raw, {size or 'all'}"] = measured(on_state)
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=400)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recorded", action="store_true")
    parser.add_argument("--longest", type=int, default=200, help="characters of a question with its options")
    task = str(jobs.HERE / "prompts" / "exam.toml")
    parser.set_defaults(model=DEFAULT_MODEL, task=task, max_branch_tokens=8, replay=[])
    args = parser.parse_args()
    jobs.finish(args, compare(recorded(args.data) if args.recorded else solve(args)))


if __name__ == "__main__":
    main()
