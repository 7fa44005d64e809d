"""Where is the first wrong step of the model's own trace?

    python benchmarks/signals/wrong_step.py --rows 250 --out FOLDER
    python benchmarks/signals/wrong_step.py --labelled RUN_FOLDER LABELS.csv --out FOLDER

The first has the model solve the problems of chains.py, where a program labels the step. The second takes
a run of `greedy` by this model under --task, and the labels of its wrong traces.
"""

import argparse
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import chains
import jobs
import labelled
from labelled import Case
from locating import analyse, tcb_around_errors

FREE = ["entropy", "committal", "nll", "tcb", "evidence-drop", "arithmetic"]


def from_chains(args: argparse.Namespace) -> tuple[list[Case], dict[str, Any]]:
    problems = [chains.chain(seed) for seed in range(args.first, args.first + args.rows)]
    rows = [{"id": each.id, "question": each.question, "answer": each.answer} for each in problems]
    traces = jobs.run_rows(args, rows, "greedy", ["entropy"])
    cases = []
    for problem, t in zip(problems, traces, strict=True):
        texts = labelled.texts_of(t)
        error = problem.first_error(texts)
        if error and t.best_guess is not None:
            cases.append(Case(problem.id, problem.question, texts, *error))
    return cases, {"problems": len(problems), "wrong answers": sum(not t.trial.correct for t in traces)}


def add_windowed(scored: jobs.Scored, case: Case, name: str) -> None:
    """Under a name of its own, so that it stands beside the exact form."""
    windowed = scored.steps(case.id, case.question, [name], steps=case.texts, windowed=True)
    for step, other in zip(case.steps, windowed, strict=True):
        step.signals[f"{name}, windowed"] = other.signals[name]
        step.token_signals[f"{name}, windowed"] = other.token_signals[name]


def main() -> None:
    parser = jobs.parser(__doc__, rows=250)
    jobs.add_own_traces(parser)
    parser.add_argument("--labelled", type=Path, nargs=2)
    parser.add_argument(
        "--first", type=int, default=100, help="the first chain's seed; lower ones were tried"
    )
    parser.add_argument("--noisy", type=int, default=0, help="traces that get random-perturbation too")
    args = parser.parse_args()
    if args.labelled:
        cases, about = labelled.from_run(*args.labelled)[: args.rows], {}
    else:
        args.task = chains.TASK
        cases, about = from_chains(args)
    with closing(jobs.Scored(args, args.task)) as scored:
        for place, case in enumerate(cases):
            case.steps = scored.steps(case.id, case.question, [*FREE, "adversarial"], steps=case.texts)
            add_windowed(scored, case, "adversarial")
            if place < args.noisy:
                add_windowed(scored, case, "random-perturbation")
    figures = {**scored.model, **about, "wrong steps": Counter(sorted(case.wrong for case in cases))}
    figures |= {"all": analyse(cases), "tcb around errors": tcb_around_errors(cases)}
    for kind in sorted({case.kind for case in cases}):
        figures[kind] = analyse([case for case in cases if case.kind == kind])
    if args.noisy:
        figures["noisy"] = analyse(cases[: args.noisy])
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
