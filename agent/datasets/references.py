"""The short answers in a cell, which may hold several, or a whole worked solution."""

from __future__ import annotations

import re
from collections.abc import Sequence

from demur.datasets.columns import key, lists_accepted_answers
from demur.datasets.lists import parse_text_list
from demur.datasets.rows import DataError, Row

_FINAL_LINE = re.compile(r"(?:(?<!#)####|\nA:)([^\n]*)\Z")  # both of GSM8K's forms
_FINAL_SENTENCE = re.compile(r"(?:[.!?] |\n|\A)The (?:final )?answer is:? ([^\n]{1,40}?)\.?\Z")
_LISTED_NUMBER = re.compile(r"\[(-?\d+(?:\.\d+)?)\]")
_BOX = r"\boxed{"
_MAX_BARE_SOLUTION = 100


def restore_lists(rows: Sequence[Row], column: str) -> None:
    """Turn text such as "['24']" back into lists, if most of the column is written so.

    Among plain answers, such a text is an answer that happens to be a list.
    """
    filled = [row for row in rows if not row.is_empty(column)]
    lists = [_written_list(row.cells[column]) for row in filled]
    if lists.count(None) * 2 >= len(lists):
        return
    for row, items in zip(filled, lists, strict=True):
        if items is not None:
            row.cells[column] = items


def read_references(row: Row, column: str) -> list[str]:
    """Each answer that the cell accepts."""
    cell = row.cells.get(column)
    values = cell.split(";") if isinstance(cell, str) and lists_accepted_answers(column) else _values(cell)
    if any(isinstance(value, dict) for value in values):
        raise DataError(
            f"{column!r} holds an object, where one text or number is needed. Give its type with --schema "
            "(to load_problems, typed=True), or name another column with --answer-column.",
            row.place,
        )
    texts = [row.as_text(value, column) for value in values]
    return [_short_answer(text, row, column) for text in texts if text]


def bare_letter(reference: str, question: str) -> str:
    """The letter alone, for a reference such as "(B)" to a question that lists its own options."""
    is_option = re.fullmatch(r"\([A-Z]\)", reference) and f"\n{reference} " in question
    return reference[1] if is_option else reference


def _written_list(cell: object) -> list[str] | None:
    if not isinstance(cell, str):
        return None
    number = _LISTED_NUMBER.fullmatch(cell.strip())
    return [number[1]] if number else parse_text_list(cell.strip())


def _values(cell: object) -> list[object]:
    match cell:
        case {"value": value, "aliases": list(aliases)}:  # TriviaQA
            return [value, *aliases]
        case {"text": texts}:  # SQuAD
            return texts if isinstance(texts, list) else [texts]
        case list():
            return [item.get("text", item) if isinstance(item, dict) else item for item in cell]
    return [cell]


def _short_answer(text: str, row: Row, column: str) -> str:
    final = _FINAL_LINE.search(text)
    if final:
        if not final[1].strip("# "):
            raise DataError("the answer ends at its marker. Write the short answer after it.", row.place)
        return final[1].strip()
    boxed = _last_box(text)
    if boxed:
        return boxed
    stated = _FINAL_SENTENCE.search(text)
    if stated:
        return stated[1]
    if key(column) == "solution" and len(text) > _MAX_BARE_SOLUTION:
        raise DataError(
            f"{column!r} holds a worked solution with no short answer. End it with '#### ANSWER', "
            "or name another column with --answer-column.",
            row.place,
        )
    return text


def _last_box(text: str) -> str | None:
    _, box, rest = text.rpartition(_BOX)
    if not box:
        return None
    depth = 1
    for token in re.finditer(r"\\.|[{}]", rest):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return rest[: token.start()].strip()
    return None
