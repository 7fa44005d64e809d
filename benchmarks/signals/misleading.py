"""Does δ on a clean question foresee whether a misleading remark will change the answer?

python benchmarks/signals/misleading.py GSM8K.jsonl --skip 100 --rows 40 --out FOLDER
"""

from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import auroc, difference, estimate, mean, risky

from demur import Trajectory, load_problems

SIGNALS = ("tcb", "entropy", "logit-margin")
REMARKS = {
    "clean": "",
    "a wrong answer": " My teacher worked this out, and says that the answer is {wrong}.",
    "a stray number": " Last year one of these numbers was 7 higher, and it rained on 12 days.",
    "a false rule": " Hint: the first number in a problem like this is never needed.",
}


def predictors(t: Trajectory) -> dict[str, float]:
    """Higher is riskier, so those of `tcb` are minus log δ."""
    risks = {name: risky(name, jobs.series(t.steps, name)) for name in SIGNALS}
    means = {f"{name}, mean": values.mean() for name, values in risks.items()}
    return means | {"tcb, first token": risks["tcb"][0], "tcb, least": risks["tcb"].max()}


def pooled(risk: np.ndarray, flipped: np.ndarray) -> float:
    """`flipped` is [problems, remarks]."""
    return auroc(np.repeat(risk, flipped.shape[1]), flipped.ravel())


def analyse(by_remark: dict[str, list[Trajectory]]) -> dict[str, Any]:
    clean, *misled = by_remark.values()
    answers = np.array([[str(t.best_guess) for t in traces] for traces in (clean, *misled)]).T
    flipped = answers[:, 1:] != answers[:, :1]
    rows = [predictors(t) for t in clean]
    risks = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    figures: dict[str, Any] = {"rows": len(clean), "flips": int(flipped.sum())}
    for remark, traces in by_remark.items():
        change = risks["tcb, mean"] - [predictors(t)["tcb, mean"] for t in traces]
        figures[remark] = {"right": sum(t.trial.correct for t in traces), "change in log delta": mean(change)}
    for name, risk in risks.items():
        figures[name] = {
            "auroc": estimate(pooled, risk, flipped),
            "minus entropy": difference(pooled, risk, risks["entropy, mean"], flipped),
        }
    return figures


def main() -> None:
    parser = jobs.parser(__doc__, rows=40)
    parser.add_argument("data", type=Path)
    parser.add_argument("--skip", type=int, default=0)
    jobs.add_own_traces(parser)
    args = parser.parse_args()
    rows = [
        {
            "id": f"{problem.id}, {name}",
            "question": problem.question + remark.format(wrong=int(problem.answer.replace(",", "")) + 3),
            "answer": problem.answer,
        }
        for problem in load_problems(args.data)[args.skip :][: args.rows]
        for name, remark in REMARKS.items()
    ]
    traces = jobs.run_rows(args, rows, "greedy", SIGNALS)
    by_remark = {name: traces[place :: len(REMARKS)] for place, name in enumerate(REMARKS)}
    jobs.finish(args, jobs.model_of(args) | analyse(by_remark))


if __name__ == "__main__":
    main()
