"""Weighing a task's labels before any is written."""

from __future__ import annotations

import math
from collections.abc import Generator
from functools import lru_cache
from typing import Any

from demur.core.backend import Encoder
from demur.core.jobs import Job, Study
from demur.core.scorer import Studied, Trace, TraceScorer
from demur.core.trajectory import Ids, Step, Trajectory
from demur.risk.fingerprint import short_hash
from demur.tasks.task import Task

_SIGNAL = "label-probabilities"


def spellings(label: str) -> list[str]:
    """A model may begin its reply with a capital."""
    return list(dict.fromkeys([label, label[0].upper() + label[1:]]))


def weigh_labels(t: Trajectory, task: Task, backend: Encoder) -> Generator[list[Job], list[Any], list[Ids]]:
    """Give the trajectory its probabilities. Returns each label's tokens, the likeliest first."""
    written = {label: list(dict.fromkeys(map(backend.encode, spellings(label)))) for label in task.labels}
    replies = tuple(ids for each in written.values() for ids in each)
    if len(t.prompt_ids) + max(map(len, replies)) >= backend.info.longest:
        return []
    trace = Trace(t.question, tuple(t.prompt_ids), (Step(0, token_ids=list(replies[0][:1])),), labelled=True)
    (found,) = yield [Study(t.id, trace, _scorer(replies))]
    t.usage.scoring_tokens += found.cost
    if backend.info.backend != "local":  # its scoring model has read the prompt as well
        t.usage.reprefilled_tokens += found.reprefilled
    chances = dict(zip(replies, found.steps[_SIGNAL], strict=True))
    weights = {label: sum(chances[ids] for ids in each) for label, each in written.items()}
    total = sum(weights.values())
    if not math.isfinite(total):
        return []
    ranked = sorted(weights, key=lambda label: -weights[label])
    answers = _as_answers(ranked, task, t.question)
    t.probabilities = {answer: weights[label] / total for label, answer in zip(ranked, answers, strict=True)}
    return [max(written[label], key=chances.__getitem__) for label in ranked]


def _as_answers(labels: list[str], task: Task, question: str) -> list[str]:
    """A variant of a task may show the options under other letters."""
    if callable(task.extract) or type(task) is Task:
        return labels
    answers = [str(task.answer_in(label, question)) for label in labels]
    return answers if set(answers) == set(labels) else labels


@lru_cache(maxsize=64)
def _scorer(replies: tuple[Ids, ...]) -> TraceScorer:
    """A replay knows it by its name, so that says what it weighs."""

    def compute(trace: Trace, reader: Any) -> Studied:
        from demur.backends.local.label_tree import LabelTree  # it imports torch

        return Studied(steps={_SIGNAL: LabelTree(replies).probabilities(trace, reader)})

    return TraceScorer(f"{_SIGNAL}:{short_hash(replies)}", compute)
