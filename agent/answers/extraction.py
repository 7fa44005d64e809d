"""The short final answer of a reply."""

import re

from demur.answers.conclusions import REFUSAL, conclusion
from demur.answers.markers import Statement, statements
from demur.answers.markup import bare, spoken, without_code
from demur.answers.moments import TIME
from demur.answers.phrases import concluding_number, enclosed_answer, first_clause, short_answer
from demur.answers.quantities import NUMBER, read_quantity

_RETRACTION = re.compile(
    r"\b(?:that|this|which)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|\bscratch that"
    r"|\bI (?:made (?:a mistake|an error)|was wrong|miscounted|miscalculated|misread|forgot)",
    re.I,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|on second thought|oops)\b", re.I)
# Words that talk about an answer without giving one: "the answer is correct", "... is rounded to ...".
_COMMENTARY = re.compile(
    r"(?:(?:in)?correct|wrong|reasonable|consistent|unclear|unknown|uncertain|obvious|simple|complicated"
    r"|(?:below|above)$|not (?:\d|known|clear|given|available|\w+ed\b)|either|that|what|how|always|also"
    r"|going|an? (?:integer|whole|number|fraction|bit|matter)"
    r"|the (?:same|sum|product|number|total)|(?:given|shown|found|\w+ed) "
    r"(?:as|in|by|to|on|below|above|using)|in (?:the|terms|simplest)|it depends|depends|let's|let me|we need"
    r"|to (?:find|solve|determine|calculate)|first,|step \d)(?![a-z])|[<\[][a-z ]+[>\]]$",
    re.I,
)
_VERDICT_IN_PROSE = re.compile(r"\bis (?:option )?(?:\(([A-Z])\)|([A-Z]))$|\bis (true|false|yes|no)$")


def extract(text: str) -> str | None:
    """The final answer of a reply, cleaned; None if it gives none. The last answer stated wins."""
    return _extract(text, expected=False)


def extract_number(text: str) -> str | None:
    """Like `extract`, for a reply that should hold an answer: its closing number needs no calculation."""
    return _extract(text, expected=True)


def _extract(text: str, *, expected: bool) -> str | None:
    reply = without_code(spoken(text)).strip()
    wordy = None  # a long text answer, which gives way to a crisp one stated earlier
    for statement in statements(reply):
        if statement.kind == "cut-off":
            return None
        answer = _read(statement, reply)
        if answer is None:
            if statement.kind == "phrase" and REFUSAL.search(statement.text):
                return None
        elif statement.kind == "phrase" and re.match(r"(?:[^\W\d]+ ){4}", answer):
            wordy = wordy or answer
        else:
            return _after_second_thoughts(answer, reply[statement.start :])
    closing = conclusion(reply, expected=expected) if not wordy or expected else None
    return _lone_value(reply) or closing or wordy


def _read(statement: Statement, reply: str) -> str | None:
    text = statement.text
    if statement.kind == "enclosed":
        if REFUSAL.search(text) or re.fullmatch(r"(?:your |final |the )*answer(?: here)?", bare(text), re.I):
            return None
        is_sentence = not short_answer(text[:2000]) and re.search(r"\b[a-z]{2,20} [$\d]", text[:2000])
        return (conclusion(text, expected=True) if is_sentence else None) or enclosed_answer(text)
    if r"\boxed" in text:
        return None  # an empty box: one with content has been read already
    is_last = not reply[statement.end :].strip()
    if re.match(r"\W{0,2}\d+[.)] \W{0,2}[A-Z]", text) and not is_last and _is_heading(statement, reply):
        return None
    if statement.kind == "hashes":
        return _lone_value(text) or (short_answer(text) if is_last else None)
    clause = first_clause(text)
    if is_last and re.search(r"[-+*/×=(]$", clause) and not re.fullmatch(r"[A-Z]\+*-?", clause):
        return None
    value = short_answer(text)
    if value or statement.kind == "aside":
        return value
    return _from_prose(statement, clause, reply)


def _is_heading(statement: Statement, reply: str) -> bool:
    """Whether a leading "1." numbers a heading or a list, and is no answer."""
    return statement.kind == "hashes" or bool(re.search(r"\n\W{0,4}2[.)] ", reply[statement.end :]))


def _from_prose(statement: Statement, clause: str, reply: str) -> str | None:
    """The answer in words that do not begin with a value: a whole sentence, or a text answer."""
    if not re.search(r"\w", clause) or REFUSAL.search(statement.text):
        return None
    if verdict := _VERDICT_IN_PROSE.search(clause):
        return "".join(verdict.groups(""))
    if re.search(r"\b[a-z]{2,20}:? [-$€£]{0,2}\d", statement.text) and re.search(r"\d", clause):
        if _COMMENTARY.match(clause) and not re.search(r"(?:=|\bis|:) \S*\d", statement.text):
            return None
        worked = conclusion(reply[statement.start :], expected=False)
        found = concluding_number(clause if "=" not in statement.text else statement.text)
        if worked or found:
            return worked or (found[0] if found else None)
    if _COMMENTARY.match(clause) or statement.text.rstrip("* ").endswith(":"):
        return None
    return clause if len(clause.split()) <= 12 or not re.search(r"\b(?:the|is|are|of)\b", clause) else None


def _after_second_thoughts(answer: str, rest: str) -> str | None:
    """A stated answer stands unless the reply goes on to withdraw it or to work out another."""
    if retraction := _RETRACTION.search(rest):
        return conclusion(rest[retraction.end() :], expected=True)
    if doubt := _SECOND_THOUGHT.search(rest):
        later = rest[doubt.end() :]
        if re.search(r"\b(?:so|therefore|thus)\b", later[-200:], re.I):
            return conclusion(later, expected=False) or answer
    return answer


def _lone_value(text: str) -> str | None:
    """The value of a text that is nothing else: `42`, `$5 each`, `Yes.`, `(B)`."""
    if len(text) > 100 or "?" in text:
        return None
    text = bare(text).rstrip("!")
    number = NUMBER.match(text)
    is_number = (
        number and read_quantity(text) and len(text[number.end() :].split()) <= (not number["words"]) * 2
    )
    if is_number or TIME.fullmatch(text) or re.fullmatch(r"(?i:yes|no|true|false)|\(?[A-H]\)?", text):
        return short_answer(text) or text
    return None
