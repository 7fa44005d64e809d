"""Compare mathematical answers part by part: lists, sets, tuples, intervals, matrices and relations."""

import re
from collections.abc import Sequence

from demur.answers.quantities import read_quantity

MAX_PARTS = 100
MAX_PARSING_WORK = 400

_LATEX = {
    "π": r"\pi ", "√": r"\sqrt ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "÷": r"\div ",
    "θ": r"\theta ", "α": r"\alpha ", "β": r"\beta ", "∅": r"\{\}",
}  # fmt: skip
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\pm(?![a-z])|\+/-", "±"),
        (r"\\le(?:q|qslant)?(?![a-z])|<=", "≤"),
        (r"\\ge(?:q|qslant)?(?![a-z])|>=", "≥"),
        (r"\\neq?(?![a-z])", "≠"),
        (r"\\cup(?![a-z])|(?<=[)\]]) ?U ?(?=[(\[])", "∪"),
        (r"\\(?:emptyset|varnothing)", r"\\{\\}"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"(?<![\\a-z])\+?inf(?:inity)?\b|\+(?<![\w)}]\+)\\infty", r"\\infty"),
        (r"^[a-zA-Z] ?(?:\\in(?![a-z])|∈)", ""),
        (r",? (?:and|or) |;", ","),
        (r"\\([{}])", r"\1"),
    ]
]
_FUNCTION_WORDS = re.compile(
    r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|(?<![a-z])(?:sqrt|pi|log|ln|exp|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?"
    r"|inf|infinity|and|or)\b"
)
_MATRIX = re.compile(r"\\begin\{[pb]?matrix\}(.*)\\end\{[pb]?matrix\}")
_ASSIGNMENT = re.compile(r"(\\?[a-zA-Z]+(?:_\{?\w+\}?)?(?:\([a-z]\))?|\([a-z](?:, ?[a-z])+\)) ?=([^=]+)")


def is_maths(text: str) -> bool:
    """Whether a plain text is notation. Words are not products of letters: `listen` is not `silent`."""
    if re.search(r"[^\W\d_]{4}", _FUNCTION_WORDS.sub(" ", text)):
        return False
    if re.search(r"[\d\\^=<>+*π√∞∅≤≥±|]|\b(?:pi|sqrt|sin|cos|tan|ln|log|infinity)\b", text):
        return True
    return not re.search(r"[^\W\d_]{2}", text) and bool(re.search(r"[-/(]|^[a-z]$", text))


def same_maths(a: str, b: str) -> bool:
    """Whether two plain texts have the same structure and equal values."""
    a, b = _notation(a), _notation(b)
    if any(_parsing_work(text) > MAX_PARSING_WORK for text in (a, b)):
        return False
    return _same_in_any_order(_items(a), _items(b))


def _parsing_work(text: str) -> int:
    """The length of the differently shaped parts: the parser reads each shape once."""
    return sum(map(len, set(re.split(r"[,+&]", re.sub(r"[\d.]+| ", "", text)))))


def _notation(text: str) -> str:
    text = text.translate(str.maketrans(_LATEX))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _items(text: str) -> list[str]:
    """The members of a set or bare list, with each ± written out."""
    if read_quantity(text):
        return [text]
    if text.startswith("{") and _is_enclosed(text):
        text = text[1:-1]
    return [
        item.replace("±", sign).removeprefix("+").strip()
        for item in _split(text, ",")
        for sign in ("+-" if "±" in item else "+")
    ]


def _same_in_any_order(a: Sequence[str], b: Sequence[str]) -> bool:
    if len(a) != len(b) or len(a) > MAX_PARTS:
        return False
    unmatched = list(b)
    for item in a:
        partner = next((other for other in unmatched if _same(item, other)), None)
        if partner is None:
            return False
        unmatched.remove(partner)
    return True


def _same_in_order(a: Sequence[str], b: Sequence[str]) -> bool:
    return len(a) == len(b) <= MAX_PARTS and all(map(_same, a, b))


def _same(a: str, b: str) -> bool:
    if a.split() == b.split():
        return True
    if any(len(_split(text, "=<>≤≥≠")) > 1 for text in (a, b)):
        return _same_relation(a, b)
    a_pieces, b_pieces = _split(a, "∪"), _split(b, "∪")
    if len(a_pieces) > 1 or len(b_pieces) > 1:
        return _same_in_any_order(a_pieces, b_pieces)
    (a_shape, a_parts), (b_shape, b_parts) = _sequence(a), _sequence(b)
    if a_shape or b_shape:
        return a_shape == b_shape and _same_in_order(a_parts, b_parts)
    return _same_value(a, b)


def _sequence(text: str) -> tuple[str, list[str]]:
    """The shape and ordered parts of a matrix, tuple, interval or ratio. A vector is a tuple."""
    if matrix := _MATRIX.fullmatch(text):
        rows = [row.split("&") for row in matrix[1].split("\\\\") if row.strip()]
        cells = [cell.strip() for row in rows for cell in row]
        return ("()" if len(rows) in (1, len(cells)) else f"{len(rows)} rows"), cells
    if _is_enclosed(text) and len(parts := _split(text[1:-1], ",")) > 1:
        return text[0] + text[-1], parts
    parts = _split(text, ":")
    return (":", parts) if len(parts) > 1 else ("", [])


def _same_relation(a: str, b: str) -> bool:
    (a_signs, a_sides), (b_signs, b_sides) = _relation(a), _relation(b)
    if not a_signs or not b_signs:  # "x = 9" states the value 9, and "x > 2" an interval
        relation, value = (a, b) if a_signs else (b, a)
        assignment = _ASSIGNMENT.fullmatch(relation)
        stated = assignment[2].strip() if assignment else _interval(relation)
        return stated is not None and _same_in_any_order(_items(stated), [value])
    if a_signs != b_signs:
        return False
    if _same_in_order(a_sides, b_sides):
        return True
    if len(a_signs) > 1:
        return False
    a_gap, b_gap = (f"{left}-({right})" for left, right in (a_sides, b_sides))
    return _proportional(a_gap, b_gap, keep_sign=a_signs in "<≤")


def _relation(text: str) -> tuple[str, list[str]]:
    """The signs and sides of a relation, turned so that inequalities read upwards."""
    signs, sides = "".join(re.findall("[=<>≤≥≠]", text)), _split(text, "=<>≤≥≠")
    if len(sides) != len(signs) + 1:
        return "", [text]
    if signs and not signs.strip(">≥"):
        return signs[::-1].replace(">", "<").replace("≥", "≤"), sides[::-1]
    return signs, sides


def _interval(inequality: str) -> str | None:
    signs, sides = _relation(inequality)
    variables = [bool(re.fullmatch("[a-z]", side)) for side in sides]
    if variables == [True, False]:
        signs, sides = "<" + signs, [r"-\infty", *sides]
    elif variables == [False, True]:
        signs, sides = signs + "<", [*sides, r"\infty"]
    elif variables != [False, True, False]:
        return None
    if signs.strip("<≤"):
        return None
    return f"{'(' if signs[0] == '<' else '['}{sides[0]},{sides[2]}{')' if signs[1] == '<' else ']'}"


def _same_value(a: str, b: str) -> bool:
    a_number, b_number = read_quantity(a), read_quantity(b)
    if a_number and b_number and a_number.unit == b_number.unit:
        return a_number.value == b_number.value
    if "infty" in a or "infty" in b:
        return a.replace(" ", "") == b.replace(" ", "")

    from demur.answers import expressions

    a_values, b_values = expressions.values(_terms(a)), expressions.values(_terms(b))
    return bool(a_values and b_values and all(map(expressions.close, a_values, b_values)))


def _proportional(a: str, b: str, keep_sign: bool) -> bool:
    """Whether one formula is a constant multiple of the other, so that both vanish together."""
    from demur.answers import expressions

    a_values, b_values = expressions.values(_terms(a)), expressions.values(_terms(b))
    if not a_values or not b_values or not all(a_values + b_values) or len(set(a_values)) == 1:
        return False
    first, *others = map(expressions.ratio, a_values, b_values)
    return all(expressions.close(first, other) for other in others) and (first.real > 0 or not keep_sign)


def _terms(formula: str) -> list[str]:
    """The terms of a sum. Read one by one, a long sum stays within the parser's limits."""
    while formula.startswith(("(", "{")) and _is_enclosed(formula):
        formula = formula[1:-1].strip()
    number = read_quantity(formula)
    if number and not number.unit:
        return [str(number.value)]
    return [formula] if re.search(r"\||floor|ceil", formula) else _split(formula.removeprefix("+"), "+")


def _split(text: str, separators: str) -> list[str]:
    """Split at the separators that lie outside all brackets."""
    parts, start, depth = [], 0, 0
    for index, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0 and character in separators:
            parts.append(text[start:index].strip())
            start = index + 1
    return [*parts, text[start:].strip()]


def _is_enclosed(text: str) -> bool:
    """Whether the first character is a bracket that the last one closes."""
    depth = 0
    for index, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if depth <= 0:
            return 0 < index == len(text) - 1
    return False
