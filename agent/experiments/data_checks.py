"""Signs that a set of problems was misread, or does not suit its task."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from demur.answers.choices import extract_letter, listed_options
from demur.answers.numerals import COUNTS
from demur.datasets import Problem
from demur.datasets.assembly import ProblemSet
from demur.datasets.columns import listed
from demur.datasets.notation import comma_decimals
from demur.datasets.unused_options import unused_options
from demur.tasks import typed_references
from demur.tasks.output import Output
from demur.tasks.task import Task
from demur.tasks.variants import split_name

_MAX_COUNTED = 20  # comparing a stray reference with every choice is slow
_MAX_PHRASE_WORDS = 12
_MAX_LIST_WORDS = 60
_WORDS_AMONG_NUMBERS = 0.25  # a maths set may have a few answers such as "even"

_LETTER = re.compile(r"\(?[A-Ja-j]\)?")
_MATHS = re.compile(rf"[\d\\^=+π√∞]|\b(?:{'|'.join(COUNTS)})\b", re.IGNORECASE)
_SENTENCE = re.compile(r"[a-z]{2}[.!?](?:\s|\Z)|\b(?:the|is|are|was|were)\b.*\b(?:the|of|to|in|a|that)\b")
_CHINESE_SENTENCES = re.compile("[，。][^，。]{10,}[，。]")

_NAME_ANOTHER = "name another column with --answer-column"

Fits = Callable[[str, str], bool]
"""Whether a reference, with its question, is one that a task could produce."""


def data_warnings(
    problem_set: ProblemSet, problems: Sequence[Problem], tasks: Sequence[Task], *, by_grader: bool = False
) -> list[str]:
    """What to tell the user about `problems`, the part of the set that will be run."""
    if by_grader:  # the references are not used
        return list(_unseen_options(problem_set, problems, tasks))
    messages = [
        *_missing_references(problem_set, problems),
        *_unseen_options(problem_set, problems, tasks),
        *_doubtful_readings(problem_set, problems),
    ]
    graded = [problem for problem in problems if problem.references]
    originals: dict[str, Task] = {}
    for task in tasks:
        name, _ = split_name(task.name)
        originals.setdefault(name, task)  # its variants grade alike
    for task in originals.values():
        messages += _unreachable_references(graded, task, problem_set.answer_column)
    return list(dict.fromkeys(messages))


def _missing_references(problem_set: ProblemSet, problems: Sequence[Problem]) -> Iterator[str]:
    missing = [problem for problem in problems if not problem.is_labelled]
    if not missing or problem_set.may_hide_answers:  # `load_problems` warns of that
        return
    column, unread = problem_set.answer_column, problem_set.layout.unread
    if column is None:
        yield (
            "no answer column was found, so nothing can be graded. Add a column 'answer', or name one "
            "with --answer-column."
        )
        return
    others = f" The unread columns are {listed(unread)}." if unread else ""
    yield (
        f"{len(missing):,} of {len(problems):,} problems have no reference in {column!r} (id "
        f"{listed([missing[0].id])} is one), and will not be graded. Fill them in, or "
        f"{_NAME_ANOTHER}.{others}"
    )


def _unseen_options(
    problem_set: ProblemSet, problems: Sequence[Problem], tasks: Sequence[Task]
) -> Iterator[str]:
    sample = problems[:_MAX_COUNTED]
    if sum(bool(listed_options(problem.question)) for problem in sample) * 2 > len(sample):
        return
    unused = unused_options(problem_set)
    answers = [problem.answer for problem in sample if problem.answer is not None]
    are_letters = bool(answers) and all(map(_LETTER.fullmatch, answers))
    remedy = (
        "Put them in a column 'options' or in columns A, B, …, or name a column that has both the question "
        "and its options with --question-column."
    )
    if "target_scores" in unused:
        yield "the options in 'target_scores' are not shown. --answer-column target_scores shows them."
    elif unused:
        yield f"there seem to be options in {listed(unused)}, which the model will not see. {remedy}"
    elif are_letters and not all(task.choices for task in tasks):
        column = problem_set.answer_column
        yield f"the references in {column!r} are letters, but the questions list no options. {remedy}"


def _doubtful_readings(problem_set: ProblemSet, problems: Sequence[Problem]) -> Iterator[str]:
    column, others = problem_set.answer_column, problem_set.layout.other_answers
    are_lists = column and all(isinstance(row.cells.get(column), list) for row in problem_set.rows)
    if others and are_lists and all(problem.alternatives for problem in problems):
        yield (
            f"every item in {column!r} is taken as a right answer, and {listed(others)} is not read. If the "
            "items are options, rename their column 'options'. If not, confirm it with --answer-column."
        )
    answers = [problem.answer for problem in problem_set.problems if problem.answer is not None]
    decimals = comma_decimals(answers)
    if decimals:
        yield (
            f"references in {column!r} such as {decimals[0]!r} are read as lists of numbers. If the commas "
            f"are decimal marks, write points, or {_NAME_ANOTHER}."
        )


def _unreachable_references(problems: Sequence[Problem], task: Task, column: str | None) -> Iterator[str]:
    if callable(task.extract):
        return  # the user's own code may produce anything
    for fault, fits, tolerance in _requirements(task):
        misfits = (p for p in problems if not any(fits(text, p.question) for text in p.references))
        allowed = int(tolerance * len(problems))
        found = list(islice(misfits, allowed + _MAX_COUNTED))
        if len(found) > allowed:
            at_least = "at least " if len(found) == allowed + _MAX_COUNTED else ""
            yield (
                f"{at_least}{len(found):,} of {len(problems):,} references in {column!r} are {fault}, "
                f"such as {listed(found[0].references[:1])} (id {listed([found[0].id])}). A right reply "
                f"may be graded wrong. Give another --task, or {_NAME_ANOTHER}."
            )
            return


def _requirements(task: Task) -> Iterator[tuple[str, Fits, float]]:
    """For each: what is wrong with a reference that fails it, its test, and the share that may fail."""
    choices = task.choices
    if choices:

        def is_choice(reference: str, question: str) -> bool:
            return reference in choices or any(task.is_right(c, reference, question) for c in choices)

        yield f"not among the choices of the task {task.name!r}", is_choice, 0
    elif task.typed and task.equivalent is None:
        yield f"not values that fit the output of the task {task.name!r}", partial(_fits, task.typed), 0
    elif task.equivalent is None:
        if task.extract == "letter":
            yield f"not the letter or text of one option, as the task {task.name!r} needs", _is_option, 0
        yield "long prose, which no short final answer will equal", _is_short, 0
        if task.extract == "number":
            yield f"not numbers, as the task {task.name!r} needs", _is_maths, _WORDS_AMONG_NUMBERS


def _fits(output: Output, reference: str, question: str) -> bool:
    return typed_references.fits(reference, output)


def _is_option(reference: str, question: str) -> bool:
    options = listed_options(question)
    if not options:
        return bool(_LETTER.fullmatch(reference))
    return reference in options or extract_letter(reference, options) is not None


def _is_short(reference: str, question: str) -> bool:
    words = len(reference.split())
    is_prose = words > _MAX_PHRASE_WORDS and _SENTENCE.search(reference[:1000])
    if is_prose or words > _MAX_LIST_WORDS or _CHINESE_SENTENCES.search(reference[:1000]):
        return reference in listed_options(question).values()
    return True


def _is_maths(reference: str, question: str) -> bool:
    """A letter counts as its option does, since a reply may give the option's value."""
    if _MATHS.search(reference):
        return True
    return bool(_MATHS.search(listed_options(question).get(reference, "")))
