"""Making an alternative differ from the step that it replaces: forks inside a step, repeats, and mends."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation

from demur.core.jobs import GRAMMAR_NLL, Decoded
from demur.core.trajectory import Ids, Step

_LAST_NUMBER = re.compile(r"\d+(\.\d+)?\Z")
_MORE_DIGITS = re.compile(r"[.,]?\d+")


def reuse(step: Step, replaced: Step, place: int) -> None:
    """Begin a step as the one that it replaces began. A character that `place` would split is left out."""
    while place and not replaced.tokens[place - 1]:
        place -= 1
    step.preface = replaced.preface
    step.preface_ids = list(replaced.preface_ids)
    step.preface_kind = replaced.preface_kind
    step.rewritten = replaced.rewritten
    step.forced = replaced.forced
    step.reused = place
    step.token_ids = replaced.token_ids[:place]
    step.tokens = replaced.tokens[:place]
    step.text = "".join(step.tokens)
    step.token_signals = {name: values[:place] for name, values in replaced.token_signals.items()}


def tried(step: Step, rejected: list[Step]) -> tuple[Ids, ...]:
    """The tokens that followed what a fork keeps, in the steps drawn at its place."""
    alike = (other for other in rejected if (other.preface, other.retries) == (step.preface, step.retries))
    rests = (
        other.token_ids[step.reused :] for other in alike if other.token_ids[: step.reused] == step.token_ids
    )
    return tuple(dict.fromkeys((rest[0],) for rest in rests if rest))


def unwanted_opening(step: Step, decoded: Decoded, rejected: list[Step], *, labelled: bool) -> Ids:
    """If the step must be drawn again, the tokens that it may not open with next time.

    A mended number must stand. An alternative must part from a rejected step, and does so
    where the model was least sure.
    """
    text = "".join(decoded.tokens)
    if not (step.reused or step.in_value) and _changes_number(step.rewritten, text):
        place = next(i for i, token in enumerate(decoded.tokens) if any(map(str.isdigit, token)))
        return tuple(decoded.token_ids[: place + 1])
    words = text.split()
    repeats = any(words == other.text.split() for other in rejected)
    if step.preface or not words or not repeats:
        return ()
    by_preference = (decoded.signals.get(name) for name in (GRAMMAR_NLL, "entropy", "nll"))
    doubt = next(filter(None, by_preference), [0.0])
    places = [i for i, token in enumerate(decoded.tokens[: len(doubt)]) if token.strip()]
    place = 0 if labelled else max(places, key=doubt.__getitem__, default=0)
    return tuple(decoded.token_ids[: place + 1])


def _changes_number(mended: str, following: str) -> bool:
    """Whether digits follow that make another number of it. Those of "49.5" + "0" do not."""
    number = _LAST_NUMBER.search(mended[-60:])
    more = _MORE_DIGITS.match(following)
    if not (number and more):
        return False
    try:
        return abs(Decimal(number[0] + more[0]) - Decimal(number[0])) >= Decimal("1e-4")
    except InvalidOperation:
        return True
