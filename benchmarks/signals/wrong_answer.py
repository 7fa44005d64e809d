"""Will the answer be wrong? AUROC on the model's own greedy traces.

    python benchmarks/signals/wrong_answer.py PROBLEMS --rows 400 --perturbed 100 --sampled 40 --out FOLDER

Costly signals run on the first rows only, and each table compares signals on the same rows. A trace with no
answer is counted and left out, since no signal is needed to know that it failed.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from figures import auroc, boosted, difference, estimate, held_out, logistic, mean, risky
from jobs import series

from demur import Step, Trajectory, load_problems
from demur.core.trajectory import written
from demur.scorers.evidence_drop import evidence_drop
from demur.scorers.profile import profile

SERIES = ("entropy", "committal", "epistemic")
PROBED = f"{os.path.relpath(jobs.HERE / 'probed.py')}:Probed"
Row = dict[str, float]


def summary(path: Sequence[Step]) -> Row:
    """One trace as numbers: each signal's mean and its worst, and the profiles."""
    row = {"length": sum(len(step.token_ids) for step in path)}
    for name in path[-1].token_signals:
        values = risky(name, series(path, name))
        row |= {name: values.mean(), f"{name}, worst": values.max()}
    for name, value in path[-1].signals.items():
        if name.startswith("profile-") or name == "evidence-drop":
            row[name] = value
        elif name in ("arithmetic", "loop"):
            row[name] = float(any(step.signals.get(name) for step in path))
        elif name in ("graph", "layer-geometry"):
            row[name] = risky(name, [step.signals[name] for step in path]).mean()
    on_numbers = [
        value
        for step in path
        for token, value in zip(step.tokens, step.token_signals["entropy"], strict=False)
        if set(token) & set("0123456789+-*/=")
    ]
    return row | {"entropy, worst on a digit or operator": max(on_numbers, default=0.0)}


def matrix(rows: Sequence[Row], names: Sequence[str]) -> np.ndarray:
    """Signals that span orders of magnitude enter as logarithms."""
    x = np.array([[row[name] for name in names] for row in rows])
    wide = np.array([any(k in n for k in ("adversarial", "epistemic", "random", "tokur")) for n in names])
    return np.where(wide, np.arcsinh(x / (np.median(np.abs(x), 0) + 1e-12)), x)


def groups_of(names: Sequence[str]) -> dict[str, list[str]]:
    trace = [n for n in names if n.startswith(tuple(f"profile-{s}" for s in SERIES))]
    answer = [n for n in names if n.startswith("profile-answer")]
    found = {"trace channel": trace, "answer channel": answer, "both channels": answer and trace + answer}
    return {
        f"{title} ({len(own)})": own for title, own in (found | {"everything": list(names)}).items() if own
    }


def table(rows: Sequence[Row], wrong: np.ndarray, *, without: Sequence[str] = ()) -> dict[str, Any]:
    """`without` are the costly signals: what they add to all the rest is given as a paired difference."""
    names = [name for name in rows[0] if all(name in row for row in rows)]
    risks = {name: [row[name] for row in rows] for name in names if not name.startswith("profile-")}
    for title, own in groups_of(names).items():
        for make in (logistic, boosted):
            risks[f"{title}, {make.__name__}"] = held_out(make, matrix(rows, own), wrong, range(len(rows)))
    figures = {name: estimate(auroc, risk, wrong) for name, risk in risks.items()}
    if without:
        rest = [name for name in names if not any(costly in name for costly in without)]
        base, full = (held_out(logistic, matrix(rows, own), wrong, range(len(rows))) for own in (rest, names))
        figures["cheap ones alone, logistic"] = estimate(auroc, base, wrong)
        figures["gain over those"] = difference(auroc, full, base, wrong)
    return {"rows": len(rows), "wrong": int(wrong.sum()), **figures}


def opening(path: Sequence[Step], count: int) -> Row:
    """The summary of a trace's first tokens. Length is left out: a share of it gives away the whole."""
    steps = []
    for step in path:
        if count > 0:
            signals = step.signals if count >= len(step.token_ids) else {"arithmetic": 0.0, "loop": 0.0}
            cut = {name: values[:count] for name, values in step.token_signals.items()}
            steps.append(replace(step, signals=signals, token_signals=cut))
        count -= len(step.token_ids)
    steps[-1].signals = steps[-1].signals | profile(steps).values | evidence_drop(steps).values
    return {name: value for name, value in summary(steps).items() if name != "length"}


def prefixes(paths: Sequence[Sequence[Step]], wrong: np.ndarray) -> dict[str, Any]:
    lengths = np.array([len(series(path, "entropy")) for path in paths])
    cuts = {f"{share:.0%}": np.ceil(lengths * share).astype(int) for share in (0.1, 0.25, 0.5, 0.75, 1)}
    cuts |= {f"{count} tokens": np.full(len(paths), count) for count in (24, 48)}
    figures: dict[str, Any] = {}
    for cut, counts in cuts.items():
        rows = [opening(path, count) for path, count in zip(paths, counts, strict=True)]
        for title, names in groups_of(sorted(rows[0])).items():
            risk = held_out(logistic, matrix(rows, names), wrong, range(len(rows)))
            figures.setdefault(title, {})[cut] = estimate(auroc, risk, wrong)
    return figures


def profiles(paths: Sequence[Sequence[Step]], wrong: np.ndarray) -> dict[str, Any]:
    """Each signal's mean in each tenth of a trace."""
    figures = {}
    for name in ("entropy", "committal", "tcb"):
        spread = [np.repeat(series(path, name), 10).reshape(10, -1).mean(1) for path in paths]
        for title, own in (("right", ~wrong), ("wrong", wrong)):
            figures[f"{name}, {title}"] = [mean(tenth) for tenth in np.array(spread)[own].T]
    return figures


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


def tcb_before_loops(traces: Sequence[Trajectory]) -> dict[str, Any]:
    """Mean log δ in the step before a loop is first seen, and in that step, less the earlier steps' mean."""
    gaps = []
    for t in traces:
        first = next((i for i, step in enumerate(t.steps) if step.signals.get("loop")), 0)
        if first > 1:
            values = [step.signals["tcb"] for step in t.steps]
            gaps.append(np.array(values[first - 1 : first + 1]) - np.mean(values[: first - 1]))
    before, during = np.reshape(gaps, (-1, 2)).T
    return {"loops": len(gaps), "step before": mean(before), "looping step": mean(during)}


def main() -> None:
    parser = jobs.parser(__doc__, rows=400)
    parser.add_argument("data", type=Path)
    jobs.add_own_traces(parser)
    parser.add_argument("--perturbed", type=int, default=0, help="rows with adversarial and answer-… too")
    parser.add_argument("--sampled", type=int, default=0, help="rows with four samples each")
    parser.add_argument("--rescored", type=int, default=0, help="rows with --signals as well")
    parser.add_argument("--signals", type=jobs.names, default=["answer-entropy", "answer-committal"])
    args = parser.parse_args()
    ids = [problem.id for problem in load_problems(args.data)[: args.rows]]

    def answered(traces: Sequence[Trajectory]) -> tuple[list[Trajectory], np.ndarray]:
        kept = [t for t in traces if t.best_guess is not None]
        return kept, np.array([not t.trial.correct for t in kept], bool)

    probed = jobs.run(args, args.data, PROBED, ids[: args.perturbed])  # first, or it would read them again
    everything = jobs.run(args, args.data, "greedy", ids)
    traces, wrong = answered(everything)
    paths, rows = [t.steps for t in traces], {t.trial.problem: summary(t.steps) for t in traces}
    figures = {**jobs.model_of(args), "set": args.data.name, "problems": len(ids), "answered": len(traces)}
    if traces:
        figures |= {"cheap": table(list(rows.values()), wrong), "prefix": prefixes(paths, wrong)}
        figures |= {"profiles": profiles(paths, wrong), "tcb before loops": tcb_before_loops(everything)}
    if traces and args.sampled:
        figures["within"] = within(
            jobs.run(args, args.data, "majority:n=4", ids[: args.sampled]), rows, wrong
        )
    some, errors = answered(probed)
    if some:
        costly = ["adversarial", "answer-"]
        figures["perturbed"] = table([summary(t.steps) for t in some], errors, without=costly)
    some, errors = answered(everything[: args.rescored])
    with closing(jobs.Scored(args, args.task)) as scored:
        extra = []
        for t in some:
            given = {"response": written(t.steps), "answer": t.best_guess}
            steps = scored.steps(t.trial.problem, t.question, ["entropy", *args.signals], **given)
            extra.append(summary(steps) | summary(t.steps))
    if some:
        figures["rescored"] = table(extra, errors, without=[name.partition(":")[0] for name in args.signals])
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
