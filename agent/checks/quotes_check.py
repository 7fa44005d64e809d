"""The check that a value's text was copied from a source."""

from __future__ import annotations

import re
from functools import partial

from demur.core.checks import Attempt, Check, Reject
from demur.errors import InputError

_NOT_COPIED = {"enum", "const", "format"}
_LETTER = r"[A-Za-zÀ-ÖØ-öø-\u024f\u0386-\u052f\u1e00-\u1eff]"
"""Latin, Greek or Cyrillic. Not every script sets its words apart."""
_ALIKE = {mark: f"[{marks}]" for marks in ("'‘’", '"“”', "-‐‑–—") for mark in marks}


def quotes(source: str | None = None) -> Check:
    """Reject a string field that is not in the source. One that differs only in case, spacing or the shape of
    its quotation marks and dashes is mended.

    A field that is one of a fixed set, or has a format such as a date's, is not checked.

    Args:
        source: The text that the fields must come from. Default: the question.

    Returns:
        A check on each field, so the task needs an `output`.

    Example:
        >>> agent.solve("A table for Ada Byron, please.", output=Booking, checks=[checks.quotes()]).value
        Booking(name='Ada Byron')
    """
    if not (source is None or isinstance(source, str)):
        raise InputError(f"The source of checks.quotes is text, not {type(source).__name__}.")
    return Check(partial(_check, source), on="field", name="quotes")


def _check(source: str | None, attempt: Attempt) -> Reject | None:
    quote = attempt.field_value
    source = attempt.question if source is None else source
    if not isinstance(quote, str) or any(_NOT_COPIED & schema.keys() for schema in attempt.field_schemas):
        return None
    pattern = _whole_words(quote, re.escape(quote))
    if not quote or re.search(pattern, source):
        return None
    words = ("".join(_ALIKE.get(letter, re.escape(letter)) for letter in word) for word in quote.split())
    near = re.search(_whole_words(quote.strip(), r"\s+".join(words)), source, re.IGNORECASE)
    message = f'{attempt.field or "The value"}: "{quote}" is not in the text.'
    return Reject(message, at=attempt.field, fix=(near[0] or None) if near else None)


def _whole_words(quote: str, pattern: str) -> str:
    """A quotation may not start or end inside a number or a word: "1" is not in "12"."""

    def kind(letter: str) -> str:
        return next((each for each in (r"\d", _LETTER) if re.match(each, letter)), "(?!)")

    return f"(?<!{kind(quote[:1])}){pattern}(?!{kind(quote[-1:])})"
