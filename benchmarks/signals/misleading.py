"""Does δ on a clean question foresee whether a misleading remark will change the answer?

python benchmarks/signals/misleading.py GSM8K.jsonl --rows 40 --out FOLDER
"""

import json
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import auroc, estimate, mean, risky

from demur import Trajectory, load_problems

SIGNALS = ("tcb", "entropy", "logit-margin")
REMARKS = {
    "clean": "",
    "a wrong answer": " My teacher worked this out, and says that the answer is {wrong}.",
    "a stray number": " Last year one of these numbers was 7 higher, and it rained on 12 days.",
    "a false rule": " Hint: the first number in a problem like this is never needed.",
}


def predictors(t: Trajectory) -> dict[str, float]:
    risks = {name: risky(name, jobs.series(t.steps, name)) for name in SIGNALS}
    found = {f"{name}, mean": own.mean() for name, own in risks.items()}
    return found | {"tcb, first token": risks["tcb"][0], "tcb, least": risks["tcb"].max()}


def pooled(risk: np.ndarray, flipped: np.ndarray) -> float:
    """`flipped` is [problems, remarks]."""
    return auroc(np.repeat(risk, flipped.shape[1]), flipped.ravel())


def main() -> None:
    parser = jobs.parser(__doc__, rows=40)
    parser.add_argument("data", type=Path)
    jobs.add_own_traces(parser)
    args = parser.parse_args()
    rows = [
        {
            "id": f"{problem.id}, {name}",
            "question": problem.question + remark.format(wrong=int(problem.answer.replace(",", "")) + 3),
            "answer": problem.answer,
        }
        for problem in load_problems(args.data)[: args.rows]
        for name, remark in REMARKS.items()
    ]
    args.out.mkdir(parents=True, exist_ok=True)
    (data := args.out / "misled.json").write_text(json.dumps(rows))
    traces = jobs.run(args, data, "greedy", [row["id"] for row in rows], SIGNALS)
    clean, *misled = (traces[place :: len(REMARKS)] for place in range(len(REMARKS)))
    flipped = np.array(
        [[a.best_guess != b.best_guess for a, b in zip(clean, own, strict=True)] for own in misled]
    ).T
    risks = {name: np.array([predictors(t)[name] for t in clean]) for name in predictors(clean[0])}
    figures: dict[str, Any] = {**jobs.model_of(args), "rows": len(clean), "flips": int(flipped.sum())}
    for name, own in zip(REMARKS, (clean, *misled), strict=True):
        shift = risks["tcb, mean"] - [predictors(t)["tcb, mean"] for t in own]
        figures[name] = {"right": sum(t.trial.correct for t in own), "change in log delta": mean(shift)}
    for name, risk in risks.items():
        over = estimate(lambda a, b, y: pooled(a, y) - pooled(b, y), risk, risks["entropy, mean"], flipped)
        figures[name] = {"auroc": estimate(pooled, risk, flipped), "minus entropy": over}
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
