"""Read the number that a reply ends on when it marks no answer."""

import re

from demur.answers.markup import plain, sentences
from demur.answers.phrases import concluding_number

TAIL = 4_000  # characters read from the end of a reply

REFUSAL = re.compile(
    r"\b(?:I|we)(?: really)?(?: can ?not| can't| won't| (?:do not|don't) (?:know|have (?:enough|access)))"
    r"|\b(?:I am|I'm) (?:unable|not able|not sure|afraid)|\bas an AI\b"
    r"|\b(?:can ?not|can't) be (?:determined|answered|solved|calculated|found|known)"
    r"|\b(?:impossible|not possible|unable|no way) to (?:determine|tell|say|know|answer|solve|calculate)"
    r"|(?:not|n't) (?:\w+ )?enough (?:information|data|detail)|\binsufficient (?:information|data)"
    r"|\b(?:need|require)s? (?:more|additional) (?:information|detail|context)"
    r"|\b(?:answer|it|that) depends\b|\bplease (?:provide|clarify|specify|tell|share)",
    re.I,
)
_AFTERWORD = re.compile(
    r"\W*(?:(?:I )?hope (?:this|that)|(?:please )?let me know|feel free|if you (?:have|need|want|would)"
    r"|would you like|do you (?:want|need|have any)|is there anything|anything else"
    r"|does (?:this|that) (?:help|make)|shall I|want me"
    r"|thanks?\b|happy to|good luck|(?:to )?(?:double-)?check\b|to verify|verif(?:y|ication)|note\b)",
    re.I,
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
    r"\W*(?:the )?(?:result|total|sum|product|difference|solution)(?: is|:) -?[$€£]?\d"
    r"|\W*[a-z] ?= ?-?[\d./]+$",
    re.I,
)
_UNFINISHED = re.compile(
    r"(?:[-+/×÷=,:(\\]|[^*]\*|\b(?:the|an?|and|or|of|to|by|is|are|has|have|with|then|so|we|plus|minus|get))$"
)
_PLAN = re.compile(r"\W*(?:step \d|(?:now|next|first|then),? (?:we|let|I)|let's|let me|we need)", re.I)


def conclusion(reply: str, *, expected: bool) -> str | None:
    """The closing number. Unless one is `expected`, the reply must plainly be a calculation."""
    said = sentences(reply[-TAIL:])
    while len(said) > 1 and _AFTERWORD.match(said[-1]):
        said.pop()
    if not said:
        return None
    lines = [plain(sentence) for sentence in said]
    calculates = any(_CALCULATION.search(line) for line in lines)
    if lines[-1].endswith(("?", '?"')) or _UNFINISHED.search(lines[-1]) or said[-1].endswith("<"):
        return None
    if any(REFUSAL.search(line) for line in (lines[-1:] if calculates else lines)):
        return None
    if _PLAN.match(lines[-1]) and not re.search(r"[=≈]|\b(?:is|gets?|gives|has|have)\b", lines[-1]):
        return None
    if expected and len(said) > 1 and not re.search(r"\d", said[-1]) and not concluding_number(said[-1]):
        # One closing remark may follow the result, but not the start of a sentence that was cut off.
        return _number(said[-2]) if lines[-1].endswith((".", "!")) and not lines[-2].endswith("?") else None
    found = concluding_number(said[-1])
    if found is None:
        return None
    number, is_result = found
    if expected or _CALCULATION.search(lines[-1]):
        return number
    earlier = " ".join(lines[:-1])
    was_computed = re.search(
        rf"(?:[=≈]|equals|is) ?[$€£]?{re.escape(number)}(?!\d)", earlier.replace(",", "")
    )
    concludes = _CONNECTIVE.match(lines[-1]) and (calculates or len(re.findall(r"\b\d{1,3}\b", earlier)) > 1)
    named = _NAMED_RESULT.match(lines[-1].rstrip(".")) and ("=" in earlier or "=" not in lines[-1])
    solved = _CONNECTIVE.match(lines[-1]) and "=" in lines[-1]
    return number if (calculates and was_computed) or (is_result and (concludes or named or solved)) else None


def _number(sentence: str) -> str | None:
    found = concluding_number(sentence)
    return found[0] if found else None
