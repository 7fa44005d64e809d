"""The short final answer of a reply."""

import re

from demur.answers.conclusions import REFUSAL, TAIL, concluding_number, conclusion
from demur.answers.letters import HEDGED
from demur.answers.markers import DIGRESSION, MAX_PHRASE, Statement, statements
from demur.answers.markup import bare, sentences, spoken, without_code
from demur.answers.moments import TIME
from demur.answers.notation import is_maths
from demur.answers.phrases import first_clause, short_answer
from demur.answers.quantities import NUMBER, read_quantity, readings

_RETRACTION = re.compile(
    r"(?i)\b(?:that|this|which)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|\bscratch that"
    r"|\bI (?:made (?:a mistake|an error)|was wrong|miscounted|miscalculated|misread|forgot)"
)
# Words that talk about an answer without giving one: "the answer is correct", "... is rounded to ...".
_COMMENTARY = re.compile(
    r"(?i)(?:(?:in)?correct|wrong|reasonable|consistent|unclear|unknown|uncertain|obvious|simple|complicated"
    r"|(?:below|above)$|not (?:\d|known|clear|given|available|\w+ed\b)|either|that|what|how|always|also"
    r"|going|an? (?:integer|whole|number|fraction|bit|matter)"
    r"|the (?:same|sum|product|number|total)|(?:given|shown|found|\w+ed) "
    r"(?:as|in|by|to|on|below|above|using)|in (?:the|terms|simplest)|it depends|depends|let's|let me|we need"
    r"|to (?:find|solve|determine|calculate)|first,|step \d)(?![a-z])|[<\[][a-z ]+[>\]]$"
)
# A subject and a verb before the first number. Without them the number is part of a name: "type 2 diabetes".
_SENTENCE = re.compile(
    r"(?!.*\b(?:is|be) (?:\w+ than(?: or equal to)?|between) [-$]?\d)(?=.* [-$€£]{0,2}\d)"  # but no bound
    r"(?:(?i:I|we|you|s?he|it|they|there|so) |(?i:after|if|since|first)\b.*,|[^\W\d]\D*?(?::| (?:is|are|were"
    r"|[a-z]+(?:[^su]s|ed)|ha(?:s|d|ve)|be|did|will|can|must|made|got|took|paid|spent|sold|bought|ate|gave"
    r"|won|lost|ran|read|cost|left)\b)|[A-Z][a-z]+ (?!than|least|most|to)[a-z]+ (?:\$\d|\d\S* [a-z]+s\b))"
)
_SYMBOLS = re.compile(r"[-+*/×÷=<>≤≥≠()\[\]{}#@&%^|~ ]+")
_VERDICT_IN_PROSE = re.compile(r"\bis (?:option )?(?:\(([A-Z])\)|([A-Z]))$|\bis (true|false|yes|no)$")
_CLOSING_VERDICT = re.compile(
    r"\b(?:(?:is|to|matches) option|correct (?:statement|option|choice) is) \(([A-Z])\)"
    r"|^(?:So|Therefore|Thus|Hence)\b.*\b(?:expression|result|statement)\b.*"
    r" (?:is|evaluates to) `?(True|False)`?$"
)


def extract(text: str) -> str | None:
    """Find the final answer of a reply. The last answer that it states as its own wins.

    Args:
        text: The reply, with or without its thinking.

    Returns:
        The answer without markup or explanation; None if the reply gives none.

    Example:
        >>> extract("She walks 6 km at 2 km/h, so the answer is **3 hours**.")
        '3 hours'
    """
    return _extract(text, expected=False)


def extract_number(text: str) -> str | None:
    """Like `extract`, for a reply that should hold an answer: its closing number needs no calculation.

    Args:
        text: The reply, with or without its thinking.

    Returns:
        What `extract` finds, or else the number that the reply concludes with, or None.

    Example:
        >>> extract_number("She has 12 more apples after 3 days.")
        '12'
    """
    return _extract(text, expected=True)


def _extract(text: str, *, expected: bool) -> str | None:
    reply = without_code(spoken(text)).strip()
    wordy = None  # a long text answer, which gives way to a crisp one stated earlier
    for statement in statements(reply):
        answer = _enclosed(statement.text) if statement.kind == "enclosed" else _stated(statement, reply)
        is_refusal = answer is None and statement.kind == "phrase" and REFUSAL.search(statement.text)
        is_hedge = HEDGED.match(first_clause(statement.text[:MAX_PHRASE]))
        if statement.kind == "cut-off" or is_refusal or is_hedge:
            return None
        is_wordy = answer and re.match(r"(?:[^\W\d]+ ){4}\D*$", answer) and not readings(answer)
        if is_wordy and statement.kind == "phrase":
            wordy = wordy or answer
        elif answer:
            return _after_second_thoughts(answer, reply[statement.start :])
    closing = conclusion(reply, expected=expected) if not wordy or expected else None
    return _lone_value(reply) or _closing_verdict(reply) or closing or wordy


def _closing_verdict(reply: str) -> str | None:
    """The option or truth value that the last sentence of some reasoning arrives at."""
    said = sentences(reply[-TAIL:])
    last = bare(said[-1]) if len(said) > 1 else ""
    verdict = _CLOSING_VERDICT.search(last)
    is_plain = verdict and len(re.findall(r"\([A-Z]\)", last)) <= 1 and not last.endswith("?")
    return "".join(verdict.groups("")) if verdict and is_plain else None


def _enclosed(content: str) -> str | None:
    """The cleaned content of a box, tag or field, all of which is the answer."""
    text = bare(content)
    if REFUSAL.search(text) or re.fullmatch(r"(?i)(?:your |final |the )*answer(?: here)?|[?…_. ]*", text):
        return None
    if len(text) > MAX_PHRASE or (is_maths(text) and not re.search(r"[=≈]|[A-Z]\)| or ", text)):
        quantity = read_quantity(text)
        return quantity.short if quantity else text
    inner = next(statements(text), None)
    value = short_answer(inner.text if inner else text)
    return value or (_SENTENCE.match(text) and conclusion(content, expected=True)) or text


def _stated(statement: Statement, reply: str) -> str | None:
    """The answer in the words after a marker."""
    text, later = statement.text, reply[statement.end :].strip()
    is_list = statement.kind == "hashes" or re.search(r"(?m)^\W{0,4}2[.)] ", later)
    if r"\boxed" in text or (later and is_list and re.match(r"\W{0,2}\d+[.)] \W{0,2}[A-Z]", text)):
        return None  # a box with content has been read already, and this "1." numbers a heading
    if statement.kind == "hashes":
        return _lone_value(text) or (None if later else short_answer(text))
    if _SYMBOLS.fullmatch(bare(text)) and re.search(r"[.)\]}<>=][*`]*$", text.rstrip()):
        return bare(text)
    clause = first_clause(text)
    if not later and re.search(r"[-+*/×=(]$", clause) and not re.fullmatch(r"[A-Z]\+*-?", clause):
        return None
    return short_answer(text) or _from_prose(statement, clause, reply)


def _from_prose(statement: Statement, clause: str, reply: str) -> str | None:
    """The answer in words that do not begin with a value: a whole sentence, or a text answer."""
    if statement.kind != "phrase" or not re.search(r"\w", clause) or REFUSAL.search(statement.text):
        return None
    if verdict := _VERDICT_IN_PROSE.search(clause):
        return "".join(verdict.groups(""))
    is_commentary = _COMMENTARY.match(clause)
    if _SENTENCE.match(clause) and (not is_commentary or re.search(r"(?:=|\bis|:) \S*\d", statement.text)):
        worked = conclusion(reply[statement.start :], expected=False)
        number, _ = concluding_number(clause if "=" not in statement.text else statement.text)
        if worked or number:
            return worked or number
    if is_commentary or statement.text.rstrip("* ").endswith(":"):
        return None
    return clause if len(clause.split()) <= 12 or not re.search(r"\b(?:the|is|are|of)\b", clause) else None


def _after_second_thoughts(answer: str, rest: str) -> str | None:
    """A stated answer stands unless the reply goes on to withdraw it or to work out another."""
    own_words = "\n".join(sentence for sentence in sentences(rest[:TAIL]) if not DIGRESSION.match(sentence))
    _, *retractions = _RETRACTION.split(own_words + rest[TAIL:], maxsplit=1)
    if retractions:
        return conclusion(retractions[0], expected=True)
    _, *doubts = re.split(r"(?i)\b(?:wait|actually|on second thought|oops)\b", rest, maxsplit=1)
    if doubts and re.search(r"\b(?:so|therefore|thus)\b", doubts[0][-200:], re.I):
        return conclusion(doubts[0], expected=False) or answer
    return answer


def _lone_value(text: str) -> str | None:
    """The value of a text that is nothing else: `42`, `$5 each`, `Yes.`, `(B)`."""
    text = bare(text).rstrip("!") if len(text) <= 100 and "?" not in text else ""
    number = NUMBER.match(text)
    is_number = number and readings(text) and text[number.end() :].count(" ") <= (0 if number["words"] else 3)
    if is_number or TIME.fullmatch(text) or re.fullmatch(r"(?i:yes|no|true|false)|\(?[A-H]\)?", text):
        return short_answer(text) or text
    return None
