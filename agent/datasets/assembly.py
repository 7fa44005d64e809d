"""Rows to problems, whatever format they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from demur.datasets.answerability import is_answerable
from demur.datasets.choices import Choice, answer_letters, joint_letters
from demur.datasets.columns import Named, key, lists_accepted_answers
from demur.datasets.layout import Layout, find_layout
from demur.datasets.nesting import flatten
from demur.datasets.notation import with_decimal_points, without_units
from demur.datasets.options import (
    Options,
    check_commas,
    lettered,
    read_distractors,
    read_options,
    read_scored_options,
    shuffled,
)
from demur.datasets.problem import Problem
from demur.datasets.questions import whole_question
from demur.datasets.references import bare_letter, read_references, restore_lists
from demur.datasets.rows import DataError, Row
from demur.datasets.values import plain_row, read_any_text, read_values


@dataclass(frozen=True)
class ProblemSet:
    """Problems, with the rows and the columns that they were read from."""

    problems: list[Problem]
    rows: Sequence[Row]
    layout: Layout

    @property
    def answer_column(self) -> str | None:
        return self.layout.scores or self.layout.answer

    @property
    def may_hide_answers(self) -> bool:
        """No answer column was found, but there are columns that could be it."""
        return self.answer_column is None and bool(self.layout.unread)


@dataclass
class _Draft:
    """A row whose references may still depend on how the rest of the set is written."""

    row: Row
    options: Options
    references: list[str]
    is_settled: bool = False


def assemble(rows: Sequence[Row], named: Named) -> ProblemSet:
    originals = [plain_row(row) for row in rows]
    for row in rows:
        flatten(row)
    layout = _layout(rows, named)
    ids = _ids(rows, layout.id)
    check_commas(rows, layout.options)
    answer_columns = _answer_columns(rows, layout)
    if not named.typed:
        for column in answer_columns:
            restore_lists(rows, column)
    drafts = [_draft(row, layout, answer_columns, named.typed) for row in rows]
    questions = [whole_question(draft.row, layout, draft.options) for draft in drafts]
    unsettled = [draft for draft in drafts if not draft.is_settled]
    _settle_letters([draft for draft in unsettled if draft.options], layout)
    _settle_numbers([draft for draft in unsettled if not draft.options])
    problems = list(map(_problem, ids, questions, drafts, originals))
    return ProblemSet(problems, rows, layout)


def _layout(rows: Sequence[Row], named: Named) -> Layout:
    columns = _unify_names(rows)
    empty = [column for column in columns if all(row.is_empty(column) for row in rows)]
    layout = find_layout(columns, named, empty)
    scores, answer = layout.scores, layout.answer
    if scores and answer and all(_states_scored_answer(row, answer, scores) for row in rows):
        return replace(layout, scores=None, unread=(*layout.unread, scores))
    return layout


def _unify_names(rows: Sequence[Row]) -> list[str]:
    """The set's columns. Where rows spell a name differently, all are given its first spelling."""
    columns: dict[str, None] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        for name in list(row.cells):
            first = spellings.setdefault(key(name), name)
            if name not in columns and first not in row.cells:
                row.cells[first] = row.cells.pop(name)
            else:
                columns[name] = None
    return list(columns)


def _states_scored_answer(row: Row, answer: str, scores: str) -> bool:
    """Whether the answer cell gives the top-scored option and no more, so the question can stay open."""
    if isinstance(row.cells.get(answer), list | dict):
        return False
    _, right = read_scored_options(row, scores)
    return right == [row.text(answer)]


def _ids(rows: Sequence[Row], column: str | None) -> list[str]:
    if column is None:
        return [str(number) for number in range(1, len(rows) + 1)]
    remedy = "Give each row an id of its own, or name another column with --id-column."
    places: dict[str, str] = {}
    for row in rows:
        name = row.text(column)
        if not name:
            raise DataError(f"no id in {column!r}. {remedy}", row.place)
        if name in places:
            raise DataError(f"the id {name!r} is already used at {places[name]}. {remedy}", row.place)
        places[name] = row.place
    return list(places)


def _answer_columns(rows: Sequence[Row], layout: Layout) -> list[str]:
    """The columns of references. One that is filled only where the main one is empty stands in for it."""
    if layout.answer is None:
        return []
    for row in rows:
        _check_no_stray_answer(row, layout)
    answered = [row for row in rows if not row.is_empty(layout.answer)]
    stand_ins = [column for column in layout.other_answers if all(row.is_empty(column) for row in answered)]
    return [layout.answer, *layout.accepted, *stand_ins[:1]]


def _check_no_stray_answer(row: Row, layout: Layout) -> None:
    """A row that keeps its answer under another usual name must not pass for one without an answer."""
    if layout.answer in row.cells or layout.scores in row.cells:
        return
    for column in layout.other_answers:
        if not row.is_empty(column):
            raise DataError(
                f"this row has {column!r} where others have {layout.answer!r}. Use one name throughout, "
                "or choose one with --answer-column.",
                row.place,
            )


def _draft(row: Row, layout: Layout, answer_columns: list[str], typed: bool) -> _Draft:
    if layout.scores and not row.is_empty(layout.scores):
        return _keyed(row, *read_scored_options(row, layout.scores))
    values = [text for column in answer_columns for text in read_values(row, column)] if typed else []
    if values:
        return _Draft(row, read_options(row, layout.options), values, is_settled=True)
    read = read_any_text if typed else read_references
    references = [text for column in answer_columns for text in read(row, column)]
    distractors = read_distractors(row, layout.distractors) if layout.distractors else []
    if references and distractors:
        texts = shuffled([references[0], *distractors], row.text(layout.question))
        return _keyed(row, texts, references)
    options = read_options(row, layout.options)
    joint = joint_letters(" ".join(references), options)
    are_alternatives = any(map(lists_accepted_answers, answer_columns))
    if joint and not are_alternatives and set(references).isdisjoint(options.values()):
        return _Draft(row, options, [joint], is_settled=True)
    return _Draft(row, options, references)


def _keyed(row: Row, texts: list[str], right: list[str]) -> _Draft:
    """A multiple-choice row whose right options are known by their text."""
    options = lettered(texts, row)
    letters = [letter for letter, text in options.items() if text in right]
    return _Draft(row, options, letters, is_settled=True)


def _settle_letters(drafts: list[_Draft], layout: Layout) -> None:
    choices = [Choice(draft.row.place, draft.options, text) for draft in drafts for text in draft.references]
    is_hellaswag = any(key(column).startswith("ending") for column in layout.options)
    letters = iter(answer_letters(choices, counts_from_zero=is_hellaswag))
    for draft in drafts:
        draft.references = [next(letters) for _ in draft.references]


def _settle_numbers(drafts: list[_Draft]) -> None:
    """Put each number as a model would write it. The file's own spelling stays right where it can."""
    values = [without_units(text) for draft in drafts for text in draft.references]
    expected = any(draft.row.expects_decimal_commas for draft in drafts)
    respelt = with_decimal_points(values, expected=expected)
    for draft in drafts:
        references = []
        for text in draft.references:
            value = without_units(text)
            references += respelt.get(value, [value, text])
        draft.references = references


def _problem(name: str, question: str, draft: _Draft, row: dict[str, Any]) -> Problem:
    references = [bare_letter(text, question) for text in draft.references]
    if not references:
        return Problem(name, question, None, row=row, answerable=is_answerable(draft.row))
    answer, *alternatives = dict.fromkeys(references)
    return Problem(name, question, answer, tuple(alternatives), row)
