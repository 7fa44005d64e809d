"""Wrong traces whose first wrong step is known."""

import csv
import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from demur import InputError, Step, Trajectory, load_trajectories


@dataclass
class Case:
    id: str
    question: str
    texts: list[str]
    wrong: int
    kind: str = ""
    steps: list[Step] = field(default_factory=list)


def from_mr_gsm8k(file: Path, rows: int, longest: int) -> list[Case]:
    """One trace for a problem, from the third of them, by a hash of their text, that is kept for tuning."""
    found = json.loads(file.read_text("utf-8"))
    cases: dict[str, Case] = {}
    for number, row in random.Random(0).sample(list(enumerate(found, 1)), len(found)):
        question, steps, wrong = row["problem"], row["steps"], row["label"]
        fits = len(question) + sum(map(len, steps)) <= longest and all(steps)
        if fits and wrong in range(len(steps)) and crc32(question.encode()) % 3 == 0:
            cases.setdefault(question, Case(f"{file.stem}:{number}", question, steps, wrong))
    if len(cases) < rows:
        raise InputError(f"There are only {len(cases)} such traces. Lower --rows, or raise --longest.")
    return list(cases.values())[:rows]


def from_run(folder: Path, labels: Path) -> list[Case]:
    """The labels are a CSV file of a problem, its first wrong step counted from 0, and the kind of error."""
    traces = {t.trial.problem: t for t in load_trajectories(folder)}
    _, *rows = csv.reader(labels.read_text("utf-8").splitlines())
    return [
        Case(problem, traces[problem].question, texts_of(traces[problem]), int(wrong), kind)
        for problem, wrong, kind in rows
    ]


def texts_of(t: Trajectory) -> list[str]:
    return [step.text for step in t.steps if step.text]
