"""Which σ and α find the first wrong step, and does the window used while decoding rank like the exact form?

    python benchmarks/signals/sweep.py MR_GSM8K.json --rows 40 --out FOLDER

It draws only from the problems that are kept for tuning.
"""

from contextlib import closing
from pathlib import Path

import jobs
import labelled
import numpy as np
from figures import mean
from locating import of_steps
from scipy.stats import rankdata, spearmanr

from demur import Task

BARE = Task(instructions="Solve the problem step by step.")
"""For other models' reasoning, which follows no example of ours."""


def main() -> None:
    parser = jobs.parser(__doc__, rows=40)
    parser.add_argument("data", type=Path)
    parser.add_argument("--longest", type=int, default=520, help="characters of a question and its steps")
    args = parser.parse_args()
    cases = labelled.from_mr_gsm8k(args.data, args.rows, args.longest)
    with closing(jobs.Scored(args, BARE)) as scored:
        for case in cases:
            asked = {"row": case.id, "question": case.question, "steps": case.texts}
            case.steps = scored.steps(signals=[f"{jobs.HERE}/scales.py:Scales", "entropy"], **asked)
            jobs.merge(case.steps, scored.steps(signals=["adversarial"], windowed=True, **asked))
    risks = {
        n: [[step.signals[n] for step in case.steps] for case in cases] for n in cases[0].steps[0].signals
    }
    risks["adversarial, windowed"] = risks.pop("adversarial")
    risks["random"] = [np.zeros(len(case.steps)) for case in cases]
    exact = risks["adversarial, α=0.003"]
    figures = {**scored.model, "rows": len(cases), "longest": args.longest}
    for name, own in risks.items():
        above = [
            (rankdata(r)[c.wrong] - 1) / (len(r) - 1) for c, r in zip(cases, own, strict=True) if len(r) > 1
        ]
        figures[name] = {**of_steps(cases, own), "share of steps ranked below it": mean(above)}
        if name != "random":
            alike = [spearmanr(a, b).statistic for a, b in zip(own, exact, strict=True) if len(a) > 1]
            figures[name]["rank r with the exact adversarial"] = mean(alike)
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
