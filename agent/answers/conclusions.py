"""Read the number that a reply ends on when it marks no answer."""

import re

from demur.answers.markup import plain, sentences
from demur.answers.phrases import short_answer
from demur.answers.quantities import NUMBER, read_quantity, readings
from demur.answers.units import UNIT_NAME

TAIL = 4_000  # characters read from the end of a reply

REFUSAL = re.compile(
    r"(?i)\b(?:I|we)(?: really)?(?: can ?not| can't| won't| (?:do not|don't) (?:know|have (?:enough|access)))"
    r"|\b(?:I am|I'm) (?:unable|not able|not sure|afraid)|\bas an AI\b"
    r"|\b(?:can ?not|can't) be (?:determined|answered|solved|calculated|found|known)"
    r"|\b(?:impossible|not possible|unable|no way) to (?:determine|tell|say|know|answer|solve|calculate)"
    r"|(?:not|n't) (?:\w+ )?enough (?:information|data|detail)|\binsufficient (?:information|data)"
    r"|\b(?:need|require)s? (?:more|additional) (?:information|detail|context)"
    r"|\b(?:answer|it|that) depends\b|\bplease (?:provide|clarify|specify|tell|share)"
)
_AFTERWORD = re.compile(
    r"(?i)\W*(?:(?:I )?hope (?:this|that)|(?:please )?let me know|feel free|if you (?:have|need|want|would)"
    r"|would you like|do you (?:want|need|have any)|is there anything|anything else"
    r"|does (?:this|that) (?:help|make)|shall I|want me"
    r"|thanks?\b|happy to|good luck|(?:to )?(?:double-)?check\b|to verify|verif(?:y|ication)|note\b)"
)
_CALCULATION = re.compile(
    r"(?:[\d)%a-z] ?(?:[-+*/×÷^·]|\bx\b|x(?=\d)|\\times|\\cdot|\\div"
    r"|plus|minus|times|(?:divided|multiplied) by)"
    r"|% of|\}\{) ?[$(-]{0,2}\.?\d[^=\n]{0,60}(?:[=≈]|\bequals\b) ?[-$€£\\.]{0,2}(?:\d|frac)"
    r"|\d (?:[+*/×÷x-]|plus|minus|times|(?:divided|multiplied) by) \$?[\d.,]{1,20} (?:is|gives|makes) -?\$?\d"
    r"|% of \$?[\d.,]{1,20} is \$?\d",
)
_CONNECTIVE = re.compile(
    r"\W*(?:so|therefore|thus|hence|in total|altogether|(?:this|that) (?:means|leaves))\b", re.I
)
_NAMED_RESULT = re.compile(
    r"(?i)\W*(?:the )?(?:result|total|sum|product|difference|solution)(?: is|:) -?[$€£]?\d"
    r"|\W*[a-z] ?= ?-?[\d./]+$"
)
_UNFINISHED = re.compile(  # cut off, a question, or a plan with no result
    r"(?:[-+/×÷=,:(\\<]|[^*]\*|\?\"?|\b(?:the|an?|and|or|of|to|by|is|are|has|have|with|then|so|we|plus|minus"
    r"|get))$|^(?!.*(?:[=≈]|\b(?:is|gets?|gives|has|have)\b))\W*(?i:step \d|let's|let me"
    r"|(?:now|next|first|then),? (?:we|let|I)|we (?:need|add|subtract|multiply|divide))"
)
_NUMBER = re.compile(
    rf"""(?<![\w.^_{{/:)])(?![-+]\ ) (?:{NUMBER.pattern}) (?:,\d+)?
    (?: (?:\ square|\ cubic)? \ ?{UNIT_NAME} (?:\^\S+|[CF]\b|(?:/|\ per\ |\ an\ (?=hour)){UNIT_NAME})?
        (?P<smaller>,?\ (?:and\ )?\d+\ ?{UNIT_NAME})* )?""",
    NUMBER.flags,
)
# What comes before a number that gives the setting of a result, and before the result itself.
_SETTING = re.compile(
    r"(?i)(?:\b(?:in|for|after|before|on|at|per|over|than|from|among|between|into|across|during|within|with"
    r"|of|the|all|each|every|those|these|his|her|their|its|my|first|last|next|step|day|week|year"
    r"|to (?!be )[a-z]+)|#) ?$"
)
_RESULT = re.compile(
    r"(?i)(?:\b(?:is|are|was|were|be|equals?|equal to|(?:total|sum|average|profit|speed|cost) of"
    r"|left with|up with|comes to|amounts to)|:) (?:(?:about|approximately|exactly|only|now) )?$"
)
_SUBORDINATE = re.compile(r"(?:, | |^)(?:if|when|because|since|after|given|assuming|not)\b.*?(?=, |$)", re.I)


def calculates(reply: str) -> bool:
    return any(_CALCULATION.search(plain(sentence)) for sentence in sentences(reply[-TAIL:]))


def conclusion(reply: str, *, expected: bool) -> str | None:
    """The closing number. Unless one is `expected`, the reply must plainly be a calculation."""
    said = sentences(reply[-TAIL:])
    while len(said) > 1 and _AFTERWORD.match(said[-1]):
        said.pop()
    lines = [plain(sentence) for sentence in said] or ["?"]
    worked = any(_CALCULATION.search(line) for line in lines)
    if _UNFINISHED.search(lines[-1]) or any(map(REFUSAL.search, lines[-1:] if worked else lines)):
        return None
    number, is_result = concluding_number(said[-1])
    if number is None:
        # One closing remark may follow the result, but not the start of a sentence that was cut off.
        is_remark = len(said) > 1 and re.fullmatch(r"\D*[.!]", lines[-1]) and not lines[-2].endswith("?")
        return concluding_number(said[-2])[0] if expected and is_remark else None
    if expected or _CALCULATION.search(lines[-1]):
        return number
    earlier = " ".join(lines[:-1])
    digits = re.escape(re.split(r"[^-\d./]", number)[0])
    was_computed = re.search(rf"(?:[=≈]|equals|is) ?[$€£]?{digits}(?!\d)", earlier.replace(",", ""))
    concludes = _CONNECTIVE.match(lines[-1]) and (worked or len(re.findall(r"\b\d{1,3}\b", earlier)) > 1)
    named = _NAMED_RESULT.match(lines[-1].rstrip(".")) and ("=" in earlier or "=" not in lines[-1])
    solved = _CONNECTIVE.match(lines[-1]) and "=" in lines[-1]
    return number if (worked and was_computed) or (is_result and (concludes or named or solved)) else None


def concluding_number(sentence: str) -> tuple[str | None, bool]:
    """The number that a sentence concludes with, and whether it is more than part of the setting.

    In "she has 12 more apples in 3 days", 12 is the result and 3 the setting.
    """
    emphasised = [plain(span) for span in re.findall(r"\*\*([^*]*)\*\*", sentence) if ":" not in span]
    values = [quantity.short for quantity in map(read_quantity, emphasised) if quantity]
    if len(values) == 1:
        return values[0], True
    text = re.sub(r"^(?:step \d+[:.]|\d+[.)](?= [a-z])|[-*•](?= ))", "", plain(sentence), flags=re.I)
    *working, right = re.split(r"[=≈]", text)
    if not working:
        return _best_number(_SUBORDINATE.sub(",", text)) or _best_number(text) or (None, False)
    later = _best_number(right.partition(", ")[2])
    if later and later[1]:
        return later
    value = short_answer(right) or ""
    return (value, True) if readings(value) else _best_number(right) or (None, False)


def _best_number(text: str) -> tuple[str, bool] | None:
    text = re.sub(r"\([^()]*[a-z]{3}[^()]*\)", "", text)
    ranked = []
    for number in _NUMBER.finditer(text):
        before, after = text[max(number.start() - 40, 0) : number.start()], text[number.end() :][:20]
        is_operand = re.match(r"[\^\\{:√π]|[a-z]\b|\.\d| ?[-+*/×] ?[\d(]| squared| cubed", after)
        value = short_answer(number[0]) or short_answer(number[0].removesuffix(number["smaller"] or ""))
        if is_operand or re.search(r"(?:[-+*/×^√]|sqrt\() ?$", before) or value is None:
            continue
        is_result = bool(_RESULT.search(before))
        is_setting = not is_result and bool(_SETTING.search(before) or re.match(r"-[a-z]|st|nd|rd|th", after))
        is_pronoun = number[0].lower() == "one" and not is_result
        if not (is_pronoun or (number["words"] and is_setting)):
            ranked.append((not is_setting, not number["words"], is_result, number.start(), value))
    return (max(ranked)[-1], max(ranked)[0]) if ranked else None
