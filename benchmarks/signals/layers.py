"""Does layer geometry beat the top probability? And does TCB behave as published, on the same passes?

python benchmarks/signals/layers.py MMLU_FOLDER --rows 500 --out FOLDER
"""

import json
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import aurc, auroc, estimate, held_out, logistic
from scipy.stats import rankdata

from demur.calibration.probe import probe_layers
from demur.confidence.features import LAYER_FEATURE
from prompts import draw

SIGNALS = ["layer-geometry", "tcb", "effective-vocabulary", "logit-margin", f"{jobs.HERE}/activations.py:Raw"]
FLAT, PEAKED = 2.0, 1.5
"""Effective vocabulary above the first is flat, and below the second peaked. Fixed before any run."""


def regimes(tcb: np.ndarray, vocabulary: np.ndarray, margin: np.ndarray) -> dict[str, Any]:
    def pearson(a: np.ndarray, b: np.ndarray) -> float:
        return np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else np.nan

    figures = {}
    for title, own in (("flat", vocabulary > FLAT), ("peaked", vocabulary < PEAKED)):
        figures[title] = {"rows": int(own.sum())}
        for name, other in (("effective vocabulary", vocabulary[own]), ("margin", margin[own])):
            figures[title][f"r of δ with {name}"] = estimate(pearson, np.exp(tcb[own]), other)
            figures[title][f"rank r with {name}"] = estimate(pearson, rankdata(tcb[own]), rankdata(other))
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=500)
    parser.add_argument("data", type=Path, help="a folder of MMLU's CSV files")
    parser.add_argument("--longest", type=int, default=160, help="characters of a question with its options")
    parser.set_defaults(task=str(jobs.HERE / "prompts" / "exam.toml"), max_branch_tokens=8, replay=[])
    args = parser.parse_args()
    problems = draw(args.data, args.rows, args.longest)
    args.out.mkdir(parents=True, exist_ok=True)
    (data := args.out / "mmlu.json").write_text(json.dumps(problems))
    traces = jobs.run(args, data, "greedy", [problem["id"] for problem in problems], SIGNALS)
    steps, wrong = [t.steps[0] for t in traces], np.array([not t.trial.correct for t in traces])

    def columns(names: list[str]) -> np.ndarray:
        return np.array([[step.signals[name] for name in names] for step in steps])

    names = [name for name in steps[0].signals if LAYER_FEATURE.fullmatch(name)]
    raw = columns([name for name in steps[0].signals if name.startswith("raw-")])
    msp, unfitted = columns(["layer-msp", "layer-geometry"]).T
    tcb, vocabulary, margin = (np.array([s.token_signals[name][0] for s in steps]) for name in SIGNALS[1:4])
    probed = probe_layers(columns(names), msp, wrong, names)
    risks = {
        "msp": -msp,
        "layer probe": probed.scores,
        "raw activations": held_out(lambda: logistic(0.003), raw, wrong, range(len(wrong))),
        "layer-geometry, unfitted": unfitted,
        "tcb": -tcb,
    }
    figures = {**jobs.model_of(args), "rows": len(wrong), "wrong": int(wrong.sum()), "longest": args.longest}
    for name, risk in risks.items():
        gap = estimate(lambda a, b, y: aurc(a, y) - aurc(b, y), risk, -msp, wrong)
        figures[name] = {
            "aurc": estimate(aurc, risk, wrong),
            "minus msp": gap,
            "auroc": estimate(auroc, risk, wrong),
        }
    figures["coefficients"] = {
        g: {d: round(w, 3) for d, w in own.items()} for g, own in probed.coefficients.items()
    }
    jobs.finish(args, figures | {"tcb regimes": regimes(tcb, vocabulary, margin)})


if __name__ == "__main__":
    main()
