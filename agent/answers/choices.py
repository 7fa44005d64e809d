"""Which of several options a reply picks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase

from demur.answers.comparison import equivalent
from demur.answers.conclusions import REFUSAL, TAIL, conclusion
from demur.answers.markers import statements
from demur.answers.markup import bare, sentences, spoken
from demur.answers.phrases import first_clause, short_answer
from demur.answers.quantities import read_quantity

_OPTION_STYLES = [
    re.compile(style, re.M)
    for style in (
        r"^[ \t*-]{0,8}\(?([A-Za-z])[).:]\**[ \t]",
        r"(?<!\S)\(([A-Za-z])\)",
        r"(?<!\S)([A-Za-z])\)",
        r"(?<!\S)(?:(?<![a-z] )|(?!A))([A-Z])[.:](?=\s)",  # not the end of "... leaves A."
    )
]
_LONE_LETTER = re.compile(r"(?:(?:option|choice|letter) )?[(\[]?([a-z])[)\]]?", re.I)
_LETTER_IN_TEXT = re.compile(
    r"(?i:\b(?:option|choice|letter) )\(?([A-Z]|[b-h])\b|(?<![\w)])\(([A-Za-z])\)"
    r"|(?<![\w(])([A-Z])\)|^([a-z])\)|^([A-Z])(?=[.:,] | - | (?:is|or|and|because)\b)"
    r"|\b(?:is|be|it's|pick|choose|select|with|or|and|so) ([A-Z])"
    r"(?=$|[.,;:!)]| (?:or|and|because|since|as)\b)"
)
_DENIED_BEFORE = re.compile(
    r"(?:\bnot|n't|\bnever|\bneither|\bnor|\brather than|\binstead of|\bnon|\brules? out|\beliminate)"
    r"[ -](?:(?:an?|the|about|be|really|option|choice) )*[(\"']?$",
    re.I,
)
_DENIED_AFTER = re.compile(r"\)? (?:is|are) (?:wrong|incorrect|ruled out|not\b)|\)? (?:isn't|cannot|can't)")


def extract_choice(text: str, choices: Sequence[str]) -> str | None:
    """The element of `choices` that a reply picks, by its text or by its letter (A for the first)."""
    letters = [ascii_uppercase[index : index + 1] for index in range(len(choices))]
    index = _pick(text, letters, choices)
    return None if index is None else choices[index]


def extract_letter(text: str, options: Mapping[str, str]) -> str | None:
    """The letter of the option that a reply picks. With no options, any letter that it gives."""
    letters = list(options or ascii_uppercase)
    index = _pick(text, [letter.upper() for letter in letters], [options.get(key, "") for key in letters])
    return None if index is None else letters[index]


def listed_options(question: str) -> dict[str, str]:
    """The options written in a question, by capital letter: the longest run A, B, C… of at least two."""
    best: list[re.Match[str]] = []
    for style in _OPTION_STYLES:
        run: list[re.Match[str]] = []
        for label in style.finditer(question):
            position = ord(label[1].upper()) - ord("A")
            if position == 0:
                run = [label]
            elif position == len(run):
                run.append(label)
                best = run if len(run) >= len(best) else best
    ends = [label.start() for label in best[1:]] + [len(question)]
    return {
        label[1].upper(): _option_text(question[label.end() : end])
        for label, end in zip(best, ends, strict=False)
    }


def _option_text(text: str) -> str:
    line = text.strip().partition("\n")[0]
    return line.removesuffix(" or").strip().rstrip(",;?")


def _pick(text: str, letters: Sequence[str], labels: Sequence[str]) -> int | None:
    reply = spoken(text)
    labels = [bare(label) for label in labels]
    if len(reply) <= TAIL and (exact := _exactly(bare(reply), labels)):
        return exact.pop()  # even if the option reads like a refusal
    for passage, is_decisive in _passages(reply):
        picked = _picked(passage, letters, labels)
        if len(picked) == 1:
            return picked.pop()
        if picked or is_decisive:
            return None
    return None


def _passages(reply: str) -> Iterator[tuple[str, bool]]:
    """Where to look, best first, and whether to give up if no option is named there."""
    for statement in statements(reply):
        if statement.kind == "cut-off":
            yield "", True
        elif statement.kind == "enclosed":
            yield statement.text[:TAIL], bool(statement.text.strip())
        elif statement.kind != "hashes" or statement.end == len(reply):
            is_value = statement.kind == "phrase" and short_answer(statement.text) is not None
            yield statement.text, is_value
    tail = reply[-TAIL:]
    said = [sentence for sentence in sentences(tail) if not sentence.endswith("?")]
    if not said or REFUSAL.search(said[0]) or REFUSAL.search(said[-1]):
        return
    if len(_OPTION_STYLES[0].findall(tail)) > 1 and _OPTION_STYLES[0].match(tail.splitlines()[-1]):
        return  # it ends while going through the options
    if _LONE_LETTER.fullmatch(bare(said[0])) and not _OPTION_STYLES[0].search(tail, 1):
        yield said[0], False
    yield conclusion(reply, expected=False) or "", False
    yield said[-1], False
    if len(said) <= 2 or reply.endswith((".", "!", "?")):
        yield " ".join(said), False


def _picked(passage: str, letters: Sequence[str], labels: Sequence[str]) -> set[int]:
    """Every option that a passage stands for, by the most direct reading that gives any."""
    whole, clause = bare(passage), first_clause(passage)
    for text in (whole, clause):
        if exact := _exactly(text, labels):
            return exact
        if letter := _LONE_LETTER.fullmatch(text):
            return _lettered(letter[1], letters, labels)
    for text in (clause, whole):
        if picked := _by_letter(text, letters, labels):
            return picked
        is_denial = _LETTER_IN_TEXT.match(text)  # "(A) is wrong" is not the value A
        if picked := (set() if is_denial else _by_value(text, labels)) or _by_mention(text, labels):
            return picked
    return set()


def _exactly(text: str, labels: Sequence[str]) -> set[int]:
    for fold in (str, str.casefold):
        for index, label in enumerate(labels):
            if label and fold(label) == fold(text):
                return {index}
    return set()


def _lettered(letter: str, letters: Sequence[str], labels: Sequence[str]) -> set[int]:
    """The option with this letter; where the labels are letters themselves, they come first."""
    for names in ([label.strip("()") for label in labels], letters):
        if found := {index for index, name in enumerate(names) if name.upper() == letter.upper()}:
            return found
    return set()


def _by_letter(text: str, letters: Sequence[str], labels: Sequence[str]) -> set[int]:
    picked: set[int] = set()
    for found in _LETTER_IN_TEXT.finditer(text):
        if not _is_denied(text, *found.span(found.lastindex or 0)):
            picked |= _lettered("".join(found.groups("")), letters, labels)
            after = text[found.end() :].lstrip(").:,- ").casefold()
            named = {
                index for index, label in enumerate(labels) if len(label) > 1 and label.casefold() == after
            }
            if picked and not picked & named:
                picked |= named  # the letter of one option with the text of another is ambiguous
    return picked


def _by_value(text: str, labels: Sequence[str]) -> set[int]:
    for value in (text, short_answer(text)):
        if value and (found := {i for i, label in enumerate(labels) if label and equivalent(value, label)}):
            return found
    return set()


def _by_mention(text: str, labels: Sequence[str]) -> set[int]:
    """The labels named and not denied. Longer ones are read first: `not spam` does not name `spam`."""
    text = re.sub(r"\bnot an? ", "not ", text.casefold().replace("n't ", " not ").replace("_", " "))
    picked = set()
    for index, label in sorted(enumerate(labels), key=lambda option: -len(option[1])):
        if not label or re.fullmatch(r"\(?[A-Za-z]\)?", label):
            continue
        words = re.escape(re.sub(r"\bnot an? ", "not ", label.casefold().replace("_", " ")))
        start = r"(?<![\w.,/-])" if read_quantity(label) else r"(?<!\w)"
        mention = re.compile(rf"{start}{words}(?!\w|[.,/]\d)")
        if any(not _is_denied(text, *found.span()) for found in mention.finditer(text)):
            picked.add(index)
        text = mention.sub("…", text)
    return picked


def _is_denied(text: str, start: int, end: int) -> bool:
    return bool(_DENIED_BEFORE.search(text[max(start - 40, 0) : start]) or _DENIED_AFTER.match(text, end))
