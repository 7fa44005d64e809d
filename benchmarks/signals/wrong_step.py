"""Where is the first wrong step?

    python benchmarks/signals/wrong_step.py MR_GSM8K.json MISTAKE.jsonl --rows 100 --out FOLDER
    python benchmarks/signals/wrong_step.py PROBLEMS --own --rows 100 --out FOLDER

The first scores other models' traces, labelled by their sets' annotators, with exact perturbation. The second
takes the model's own wrong traces of any problem set, with signals as they are while decoding. Those are
labelled by rollouts from each prefix: the label is the model's, not a person's.
"""

import argparse
from collections import Counter
from contextlib import closing
from typing import Any

import jobs
import labelled
import numpy as np
import regimes
from labelled import Case
from locating import analyse, tcb_around_errors

from demur import load_problems


def others(args: argparse.Namespace) -> tuple[list[Case], dict[str, Any]]:
    cases = labelled.draw(args.data, args.rows, args.longest)
    with closing(jobs.Scored(args, jobs.BARE)) as scored:
        for case in cases:
            signals = [*jobs.CHEAP, "layer-geometry", *args.signals]
            case.steps = scored.steps(case.id, case.question, signals, steps=case.texts)
    sets = Counter(case.id.partition(":")[0] for case in cases)
    return cases, {**scored.model, "labels": "the sets' annotators", "sets": sets, "characters": args.longest}


def own(args: argparse.Namespace) -> tuple[list[Case], dict[str, Any]]:
    (data,) = args.data
    ids = [problem.id for problem in load_problems(data)[: args.rows]]
    traces = jobs.run(args, data, "record:n=0,forks=0", ids)
    wrong = {t.trial.problem: t for t in traces if t.trial.correct is False and t.best_guess is not None}
    policy = f"{jobs.HERE / 'labelled.py'}:Prefixes:n={args.rollouts}"
    cases = []
    for t in jobs.run(args, data, policy, list(wrong)):
        if (label := labelled.by_rollouts(t)) is not None:
            cases.append(Case(t.trial.problem, t.question, [], label, wrong[t.trial.problem].steps))
    about = {"labels": f"model-labelled, by {args.rollouts} rollouts from each prefix", "set": data.name}
    return cases, {**jobs.model_of(args), **about, "problems": len(ids), "wrong": len(wrong)}


def main() -> None:
    parser = jobs.parser(__doc__, rows=100)
    labelled.add_arguments(parser, longest=100_000)
    jobs.add_own_traces(parser)
    parser.add_argument("--own", action="store_true", help="DATA holds problems, for the model to solve")
    parser.add_argument("--rollouts", type=int, default=4)
    parser.add_argument(
        "--signals", type=jobs.names, default=["adversarial"], help="costly ones, without --own"
    )
    args = parser.parse_args()
    cases, about = own(args) if args.own else others(args)
    figures = {**analyse(cases), "tcb around errors": tcb_around_errors(cases)} if cases else {"rows": 0}
    if cases and not args.own:
        tables = [[jobs.series(case.steps, name) for name in regimes.SIGNALS] for case in cases]
        figures["tcb regimes"] = regimes.regimes(list(map(np.array, tables)))
    jobs.finish(args, about | figures)


if __name__ == "__main__":
    main()
