"""Will the answer be wrong? AUROC on the model's own greedy traces.

    python benchmarks/signals/wrong_answer.py PROBLEMS --rows 400 --sampled 40 --out FOLDER

A trace with no answer is counted and left out, since no signal is needed to know that it failed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import auroc, boosted, estimate, held_out, logistic, mean, risky

from demur import Step, Trajectory, load_problems

Row = dict[str, float]


def summary(path: Sequence[Step]) -> Row:
    """One trace as numbers: each signal's mean and its worst, and the profiles."""
    row = {"length": sum(len(step.token_ids) for step in path)}
    for name in path[-1].token_signals:
        values = risky(name, jobs.series(path, name))
        row |= {name: values.mean(), f"{name}, worst": values.max()}
    for name, value in path[-1].signals.items():
        if name.startswith("profile-") or name == "evidence-drop":
            row[name] = value
        elif name in ("arithmetic", "loop"):
            row[name] = float(any(step.signals.get(name) for step in path))
    on_numbers = [
        value
        for step in path
        for token, value in zip(step.tokens, step.token_signals["entropy"], strict=False)
        if set(token) & set("0123456789+-*/=")
    ]
    return row | {"entropy, worst on a digit or operator": max(on_numbers, default=0.0)}


def matrix(rows: Sequence[Row], names: Sequence[str]) -> np.ndarray:
    return np.array([[row[name] for name in names] for row in rows])


def table(rows: Sequence[Row], wrong: np.ndarray) -> dict[str, Any]:
    names = [name for name in rows[0] if all(name in row for row in rows)]
    risks = {name: [row[name] for row in rows] for name in names if not name.startswith("profile-")}
    for make in (logistic, boosted):
        title = f"everything ({len(names)}), {make.__name__}"
        risks[title] = held_out(make, matrix(rows, names), wrong, range(len(rows)))
    figures = {name: estimate(auroc, risk, wrong) for name, risk in risks.items()}
    return {"rows": len(rows), "wrong": int(wrong.sum()), **figures}


def within(sampled: Sequence[Trajectory], greedy: dict[str, Row], wrong: np.ndarray) -> dict[str, Any]:
    """AUROC among one problem's samples, averaged over the problems that have right and wrong ones."""
    names = list(next(iter(greedy.values())))
    found: dict[str, list[float]] = {}
    for t in sampled:
        tips = [tip for tip in t.finished if tip.answer is not None]
        errors = np.array([tip.id not in t.trial.right_tips for tip in tips])
        others = np.array([name != t.trial.problem for name in greedy])
        if len(set(errors)) == 2 == len(set(wrong[others])):
            rows = [summary(t.path(tip.id)) for tip in tips]
            model = logistic().fit(matrix(list(greedy.values()), names)[others], wrong[others])
            risks = {name: [row[name] for row in rows] for name in names if not name.startswith("profile-")}
            risks["everything, logistic"] = model.decision_function(matrix(rows, names))
            for name, risk in risks.items():
                found.setdefault(name, []).append(auroc(np.array(risk), errors))
    return {"problems": len(found.get("length", ())), **{name: mean(own) for name, own in found.items()}}


def main() -> None:
    parser = jobs.parser(__doc__, rows=400)
    parser.add_argument("data", type=Path)
    jobs.add_own_traces(parser)
    parser.add_argument("--sampled", type=int, default=0, help="rows with four samples each")
    args = parser.parse_args()
    ids = [problem.id for problem in load_problems(args.data)[: args.rows]]
    traces = [t for t in jobs.run(args, args.data, "greedy", ids) if t.best_guess is not None]
    wrong = np.array([not t.trial.correct for t in traces], bool)
    rows = {t.trial.problem: summary(t.steps) for t in traces}
    figures = {**jobs.model_of(args), "set": args.data.name, "problems": len(ids), "answered": len(traces)}
    if traces:
        figures["cheap"] = table(list(rows.values()), wrong)
    if traces and args.sampled:
        sampled = jobs.run(args, args.data, "majority:n=4", ids[: args.sampled])
        figures["within"] = within(sampled, rows, wrong)
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
