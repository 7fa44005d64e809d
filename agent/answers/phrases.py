"""Reduce the words that state an answer to the answer itself."""

import re

from demur.answers.markup import SENTENCE_END, bare, plain
from demur.answers.maths import is_maths
from demur.answers.moments import DATE, TIME
from demur.answers.quantities import NUMBER, read_quantity

_LEAD_IN = re.compile(
    r"^(?:(?:therefore|thus|then|indeed|clearly|simply|actually|definitely|probably|still|just|exactly|about"
    r"|approximately|approx\.|roughly|around|equal to|a total of|that|(?:most )?likely|it is|it's),? (?=\S)"
    r"|[:=≈~>—→•] ?|- (?=\D)|\* )+",
    re.I,
)
_DENIAL = re.compile(r"not [^,;]{1,40}?[,;]? (?:but(?: rather)?|it is|it's) ", re.I)
_EXPLANATION = re.compile(
    r",? (?:because|since|which|given that|as (?:shown|it|the|we|this|expected|required))\b"
    r"|, (?:as|so|not|but|the|an?|with|where|when|if|i\.e\.|and (?:it|that|this|the|so))(?= |$)"
    r"|,(?= \d+ (?:for|of|from|per|in|each)\b)|, (?=\"\w+\":)"
    r"|; (?=(?:\d+ )?[a-zA-Z]{2})| ?— ?| - (?=[a-zA-Z]{3,20} )"
    r"| \((?=[a-zA-Z]{2}|[$\d][^()\\]{0,60}(?:=|[a-z]{3}))"
)
_LETTER = re.compile(
    r"(?:(?i:option|choice|letter) \(?([A-Za-z])\b|\(([A-Za-z])\)(?! ?[-+*/^=(])"
    r"|\[([A-Z])\]|([A-Za-z])\)|([A-Z]):)"
    r"(?!\)?,? (?:or|and) \(?[A-Z]\b)"
)
_VERDICT = re.compile(r"(yes|no|true|false)(?:$|[,.!;:]| [-(])", re.I)
_WORD_AFTER_MATHS = re.compile(
    r",? (?!(?:and|or) [^a-zA-Z]|(?:and|or) [a-z]\b|sqrt|sin\b|cos\b|tan\b|log\b|inf)"
    r"(?:[a-zA-Z]{3}|(?:is|in|of|to|as|at|on|if|so|or|[ckm]m|kg|ft|sq)\b)"
)
_TWO_UNITS = re.compile(r"\d+ (?:hours?|minutes?|feet|foot|years?|weeks?|pounds?),? (?:and )?\d+ [a-z]+")
_NUMBER_IN_PROSE = re.compile(
    rf"(?<![\w.^_{{/:)])(?![-+]\ )(?:{NUMBER.pattern})(?:\ ?%|\ percent\b)?", NUMBER.flags
)
# What comes before a number that gives the setting of a result, and before the result itself.
_SETTING = re.compile(
    r"(?:\b(?:in|for|after|before|on|at|per|over|than|from|among|between|into|across|during|within|with"
    r"|of|the|all|each|every|those|these|his|her|their|its|my|first|last|next|step|day|week|year"
    r"|to (?!be )[a-z]+)|#) ?$",
    re.I,
)
_RESULT = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals?|equal to|(?:total|sum|average|profit|speed|cost) of"
    r"|left with|up with|comes to|amounts to)|:) (?:(?:about|approximately|exactly|only|now) )?$",
    re.I,
)
_SUBORDINATE = re.compile(r"(?:, | |^)(?:if|when|because|since|after|given|assuming|not)\b.*?(?=, |$)", re.I)


def short_answer(phrase: str) -> str | None:
    """The value that the words after a marker begin with; None if they are prose or empty."""
    text = first_clause(phrase)
    if letter := _LETTER.match(text):
        return "".join(letter.groups("")).upper()
    if verdict := _VERDICT.match(text):
        return verdict[1].lower()
    text = _result_of_equation(text)
    if moment := TIME.match(text) or DATE.match(text) or _TWO_UNITS.match(text):
        return moment[0]
    if quantity := read_quantity(text):
        return str(quantity)
    first, _, second = text.partition(" or ")
    if (one := read_quantity(first)) and (other := read_quantity(second)):
        restated = one.pure_number == other.pure_number or (
            one.unit and other.unit and one.unit != other.unit
        )
        return str(one) if restated else f"{one} or {other}"
    if (head := re.fullmatch(r"(\d+) out of (\d+)", text)) and int(head[2][:9]):
        return f"{head[1]}/{head[2]}"
    word = _WORD_AFTER_MATHS.search(text)
    value = text[: word.start()] if word else text
    if re.search(r"\d", value) and (quantity := read_quantity(value)):
        return str(quantity)
    if (amount := re.fullmatch(r"([-$\d.,/%]+) [A-Z][^\d]*", text)) and (
        quantity := read_quantity(amount[1])
    ):
        return str(quantity)  # counted things with a name: "12 M&Ms"
    is_word = re.match(r"[^\W\d_]{2}", value) and not re.match(r"sqrt|pi\b|\w+[(^]|\w+ ?[-+*/=]", value)
    return value if is_maths(value) and not is_word and (not word or len(value) > 1) else None


def enclosed_answer(content: str) -> str | None:
    """The cleaned content of a box or tag, all of which is the answer."""
    text = bare(content)
    if not re.search(r"[\w∞∅]", text):
        return None
    if len(text) > 2000 or (is_maths(text) and not re.search(r"[=≈]|\([A-Z]\)|^[A-Z]\)", text)):
        return str(read_quantity(text) or text)
    return short_answer(text) or text


def first_clause(phrase: str) -> str:
    """The phrase as plain text, without the words that lead in to it or explain it."""
    quoted = re.match(
        r"\s*(?:\*\*([^*]+)\*\*|\"([^\"]+)\"|“([^”]+)”)(?! ?[-+*/×=%\d]| [a-z]+ion| or )", phrase
    )
    text = _LEAD_IN.sub("", plain("".join(quoted.groups("")) if quoted else phrase))
    if denial := _DENIAL.match(text):
        text = text[denial.end() :]
    text = SENTENCE_END.split(text, maxsplit=1)[0]
    text = _EXPLANATION.split(text, maxsplit=1)[0]
    text = re.sub(r"^([$\d.,/%]+) \([^()]*\)\.?$", r"\1", text)
    return bare(text.rstrip("!").strip("*")).removesuffix("$")


def concluding_number(sentence: str) -> tuple[str, bool] | None:
    """The number that a sentence concludes with, and whether it is more than part of the setting.

    In "she has 12 more apples in 3 days", 12 is the result and 3 the setting.
    """
    emphasised = [plain(span) for span in re.findall(r"\*\*([^*]*)\*\*", sentence) if ":" not in span]
    if len(values := [value for span in emphasised if (value := read_quantity(span))]) == 1:
        return str(values[0]), True
    text = re.sub(r"^(?:step \d+[:.]|\d+[.)](?= [a-z])|[-*•](?= ))", "", plain(sentence), flags=re.I)
    if re.search(r"[=≈]", text):
        right = re.split(r"[=≈]", text)[-1]
        _, comma, conclusion = right.partition(", ")
        if comma and (later := _number_in_prose(conclusion)) and later[1]:
            return later
        value = read_quantity(short_answer(right) or "")
        return (str(value), True) if value else _number_in_prose(right)
    return _number_in_prose(_SUBORDINATE.sub(",", text)) or _number_in_prose(text)


def _number_in_prose(text: str) -> tuple[str, bool] | None:
    text = re.sub(r"\([^()]*[a-z]{3}[^()]*\)", "", text)
    ranked = []
    for number in _NUMBER_IN_PROSE.finditer(text):
        before, after = text[max(number.start() - 40, 0) : number.start()], text[number.end() :][:20]
        in_formula = re.match(r"[\^\\{:√π]|[a-z]\b(?<![mgl])|\.\d| ?[-+*/×] ?[\d(]", after) or re.search(
            r"(?:[-+*/×^√]|sqrt\() ?$", before
        )
        if in_formula or not (quantity := read_quantity(number[0])):
            continue
        is_result = bool(_RESULT.search(before))
        is_setting = not is_result and bool(_SETTING.search(before) or re.match(r"-[a-z]|st|nd|rd|th", after))
        if not (number["words"] and (is_setting or (quantity.value == 1 and not is_result))):
            ranked.append((not is_setting, not number["words"], is_result, number.start(), str(quantity)))
    return (max(ranked)[-1], max(ranked)[0]) if ranked else None


def _result_of_equation(text: str) -> str:
    """`3 + 4 = 7` and `x = 7` give 7; an equation that is itself the answer stays whole."""
    *lefts, right = (side.strip() for side in re.split(r"(?<![<>!])[=≈]", text))
    if not lefts or any(re.search(r", | or | and ", side) for side in lefts[1:]):
        return text
    has_variable = re.compile(r"(?<![a-zA-Z\\'])(?!x ?[$\d]|a [a-z])[a-zA-Z](?![a-zA-Z])")
    is_name = re.fullmatch(r"[a-zA-Z](?:_\w+)?", lefts[0])
    if is_name and has_variable.search(right) and not read_quantity(right):
        return text
    if has_variable.search(lefts[0]) and not is_name:
        return text
    exact = re.split(r"=", text.partition("≈")[0])[-1].strip()
    return exact if "≈" in text and re.search(r"sqrt|pi|frac|[√π]", exact) else _LEAD_IN.sub("", right)
