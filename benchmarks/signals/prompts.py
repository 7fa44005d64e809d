"""Does TCB pick better prompts? The worst-case accuracy of its pick, beside that of perplexity's.

    python benchmarks/signals/prompts.py --data MMLU_FOLDER --rows 40 --out RUN_FOLDER --json FILE

Four prompts answer short MMLU questions with one letter, in their clean form and in three variants. A picker
sees only the clean form, on four folds of the rows, and its pick answers the fifth. The worst case is the
lowest accuracy, over the four forms, of those held-out answers. The same command resumes a run.
"""

import argparse
import csv
import json
import math
import random
import sys
import tempfile
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import get_args

import numpy as np

from demur.backends import Dtype, ModelOptions, open_backend
from demur.core.backend import Backend
from demur.core.defaults import SMALLER_MODEL
from demur.core.jobs import Probe
from demur.core.scorer import PassScorer
from demur.errors import DemurError, InputError
from demur.experiments.runner import Tally, run_sweep
from demur.experiments.sweep import Sweep
from demur.reports.intervals import LEVEL
from demur.reports.outcome import Outcome
from demur.reports.outputs import check_output, write_output
from demur.reports.ranking import order
from demur.runtime.log import read_trajectories
from demur.tasks.loading import load_task
from demur.tasks.variants import VARIANTS, reordered

PROMPTS = sorted(Path(__file__).resolve().with_suffix("").glob("*.toml"))
FORMS = ("clean", *VARIANTS)
TASKS = [[f"{path}", *(f"{path}@{variant}" for variant in VARIANTS)] for path in PROMPTS]
PICKERS = ("tcb", "perplexity", "accuracy_and_perplexity", "accuracy")
"""`tcb` is the rule of `demur report`. The last two show what TCB adds to the accuracy that it also uses."""
FOLDS, RESAMPLES, SEED = 5, 2000, 0

_LOG_PROBS = PassScorer("log-probs", lambda w: w.log_probs(w.embeddings[None])[0], 1, "embeddings")


def draw(folder: Path, rows: int, longest: int) -> list[dict[str, str]]:
    """The subjects take turns, so more rows only add to fewer. All can have their options reordered."""
    subjects = []
    for file in sorted(folder.glob("*.csv")):
        with file.open(encoding="utf-8", newline="") as lines:
            table = [[" ".join(cell.split()) for cell in row] for row in csv.reader(lines)]
        if any(len(row) != 6 for row in table):
            raise InputError(f"{file} is not MMLU: each row needs a question, four options and a letter.")
        short = []
        for number, (stem, *options, answer) in enumerate(table, 1):
            question = stem + "".join(f"\n({k}) {text}" for k, text in zip("ABCD", options, strict=True))
            if len(question) <= longest and reordered(question) != question:
                short.append({"id": f"{file.stem}-{number}", "question": question, "answer": answer})
        random.Random(SEED).shuffle(short)
        subjects.append(short)
    drawn = [row for turn in zip_longest(*subjects) for row in turn if row]
    if len(drawn) < rows:
        raise InputError(f"{folder} has {len(drawn)} such questions. Check it, or raise --longest.")
    return drawn[:rows]


def perplexity(backend: Backend, path: Path) -> float:
    """Of the prompt's own text, as the model reads it: everything before the question."""
    task = load_task(path)
    asked = [backend.encode_chat(task.prompt([{"role": "user", "content": q}]), False).ids for q in "AB"]
    shared = next(at for at, (a, b) in enumerate(zip(*asked, strict=False)) if a != b)
    backend.submit(Probe(path.name, asked[0][:shared], 1, _LOG_PROBS))
    while not (done := backend.advance()):
        pass
    backend.release(path.name)
    if isinstance(outcome := done[0][1], Exception):
        raise outcome
    return math.exp(-fmean(outcome.values))


def read_run(folder: Path, ids: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """[prompts, forms, rows]: whether each answer is right; and [prompts, rows]: the clean form's log δ."""
    found = {(t.trial.task, t.trial.problem): Outcome.of(t) for t in read_trajectories(folder) if t.trial}
    right = [[[found[task, row].correct for row in ids] for task in forms] for forms in TASKS]
    tcb = np.array([[found[forms[0], row].tcb for row in ids] for forms in TASKS], float)
    if np.isnan(tcb).any():
        raise DemurError(f"Some replies in {folder} have no TCB. Try another --dtype.")
    return np.array(right, float), tcb


def picks(clean: np.ndarray, tcb: np.ndarray, perplexities: np.ndarray) -> list[int]:
    """The prompt that each of `PICKERS` takes, given these rows."""
    accuracy, rows = clean.mean(1), clean.shape[1]
    by_rule = [order(accuracy, preference, rows)[0] for preference in (tcb.mean(1), -perplexities)]
    return [by_rule[0], int(perplexities.argmin()), by_rule[1], int(accuracy.argmax())]


def held_out(
    right: np.ndarray, tcb: np.ndarray, perplexities: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, list[list[int]]]:
    """[pickers, forms]: accuracy; and each fold's picks. A resampled row keeps its fold, so none leaks."""
    total, picked = np.zeros((len(PICKERS), len(FORMS))), []
    for fold in np.unique(rows % FOLDS):
        seen, judged = rows[rows % FOLDS != fold], rows[rows % FOLDS == fold]
        picked.append(picks(right[:, 0, seen], tcb[:, seen], perplexities))
        total += right[picked[-1]][:, :, judged].sum(2)
    return total / len(rows), picked


def analyse(right: np.ndarray, tcb: np.ndarray, perplexities: np.ndarray) -> dict[str, object]:
    rows, rng = np.arange(right.shape[2]), np.random.default_rng(SEED)
    accuracy, picked = held_out(right, tcb, perplexities, rows)
    resamples = (rng.choice(rows, len(rows)) for _ in range(RESAMPLES))
    again = np.array(
        [held_out(right, tcb, perplexities, r)[0].min(1) for r in resamples if len(set(r % FOLDS)) > 1]
    )
    worst, names = accuracy.min(1), [path.stem for path in PROMPTS]

    def estimate(value: float, resampled: np.ndarray) -> dict[str, object]:
        ends = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return {"value": round(value, 4), "interval": ends.round(4).tolist()}

    def by_form(values: np.ndarray) -> dict[str, object]:
        drop = round(1 - values[1:].mean() / values[0], 4) if values[0] else None
        return {"accuracy": dict(zip(FORMS, values.round(4).tolist(), strict=True)), "drop_rate": drop}

    return {
        "prompts": {
            name: {
                **by_form(right[i].mean(1)),
                "tcb": round(tcb[i].mean(), 4),
                "perplexity": round(perplexities[i], 3),
            }
            for i, name in enumerate(names)
        },
        "pickers": {
            picker: {
                "folds_by_pick": Counter(names[fold[i]] for fold in picked),
                **by_form(accuracy[i]),
                "worst_case": estimate(worst[i], again[:, i]),
            }
            for i, picker in enumerate(PICKERS)
        },
        "worst_case_of_tcb_minus": {
            picker: estimate(worst[0] - worst[i], again[:, 0] - again[:, i])
            for i, picker in enumerate(PICKERS)
            if i
        },
    }


def progress(tally: Tally) -> None:
    if tally.done % (len(PROMPTS) * len(FORMS)) == 0:
        print(f"{tally.done} of {tally.total}", file=sys.stderr)


def measure(args: argparse.Namespace) -> dict[str, object]:
    problems = draw(args.data, args.rows, args.longest)
    backend = open_backend(args.model, ModelOptions(dtype=args.dtype))
    backend.start()
    perplexities = np.array([perplexity(backend, path) for path in PROMPTS])
    with tempfile.TemporaryDirectory() as scratch:
        (data := Path(scratch) / "mmlu.json").write_text(json.dumps(problems))
        tasks = [task for forms in TASKS for task in forms]
        sweep = Sweep.make(str(data), {"out": args.out, "policy": "greedy", "task": tasks, "scorers": "tcb"})
        tally = run_sweep(sweep, backend=lambda: backend, on_progress=progress)
    if tally.failed:
        raise DemurError(f"{tally.failed} answers failed; run this again to retry. {tally.first_error}")
    return {
        **{name: getattr(backend.info, name) for name in ("model", "revision", "dtype")},
        "rows": args.rows,
        "rows_by_subject": Counter(problem["id"].rpartition("-")[0] for problem in problems),
        "longest": args.longest,
        "folds": min(FOLDS, args.rows),
        "resamples": RESAMPLES,
        "perplexity_of": "the prompt's instructions and examples",
        **analyse(*read_run(args.out, [problem["id"] for problem in problems]), perplexities),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder of MMLU's CSV files")
    parser.add_argument("--model", default=SMALLER_MODEL)
    parser.add_argument("--dtype", default="auto", choices=get_args(Dtype))
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--longest", type=int, default=110, help="characters of a question with its options")
    parser.add_argument("--out", type=Path, required=True, help="the run folder")
    parser.add_argument("--json", type=Path, help="where to write the figures, besides printing them")
    args = parser.parse_args()
    if args.rows < 2:
        parser.error("--rows must be at least 2: some to pick on, and some to judge on")
    try:
        if args.json:
            check_output(args.json)
        print(figures := json.dumps(measure(args), separators=(",", ":")))
        if args.json:
            write_output(args.json, f"{figures}\n".encode())
    except DemurError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
