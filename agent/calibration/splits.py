"""Dividing problems into those to fit on and those to certify on. The labels have no say in it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from demur.errors import InputError
from demur.risk.fingerprint import short_hash

FEWEST_PROBLEMS = 20
FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Row:
    id: str
    number: int | None
    """In the data file, from 1."""
    question: str
    labelled: bool


def question_hash(question: str) -> str:
    return short_hash(question.casefold().split(), length=10)


def row_range(text: str | None, flag: str) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*[-–]\s*(\d{1,9})\s*", str(text))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"Cannot read {flag} {text!r}. Give the first and last row from 1, as in 1-400.")
    return range(int(match[1]), int(match[2]) + 1)


def divide(
    rows: Sequence[Row], fit: range | None, certify: range | None, *, certifying: bool, seen: Collection[str]
) -> tuple[list[str], list[str]]:
    """The ids to fit on and to certify on. `seen` hashes the questions that the step risk was fitted on."""
    _check_ranges(rows, fit, certify)
    if fit and (certify or not certifying):
        rows = [row for row in rows if row.number in fit or row.number in (certify or ())]
    rows = _usable(rows)
    if certify:
        second = [row for row in rows if row.number in certify]
    elif fit:
        second = [row for row in rows if row.number not in fit]
    else:  # by hash, since a file may be sorted by label or by difficulty
        fresh = [row for row in rows if question_hash(row.question) not in seen]
        size = len(rows) // 2 if certifying else 0
        second = sorted(fresh, key=lambda row: question_hash(row.question))[:size]
    used = [row for row in second if question_hash(row.question) in seen]
    if used:
        raise InputError(
            f"The step risk or the policy was fitted on {len(used)} of the rows to certify on "
            f"(id {used[0].id} is one). Give rows that nothing was fitted on."
        )
    if certifying and not second:
        raise InputError("No rows are left to certify on. Add labelled problems that nothing was fitted on.")
    held = {row.id for row in second}
    first = [row.id for row in rows if row.id not in held]
    if len(first) < FEWEST_PROBLEMS:
        raise InputError(
            f"Too few problems: {len(first)} distinct ones to fit on, and it takes at least "
            f"{FEWEST_PROBLEMS}{', with more to certify on' if certifying else ''}. Add rows; a few hundred "
            "serve well."
        )
    return first, [row.id for row in rows if row.id in held]


def without_examples(rows: Sequence[Row], ids: list[str], shown: Collection[str]) -> list[str]:
    """A row whose answer is in the prompt is no evidence, for fitting or for certifying."""
    hashes = set(map(question_hash, shown))
    examples = {row.id for row in rows if question_hash(row.question) in hashes}
    return [name for name in ids if name not in examples]


def check_classes(right: int, wrong: int, what: str) -> None:
    if min(right, wrong) < FEWEST_OF_A_CLASS:
        remedy = "harder problems" if wrong < right else "easier problems, and check the answers and --task"
        raise InputError(
            f"The fitting rows have {right} right and {wrong} wrong {what}, and it takes at least "
            f"{FEWEST_OF_A_CLASS} of each to tell them apart. Add more or {remedy}."
        )


def _check_ranges(rows: Sequence[Row], fit: range | None, certify: range | None) -> None:
    if fit and certify and max(fit.start, certify.start) < min(fit.stop, certify.stop):
        raise InputError("--fit-rows and --certify-rows overlap. Certify on rows that nothing is fitted on.")
    numbers = {row.number for row in rows}
    if (fit or certify) and None in numbers:
        raise InputError("This run does not record row numbers. Run its command again, which adds them.")
    for flag, given in (("--fit-rows", fit), ("--certify-rows", certify)):
        if given and not {given[0], given[-1]} <= numbers:
            known = sorted(filter(None, numbers))
            raise InputError(f"{flag} goes beyond the rows, which are {known[0]} to {known[-1]}. Narrow it.")


def _usable(rows: Sequence[Row]) -> list[Row]:
    """One row for each question, since a repeat is not a second piece of evidence."""
    labelled = [row for row in rows if row.labelled]
    if 0 < len(labelled) < len(rows):
        warnings.warn(f"{len(rows) - len(labelled)} rows have no answer, and are left out.", stacklevel=2)
    distinct: dict[str, Row] = {}
    repeats = []
    for row in labelled or rows:
        key = question_hash(row.question)
        if key in distinct:
            repeats.append(row)
        else:
            distinct[key] = row
    if repeats:
        warnings.warn(
            f"{len(repeats)} rows repeat an earlier question (id {repeats[0].id} is one), and are left out. "
            "For more evidence, add different questions.",
            stacklevel=2,
        )
    return list(distinct.values())
