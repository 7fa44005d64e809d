"""Words in which a model says that it does not know, or was not given what it needs."""

from __future__ import annotations

import re

_NOT = r"(?: not|n't|n’t)"
_ADMISSION = re.compile(
    rf"(?i)\b(?:I|we) (?:do{_NOT}|have no) (?:know|idea|(?:have )?(?:\w+ ){{0,4}}(?:information|data|record))"
    rf"|\bI(?: am|'m|’m) (?:not (?:aware|familiar|sure)|unaware|unable to (?:find|determine))"
    rf"|\b(?:I|we) (?:could{_NOT}|can ?not|can't) (?:find|determine|tell|calculate|say)"
    r"|\b(?:can ?not|can't) be (?:determined|answered|solved|calculated)"
    r"|\b(?:impossible|not possible|no way) to (?:determine|tell|say|know|answer|solve|calculate)"
    rf"|{_NOT} (?:\w+ )?enough (?:information|data|detail)|\binsufficient (?:information|data)"
    r"|\b(?:need|require)s? (?:more|additional) (?:information|detail)"
    rf"|\bno (?:\w+ ){{0,2}}(?:information|mention|record)\b"
    rf"|\b(?:text|passage|file|problem|question|information)\b[^.]{{0,30}} do(?:es)?{_NOT} "
    r"(?:say|state|mention|specify|provide|give|include|contain)"
    rf"|\b(?:is|are|was|were){_NOT} (?:\w+ly )?(?:provided|specified|mentioned|stated|given in)"
)
_BARE = re.compile(r"(?i)\W*(?:unknown|not (?:known|stated|specified|mentioned|given))\b|.* is unknown\W*$")


def admits(text: str) -> bool:
    """Whether a sentence, or a few words, say that there is no answer to give."""
    return bool(_ADMISSION.search(text) or _BARE.match(text))
