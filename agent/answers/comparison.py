"""Decide what kind of answers two strings are, then compare them as that kind."""

import re
from functools import lru_cache

from demur.answers.markup import bare, nesting
from demur.answers.maths import is_maths, same_maths
from demur.answers.moments import read_date, read_time
from demur.answers.quantities import NUMBER, Quantity, read_quantity, same_quantity
from demur.answers.units import Unit

MAX_LENGTH = 10_000
MAX_NESTING = 100

_CHOICE = re.compile(r"(?:(?:option|choice) )?(?:\(([a-z])\)|\[([a-z])\]|([a-z])\)?)", re.I)
_LABELLED_CHOICE = re.compile(r"(?:\(([A-Z])\)|([A-Z])\)) \w.*")
_HEDGE = re.compile(r"^(?:(?:about|approximately|roughly|exactly) |[≈~] ?)", re.I)
_VARIABLE = re.compile(r"^[a-zA-Z] ?= ?")
_TRUTH = {"true": "yes", "false": "no"}


def equivalent(a: str, b: str) -> bool:
    """Whether two short answers say the same thing. Symmetric, thread-safe, and never raises."""
    if a == b:
        return True
    if any(len(text) > MAX_LENGTH or nesting(text) > MAX_NESTING for text in (a, b)):
        return a.casefold().split() == b.casefold().split()
    return _equivalent(*sorted((a, b)))


@lru_cache(maxsize=8192)
def _equivalent(a: str, b: str) -> bool:
    a, b = _HEDGE.sub("", bare(a)), _HEDGE.sub("", bare(b))
    if not a or not b:
        return False
    if a == b:
        return True
    if (a_letter := _letter(a)) and (b_letter := _letter(b)):
        both_labelled = _LABELLED_CHOICE.fullmatch(a) and _LABELLED_CHOICE.fullmatch(b)
        return a_letter == b_letter and (not both_labelled or _words(a) == _words(b))
    if (a_time := read_time(a)) and (b_time := read_time(b)):
        return a_time.matches(b_time)
    if read_date(a) or read_date(b):
        return read_date(a) == read_date(b)
    if not ("=" in a and "=" in b) and (a_amount := _amount(a)) and (b_amount := _amount(b)):
        return same_quantity(a_amount, b_amount)
    a_maths, b_maths = _without_unit(a), _without_unit(b)
    if (a_maths == a or b_maths == b or a[len(a_maths) :] == b[len(b_maths) :]) and all(
        map(is_maths, (a_maths, b_maths))
    ):
        return _squeezed(a_maths) == _squeezed(b_maths) or same_maths(a_maths, b_maths)
    return _words(a) == _words(b)


def _letter(text: str) -> str | None:
    choice = _CHOICE.fullmatch(text) or _LABELLED_CHOICE.fullmatch(text)
    return "".join(choice.groups("")).upper() if choice else None


def _amount(text: str) -> Quantity | None:
    text = _VARIABLE.sub("", text)
    return read_quantity(text) or _compound(text)


def _compound(text: str) -> Quantity | None:
    """A measure in two units, such as `2 hours and 30 minutes`, in the smaller of them."""
    halves = re.fullmatch(r"(\d+ ?[a-z]+),? (?:and )?(\d+ ?[a-z]+)", text)
    if not halves or not (large := read_quantity(halves[1])) or not (small := read_quantity(halves[2])):
        return None
    match large.unit + small.unit:
        case (Unit() as major, Unit() as minor) if major.dimension == minor.dimension:
            return Quantity(large.value * major.size / minor.size + small.value, small.unit)
    return None


def _without_unit(text: str) -> str:
    """A formula or number without the words after it: `12\\pi square cm` gives `12\\pi`."""
    unit = re.search(r"(?: (?!and\b|or\b)(?:[a-z]{4,20}|[ckm]m|kg|ft|sq)(?:\^\{?[23]\}?)?){1,3}$", text)
    if unit is None or not is_maths(text[: unit.start()]):
        return text
    return (
        text[: unit.start()] if read_quantity("1" + unit[0]) and not NUMBER.fullmatch("1" + unit[0]) else text
    )


def _squeezed(formula: str) -> str:
    """Without the spaces and braces that change nothing."""
    formula = re.sub(r"([_^])\{(\w+)\}(?!\w)", lambda m: m[1] + m[2] if m[2].isdigit() else m[0], formula)
    return re.sub(r"(?<!\d) | (?!\d)", "", formula).casefold()


def _words(text: str) -> list[str]:
    """The words in order, ignoring case, punctuation between them and a leading article."""
    text = re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", text.casefold())
    words = re.findall(r"-?\d+(?:[.,:]\d+)*|\w+|[^\w\s.,;:!?'\"()\[\]]", text)
    if (len(words) == 2 and words[0] in {"a", "an"}) or (len(words) > 1 and words[0] == "the"):
        del words[0]
    return [_TRUTH.get(words[0], words[0])] if len(words) == 1 else words or [text]
