"""Does layer geometry beat the top probability? And does TCB behave as published, on the same passes?

python benchmarks/signals/layers.py MMLU_FOLDER --rows 500 --out FOLDER
"""

import json
from pathlib import Path

import jobs
import numpy as np
import regimes
from figures import aurc, auroc, boosted, estimate, held_out, logistic
from scipy.special import logit

from demur.calibration.probe import probe_layers
from demur.risk.features import LAYER_FEATURE
from prompts import draw

SIGNALS = ["layer-geometry", *regimes.SIGNALS, f"{jobs.HERE}/activations.py:Raw"]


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
    firsts = np.array([[step.token_signals[name][:1] for name in regimes.SIGNALS] for step in steps])
    with_msp, rows = np.column_stack([columns(names), logit(msp.clip(1e-7, 1 - 1e-7))]), range(len(wrong))
    probed = probe_layers(columns(names), msp, wrong, names)
    risks = {
        "msp": -msp,
        "layer probe": probed.scores,
        "raw activations": held_out(lambda: logistic(0.003), raw, wrong, rows),
        "layer features alone, ridge": held_out(lambda: logistic(0.01), columns(names), wrong, rows),
        "layer features and msp, ridge": held_out(lambda: logistic(0.01), with_msp, wrong, rows),
        "layer features and msp, boosted": held_out(boosted, with_msp, wrong, rows, repeats=1),
        "layer-geometry, unfitted": unfitted,
        "tcb": -firsts[:, 0, 0],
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
    jobs.finish(args, figures | {"tcb regimes": regimes.regimes(firsts)})


if __name__ == "__main__":
    main()
