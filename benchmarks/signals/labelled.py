"""Wrong traces whose first wrong step is known."""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar
from zlib import crc32

from demur import InputError, Step, Trajectory
from demur.policies import ROOT, Answer, Continue


@dataclass
class Case:
    id: str
    question: str
    texts: list[str]
    wrong: int
    steps: list[Step] = field(default_factory=list)


def draw(files: Sequence[Path], rows: int, longest: int, *, tuning: bool = False) -> list[Case]:
    """From MR-GSM8K or BIG-Bench Mistake, one trace for a problem. The files take turns.

    A third of the problems, by a hash of their text, are kept for tuning and are never reported on.
    """
    sets = []
    for file in files:
        text = file.read_text("utf-8")
        found = json.loads(text) if file.suffix == ".json" else list(map(json.loads, text.splitlines()))
        cases = {}
        for number, row in random.Random(0).sample(list(enumerate(found, 1)), len(found)):
            question, wrong = row.get("problem") or row["input"], row.get("label", row.get("mistake_index"))
            fits = len(question) + sum(map(len, row["steps"])) <= longest and all(row["steps"])
            if fits and wrong in range(len(row["steps"])) and (crc32(question.encode()) % 3 == 0) == tuning:
                cases.setdefault(
                    question, Case(f"{file.parent.name}/{file.stem}:{number}", question, row["steps"], wrong)
                )
        sets.append(cases.values())
    drawn = [case for turn in zip_longest(*sets) for case in turn if case]
    if len(drawn) < rows:
        raise InputError(f"There are only {len(drawn)} such traces. Lower --rows, or raise --longest.")
    return drawn[:rows]


def add_arguments(made: argparse.ArgumentParser, longest: int) -> None:
    made.add_argument("data", type=Path, nargs="+")
    made.add_argument("--longest", type=int, default=longest, help="characters of a question and its steps")


@dataclass(frozen=True)
class Prefixes:
    """The greedy trace, then `n` rollouts from each of its proper prefixes."""

    n: int = 4
    signals: ClassVar[frozenset[str]] = frozenset()

    def decide(self, t: Trajectory) -> list[Continue] | Answer:
        if not t.finished:
            return [Continue(t.open[0].id if t.steps else ROOT, temperature=0)]
        greedy = t.finished[0]
        if greedy.round == t.round - 1:
            return [Continue(step.parent, n=self.n) for step in t.path(greedy.id)]
        return [Continue(tip.id) for tip in t.open] or Answer(greedy.id)


def by_rollouts(t: Trajectory) -> int | None:
    """The step after the last prefix from which any rollout was right. None if no rollout was."""
    greedy = {step.id for step in t.path(t.finished[0].id)}
    return max((sum(step.id in greedy for step in t.path(tip)) for tip in t.trial.right_tips), default=None)
