"""Wrong traces whose first wrong step is known."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from demur import InputError, Step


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


def from_lines(file: Path) -> list[Case]:
    """Each line has a `row`, `question`, `steps`, the `label` of the first wrong one from 0, and its `kind`."""
    rows = map(json.loads, file.read_text("utf-8").splitlines())
    return [Case(str(row["row"]), row["question"], row["steps"], row["label"], row["kind"]) for row in rows]
