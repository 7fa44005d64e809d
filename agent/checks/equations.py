"""Find false arithmetic in a reasoning step by computing it again, exactly.

A hit has the model's text rewritten, so it must be all but certain. An equation is reported only if the text
asserts it, no way of reading its numbers makes it true, and only a slip explains the result.
"""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from operator import add, mul, sub, truediv

from demur.answers.numerals import COUNTS, DOZENS, LATEX_DECIMAL, SCALES
from demur.answers.units import find_unit

MAX_TOKENS = 120  # on one side of an equation
MAX_BITS = 10_000
MAX_UNIT_WORDS = 5
MAX_LEAD = 2000  # characters
CLOSE = Fraction(3, 100)  # a result this close to the true one is not a count of something else
NEAR = Fraction(3, 2)  # a slip lands within this factor; another unit or modulus seldom does

_CALCULATOR_NOTE = re.compile(r"<<([^<>\n]{1,300})>>")
_LABEL = re.compile(r"(?<=[\w%] )\(([a-z]{3}[a-z'’ ]{0,60})\)", re.I)  # "5 (red) + 6 (green)"
_TOKEN = re.compile(
    rf"""(?P<skip>{_CALCULATOR_NOTE.pattern}
        | ^[ \t]{{0,8}}(?:[-*•+]|\d{{1,2}}[.)])[ \t](?![-+*/=x×])
        | (?<![\d)\ ])\*\* | \*\*(?![\d(\ ]) | (?<=\ )\*\*(?!\ ) | (?<!\ )\*\*(?=\ ) | [ \t&`] | \\[,;!\ ]
        | \\(?:left|right|displaystyle|quad)\b )
    | (?P<unknown>\d{{61,}} | \d{{1,60}}(?:[:,]\d{{1,2}}(?!\d)|:\d+)+ | [<>!]= | ==+ | \b[ap]\.?m\b | \.\.\.+)
    | (?P<number>\d{{1,9}}[ ]\d{{1,3}}/\d{{1,9}} | \d{{1,9}}[ ]?\\[dt]?frac\{{\d{{1,9}}\}}\{{\d{{1,9}}\}}
        | {LATEX_DECIMAL})
    | (?P<equals>=) | (?P<percent>\\?%|percent\b) | (?P<currency>\\?[$€£¥₹])
    | (?P<operator>\*\*|[-+*/^×÷·⋅−–]|\\(?:times|cdot|div)(?![a-z])
        | (?:plus|minus|(?:divided|multiplied)[ ]by)\b)
    | (?P<fraction>\\[dt]?frac) | (?P<box>\\(?:boxed|mathbf)(?=\{{))
    | (?P<text>\\(?:text|mathrm)\{{[a-z /]{{0,60}}\}})
    | (?P<stop>\n|[.,;:](?![a-z\d])|\?|\\[][()\\]|\#{{4}}|=>|→) | (?P<open>[(\[{{]) | (?P<close>[)\]}}])
    | (?P<word>[a-z]+(?:['’-][a-z]+)*|[°¢]) | (?P<other>\\[a-z]+|.)""",
    re.I | re.M | re.X | re.A,
)
_OPERATORS = {
    "−": "-", "–": "-", "minus": "-", "plus": "+", "**": "^", "÷": "/", r"\div": "/", "divided by": "/",
    "×": "*", "·": "*", "⋅": "*", r"\times": "*", r"\cdot": "*", "multiplied by": "*",
}  # fmt: skip
_OPERATIONS = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv}
_PYTHON = {"open": "(", "close": ")", "percent": ".percent", "fraction": "frac"}
# Words that do arithmetic of their own, so that the signs do not tell the whole sum.
_ARITHMETIC_WORD = re.compile(
    r"half|halves|twice|doubled?|tripled?|thrice|thirds?|fourths?|fifths?|squared|cubed|root|sqrt|than|less"
    r"|log|ln|sin|cos|tan|pi|factorial|choose|negative|average|mean|off|over|by|gcd|lcm|max|min|abs|floor|"
    + "|".join([*DOZENS, *SCALES, *(word for word, value in COUNTS.items() if 2 <= value <= 10)])
)
_CLAUSE_WORD = re.compile(r"and|or|so|then|is|are|was|were|be|but|because|since|which|if|when|ha(s|d|ve)")
# Words that lead up to a calculation and add nothing to its meaning.
_LINK = r"so|then|thus|therefore|hence|now|first|next|finally|and|since|all|total|altogether|together"
_VERB = (
    r"is|are|was|were|be|ha(s|d|ve)|did|got|made|paid|spent|sold|bought|ate|took|cut|drove|leaving|[a-z]{3,}ed"
    r"|(get|give|make|cost|need|pay|earn|spend|buy|sell|take|leave|equal|find|compute|run|add|hold|contain)s?"
    r"|(i|we|you|he|she|they|will|would|can|must|had) [a-z]+|(total|sum|cost|profit) of|(it|that)['’]s|became"
)
_PLAIN_WORD = re.compile(rf"{_LINK}|{_VERB}|step|the|a|in|sum|product|result|answer|left|each|for|of|x")
_INTRODUCTION = re.compile(rf"(^|:|\d, |\b({_LINK})|(?P<verb>=|\b({_VERB})(:| now| for)?))[\s,*$(\[\\•-]*$")
_WORKING = re.compile(r"total|number|amount|cost|find|calculat|comput|\badd|subtract|multipl|divid|equation")
# The sentence denies, reports, supposes or estimates, or counts in a way of its own.
_HEDGE = re.compile(
    r"\b((?<!did )not|not(?= \w+ +=)|never|cannot|no|nobody|false\w*|untrue|wrong\w*|incorrect\w*|mistak\w+"
    r"|erro\w+|typo|slip|invalid|impossible|contradict\w+|absurd|nonsense|myth|instead|should|oops|wait|fails"
    r"|sa(ys?|id)|wr[io]t(e|es|ten)|claim\w*|stat(es|ed|ement)|tells?|told|thinks?|thought|believ\w+|argued"
    r"|typed|answered|guess\w*|printed|showed|reads|the student|calculator|(his|her|your) (work|ans)\w+"
    r"|suppos\w+|imagin\w+|pretend\w*|whether|would (give|mean|imply)|prove[ds]?|joke\w*|approx\w*|about"
    r"|around|rough\w*|nearly|almost|nearest|estimat\w+|round(ed|ing)|inclusive|\w*clock|base|overflow\w*"
    r"|insists?|wraps?|won|beat|drew|record|odds|ratio|db|bce?)\b|n['’]t\b|[≈~≠✗✘❌]"
)
# Before the equation: a setting ("In hex,"), a condition that it is part of, or half of its first amount.
_SETTING = re.compile(
    r"(^|\b(so|but|and)\b)\W*(in|on|under|with|using|according)\b(?! (total|all|one|\d+ \w+s)\b)"
    r"|\b(if|unless|when|assum\w+|let|check\w*|verify|test)\b(?!['’]| us)((?!\bthen\b)[^,])*$|\d \w+ and $"
)
# After it: a question, an aside, a condition ("with tax", "on a dial"), or a comment on the equation.
_QUALIFIER = re.compile(
    r"[?(—]|[,;] (?!so\b|and\b|\d)|^\W*(in(?! total| all)|at|to|on (an?|the|sale)|and(?! \d))\b"
    r"|\b((after|before)(?! \d| the)|under|with|without|using|including|counting|as|if|unless|when|once|only"
    r"|because|due|but|or|which|is|was|would)\b"
)
# Words that carry the sign of a difference, or make it a span.
_DIRECTION = re.compile(
    r"\b(los[st]\w*|below|short\w*|less|fewer|more|debt|deficit|ow(e[ds]?|ing)|down\w*|behind|gap|over\w*"
    r"|differ\w+|distance|drop\w*|fell|fall|decreas\w+|lower|than|apart|red|negative|year|day|hour|degree)s?\b"
)
# Anywhere in the conversation or the reply: the signs may mean something else, or errors are wanted.
_OTHER_RULES = re.compile(
    r"\b(p?mod|modul(o|us|ar)|in base|base-\d+|binary|octal|hex|hexadecimal|xor|bitwise|boolean|concatenat\w+"
    r"|gf\(\d+|riddle|(new|custom|define[sd]?( an?| the)?) operat\w+|redefine\w*|on purpose|deliberate\w*"
    r"|intentional\w*|(false|wrong|incorrect) (equation|sum|statement|calculation|arithmetic|math)\w*)\b"
)
_OTHER_NOTATION = re.compile(
    r"""(?<![\d.,])(?<!\d\ )0\d  # a date: 03/04
    | ^(?:\d\d|\d\d?\.)[0-5]\d\ ?[-+]\ ?(?:\d\.)?[0-5]\d\ ?=\ ?\d\d?\.?[0-5]\d$  # a time: 1145 + 30 = 1215
    | \d[-–]\d.*\ =  # a range or a score, set closer than the equals sign: 9-5 = 8
    | ^\d+/\d+\ ?(?:[a-z]|=\ ?(?:\$|\d+$))  # a share of something: 1/4 cup = 4, 3/4 = 15
    | [/÷]\ ?\d+[/(] | =\ ?3\.14  # an unclear divisor: 6 / 1/2, 6 / 2(1 + 2); or a stand-in for π
    | [-+]\ ?[\d.]+\ ?(?:\\?%|percent).*=  # a percentage, but not of what: 50 + 10%""",
    re.X,
)
_SENTENCE_END = re.compile(r"[.!?]\s|(?<![-+*/×:\s])[ \t]*\n")


@dataclass(frozen=True)
class FalseEquation:
    written: str
    value: str
    """The true value of its left side, formatted for people."""


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int
    end: int


_EDGE = _Token("stop", "", -1, -1)


def false_equations(text: str, earlier: str = "", conversation: str = "") -> list[FalseEquation]:
    """The certainly false equations of one step. `earlier` is the reply up to that step."""
    found = list(_check(text, earlier))
    for note in _CALCULATOR_NOTE.finditer(text):
        if not any(note[0] in equation.written for equation in found):
            found.extend(_check(note[1], f"{earlier}{text[: note.start()]}.\n"))
    if not found or _OTHER_RULES.search(f"{conversation}\n{earlier}{text}".lower()):
        return []
    given = _skeleton(conversation)
    return [equation for equation in dict.fromkeys(found) if _skeleton(equation.written) not in given]


def _check(step: str, earlier: str) -> Iterator[FalseEquation]:
    # This aside is no excuse: every result is read as rounded to the places that it has.
    text = re.sub(r"\(rounded to \w+ decimal places?\)", lambda aside: " " * len(aside[0]), step)
    tokens = _tokenise(text)
    for index in [i for i, token in enumerate(tokens) if token.kind == "equals"]:
        left = _left_side(tokens[max(index - MAX_TOKENS, 0) : index])
        right = _right_side(tokens[index + 1 : index + 1 + MAX_TOKENS])
        if not left or not right or not _is_calculation(left, right):
            continue
        start = left[0].start
        end = next(token.end for token in reversed(right) if token.kind != "word")
        before = earlier + text[:start]
        lead = _SENTENCE_END.split(before[-MAX_LEAD:].lower())[-1]
        after = text[end:].lower()
        if _OTHER_NOTATION.search(text[start:end]) or not _is_asserted(lead, after):
            continue
        with suppress(ArithmeticError, SyntaxError):
            may_hold = _may_hold(left, right) or _may_hold(_other_locale(left), _other_locale(right))
            if not may_hold and _is_slip(left, right, lead, after) and not _is_quoted(before):
                yield FalseEquation(step[start:end], _format(_value(left)))


def _skeleton(text: str) -> str:
    """Only the digits and equals signs, by which a copy is known whatever its spacing and symbols."""
    return " ".join(["", *re.findall(r"\d+|=", text.replace(",", "")), ""])


def _is_quoted(before: str) -> bool:
    """Whether the text ends inside a code fence or quotation marks."""
    is_fenced = False
    for language in re.findall(r"(?:```+|~~~+)(\w?)", before):
        is_fenced = bool(language) or not is_fenced
    paragraph = before[-MAX_LEAD:].rpartition("\n\n")[2]
    unpaired = re.sub(r"""(?s)```+|"(?:\\.|[^"\\])*"|`[^`]*`|[“„«].*?[”“»]|\B['‘].*?['’]\B""", "", paragraph)
    return is_fenced or re.search(r"""["`“„«]|\B['‘]""", unpaired) is not None


def _is_asserted(lead: str, after: str) -> bool:
    """Whether it is stated as a result. `lead` is its sentence so far, and `after` the rest of the step."""
    tail = re.split(r"[.!]\s|\n|, (?:so|therefore) (?:the|there)\b", after)[0]
    if _HEDGE.search(f"{lead} = {after}") or _SETTING.search(lead) or _QUALIFIER.search(tail):
        return False
    return _INTRODUCTION.search(re.sub(r"^\s*\d+\)", "", lead)) is not None


def _is_slip(left: Sequence[_Token], right: Sequence[_Token], lead: str, after: str) -> bool:
    """Whether only a slip explains the result. The further it is off, the plainer its sentence must be."""
    value, claim = _value(left), _value(right)
    is_bare = all(map(_PLAIN_WORD.fullmatch, re.findall(r"[^\W\d]+", lead.rpartition("\n")[2])))
    if not value or re.fullmatch(r"1\+1|2\+2", "".join(token.text for token in left)):
        return is_bare and not _nouns([*left, *right])  # more often a saying than a sum
    ratio = claim / value
    if any(0 < abs(ratio * shift - 1) <= CLOSE for shift in (1, 10, Fraction(1, 10))):
        return True  # a wrong digit, or also one too many or too few
    words = {_name(token.text) for token in left if token.kind in {"word", "currency"}}
    has_caption = not is_bare and lead.rstrip("* \n").endswith(":") and not _WORKING.search(lead)
    if has_caption or not _counts_alike(left, right, words):
        return False
    has_extra_zero = ratio == 10 and value > 12 and not find_unit(right[-1].text)
    if 1 / NEAR < ratio < NEAR or has_extra_zero:
        return True
    is_narrated = any(introduction["verb"] for introduction in _INTRODUCTION.finditer(lead))
    if value < 0 and claim == -value:  # the sign is dropped, or it is a span
        return (is_narrated or bool(words)) and not _DIRECTION.search(f"{lead[-30:]} {after}")
    if value < 0 and (is_narrated or claim < 0):
        return True  # no change of unit explains it
    is_on_topic = _nouns(right) <= words | set(map(_name, lead.split()))
    return (is_bare or is_narrated) and is_on_topic and len(words) <= 1


def _tokenise(text: str) -> list[_Token]:
    tokens = [
        _Token(match.lastgroup or "", match[0].lower(), *match.span())
        for match in _TOKEN.finditer(_LABEL.sub(r" \1 ", text))
        if match.lastgroup != "skip"
    ]
    padded = [_EDGE, *tokens, _EDGE]
    letter_units = set(re.findall(r"= ?[\d.,]{1,20} ([mglhs])\b", text.lower()))
    return [_in_context(*trio, letter_units) for trio in zip(padded, padded[1:], padded[2:], strict=False)]


def _in_context(before: _Token, token: _Token, after: _Token, letter_units: set[str]) -> _Token:
    """Settle what depends on the neighbours: `x` as times or an unknown, `/` as division or "per"."""
    kind, text = token.kind, token.text
    operand_follows = after.kind in {"number", "currency", "open", "fraction"}
    attached = before.kind == "number" and before.end == token.start
    if kind == "operator":
        text = _OPERATORS.get(text, text)
        if text == "/" and after.kind == "word" and len(after.text) > 1:
            kind = "word"
    elif kind == "text":
        kind, text = "word", text.partition("{")[2].strip(" }")
    elif kind == "currency" and after.kind not in {"number", "operator"}:
        kind = "word"  # a sign after the amount, or the end of inline LaTeX
    elif kind == "word" and operand_follows and text in {"x", "times"}:
        lopsided = attached and after.start > token.end
        is_times = before.kind in {"number", "word", "text", "close", "percent"} and not lopsided
        kind, text = ("operator", "*") if is_times else ("unknown", text)
    elif kind == "word" and text == "of" and operand_follows and before.kind == "percent":
        kind, text = "operator", "*"
    elif kind == "word" and text.isalpha():
        is_article = text in {"a", "i"} and after.kind == "word" and not attached
        is_variable = len(text) == 1 and not is_article and text not in letter_units
        if is_variable or (attached and not find_unit(text)):
            kind = "unknown"
    return _Token("unknown" if kind == "other" else kind, text, token.start, token.end)


def _extent(tokens: Sequence[_Token]) -> int:
    """How many of the leading tokens could belong to one expression, with units after its numbers."""
    depth = words = 0
    after_operand = False
    for index, token in enumerate(tokens):
        if token.kind == "word":
            words += 1
            if not after_operand or _CLAUSE_WORD.fullmatch(token.text) or words > MAX_UNIT_WORDS:
                return index
            continue
        depth += (token.kind == "open") - (token.kind == "close")
        begins_operand = token.kind in {"number", "currency", "fraction", "box"}
        is_aside = token.text in {"(", "["} and token.start > tokens[index - 1].end
        begins_another = after_operand and (begins_operand or is_aside)
        if token.kind in {"stop", "equals", "unknown"} or depth < 0 or begins_another:
            return index
        after_operand, words = token.kind in {"number", "close", "percent"}, 0
    return len(tokens)


def _left_side(tokens: list[_Token]) -> list[_Token]:
    """The expression that ends the tokens; empty if it may be only part of a longer one."""
    clause = max((i + 1 for i, token in enumerate(tokens) if token.kind in {"stop", "equals"}), default=0)
    start = next((i for i in range(clause, len(tokens)) if _is_whole(tokens[i:])), len(tokens))
    lead, left = tokens[clause:start], tokens[start:]
    if not left or not lead:
        return left
    if left[0].kind == "operator" and (left[0].text != "-" or lead[-1].text not in {"is", "get", "so", "("}):
        return []
    if lead[-1].kind not in {"word", "open"} or any(_ARITHMETIC_WORD.fullmatch(t.text) for t in lead[-2:]):
        return []
    # An earlier sign in the clause that no equation has used belongs to this one.
    return [] if any(token.kind == "operator" and token.text != "/" for token in lead) else left


def _is_whole(tokens: Sequence[_Token]) -> bool:
    balance = sum((token.kind == "open") - (token.kind == "close") for token in tokens)
    return balance == 0 and _extent(tokens) == len(tokens)


def _right_side(tokens: list[_Token]) -> list[_Token]:
    """The expression that begins the tokens; empty if it runs on into something unknown."""
    end = _extent(tokens)
    if not 0 < end < MAX_TOKENS:
        return []
    following = tokens[end] if end < len(tokens) else _EDGE
    runs_on = following.kind in {"unknown", "number", "fraction"} and following.text not in {"✓", "✅"}
    return [] if runs_on and tokens[end - 1].kind != "word" else tokens[:end]


def _is_calculation(left: Sequence[_Token], right: Sequence[_Token]) -> bool:
    """Whether the signs and numbers are the whole claim."""
    multiplies = any(a.kind in {"number", "close"} and b.kind == "open" for a, b in pairwise(left))
    if not multiplies and all(token.kind != "operator" for token in left[1:]):
        return False  # a label or a conversion: "day 2 = 14", "2 hours = 120 minutes"
    words = [token.text for token in [*left, *right[:3]] if token.kind == "word"]
    if any(_ARITHMETIC_WORD.fullmatch(word) and not find_unit(word) for word in words):
        return False
    units = set(filter(None, map(find_unit, words)))  # no two of a kind: "$5 per hour * 30 minutes"
    return len({unit.dimension.replace("calendar", "time") for unit in units}) == len(units)


def _counts_alike(left: Sequence[_Token], right: Sequence[_Token], words: set[str]) -> bool:
    """Whether a sum counts one kind of thing, or a product's result is of a kind that its factors name."""
    operators = {token.text for token in left if token.kind == "operator"}
    if operators == {"+"} and _nouns(left) and len(words) > 1:
        return False  # a mixture: "1 cup of sugar + 1 cup of water"
    if operators <= {"+", "-"}:
        return len(_nouns([*left, *right])) <= 1
    return not _nouns(left) or _nouns(right) <= words


def _nouns(side: Sequence[_Token]) -> set[str]:
    """What the numbers count: a currency sign, or else the word after each, unless it is in brackets."""
    nouns = {token.text for token in side if token.kind == "currency"}
    for before, number, word in zip([_EDGE, *side], side, side[1:], strict=False):
        is_noun = word.kind == "word" and word.start - number.end < 2 and not _PLAIN_WORD.fullmatch(word.text)
        if is_noun and number.kind == "number" and before.kind != "currency":
            nouns.add(word.text)
    return set(map(_name, nouns))


def _name(word: str) -> str:
    """One spelling for singular and plural, and for all the ways to write a unit."""
    return str(find_unit(word.lstrip("\\")) or re.sub(r"(?:ie|e)?s$|[ey]$", "", word))


def _may_hold(left: Sequence[_Token], right: Sequence[_Token]) -> bool:
    """Whether the sides agree on some reading, to the precision that they are written with."""
    has_rounded = any(re.search(r"\.\d*(33|66|67)$|^(3\.14|1\.41|1\.73)", token.text) for token in left)
    slack = Fraction(1, 50) if has_rounded else Fraction(1, 10**14)  # "0.33 * 300 = 100", or floating point
    for claim, step in _claims(right):
        round_to = max(10**zeros for zeros in range(30) if int(claim) % 10**zeros == 0)
        for value in _readings(left):
            error = abs(value - claim)
            is_round = claim % 10 == 0 and error != 1 and 2 * error <= round_to and 20 * error <= abs(value)
            is_inexact = slack > step / 10**3 and error <= abs(value) * slack
            if not error or error < step or is_round or is_inexact:
                return True
    return False


def _readings(left: Sequence[_Token]) -> Iterator[Fraction]:
    """What the left side may come to."""
    value = _value(left)
    yield from (value, value * 100, value / 100, value / 1000)  # also as a percentage, or in larger units
    yield _value([_Token("operator", "-", -1, -1), *left])  # what looks like a bullet may be a sign
    if len(left) > 3 and left[0].kind == "number" and left[1].text == "-" and left[3].kind == "operator":
        yield _value(left[2:])  # a label and a dash: "2 - 3 * 4 = 12"
    plain = re.fullmatch(r"(\d+)([-+^])(\d+)", "".join(token.text for token in left))
    if not plain:
        return
    first, sign, second = int(plain[1]), plain[2], int(plain[3])
    if sign == "^":
        yield Fraction(first ^ second)
    elif sign == "-" and first <= max(second, 12):
        yield Fraction(second - first + (1 if first < second else 12))  # a range, or hours across noon
    elif sign == "+" and not f"{first}{second}".strip("01"):
        yield Fraction(f"{int(plain[1], 2) + int(plain[3], 2):b}")
    elif sign == "+":
        yield from (value % modulus for modulus in (12, 24, 256, 360))


def _other_locale(side: Sequence[_Token]) -> list[_Token]:
    swap = str.maketrans(".,", ",.")  # points between thousands, and a comma before decimals
    ambiguous = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
    return [replace(t, text=t.text.translate(swap)) if ambiguous.fullmatch(t.text) else t for t in side]


def _claims(right: Sequence[_Token]) -> Iterator[tuple[Fraction, Fraction]]:
    """Its value, or a leading part's as in "3 + 4 = 7 * 2", each with the size of its last digit."""
    ends = [index for index, token in enumerate(right) if index and token.kind == "operator"]
    for part in [right, *(right[:end] for end in ends if _is_whole(right[:end]))]:
        numbers = [token.text for token in part if token.kind == "number"]
        places = max((len(number.partition(".")[2]) for number in numbers), default=0)
        is_plain = len(numbers) == 1 and "/" not in numbers[0] and "frac" not in numbers[0]
        step = Fraction(1, 10**places) if is_plain or places else Fraction(0)
        is_percentage = is_plain and any(token.kind == "percent" for token in part)
        is_numerator = part is not right and right[len(part)].text == "/"
        yield _value(part), Fraction(0) if is_numerator else step / 100 if is_percentage else step


def _format(value: Fraction) -> str:
    if abs(value) < 10**30 and value.denominator == 1:
        return str(value)
    digits = max(6, 4 + len(str(math.floor(abs(value))))) if abs(value) < 10**20 else 6
    rounded = Decimal(f"{Decimal(value.numerator) / value.denominator:.{digits}g}").normalize()
    shown = f"{rounded:f}" if Fraction(1, 10**9) < abs(value) < 10**20 else f"{rounded:e}"
    return shown if Fraction(rounded) == value else f"about {shown}"


def _number(text: str) -> Fraction:
    if "/" in text or "frac" in text:
        whole, top, bottom = map(int, re.findall(r"\d+", text))
        return whole + Fraction(top, bottom)
    return Fraction(re.sub(r"[^\d.]", "", text))


def _value(side: Sequence[_Token]) -> Fraction:
    """Python's parser finds the structure, and nothing is run. Raises SyntaxError or ArithmeticError."""
    source = ""
    for before, token in pairwise([_EDGE, *(t for t in side if t.kind not in {"word", "currency", "box"})]):
        if before.text == "}" and token.text == "{":
            source = source.removesuffix(")") + ","  # between the parts of a \frac
        elif token.kind == "open" and before.kind in {"number", "close", "percent"}:
            source += "*("
        elif token.kind == "number":
            source += f"({token.text!r})"
        else:
            source += _PYTHON.get(token.kind) or f" {token.text.replace('^', '**')} "
    return _evaluate(ast.parse(source.strip(), mode="eval").body)


def _evaluate(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(str(number)):
            return _number(number)
        case ast.Attribute(percentage):
            return _evaluate(percentage) / 100
        case ast.UnaryOp(sign, operand):
            return -_evaluate(operand) if isinstance(sign, ast.USub) else _evaluate(operand)
        case ast.Call(ast.Name("frac"), [top, bottom]):
            return _evaluate(top) / _evaluate(bottom)
        case ast.BinOp(left, ast.Pow(), right):
            base, exponent = _evaluate(left), _evaluate(right)
            bits = max(base.numerator.bit_length(), base.denominator.bit_length())
            if exponent.denominator == 1 and abs(exponent) * bits <= MAX_BITS:
                return base ** int(exponent)
        case ast.BinOp(left, operation, right):
            return _OPERATIONS[type(operation)](_evaluate(left), _evaluate(right))
    raise ArithmeticError("malformed, or too large to compute")
