"""Remove what surrounds an answer: thinking, code blocks, Markdown and LaTeX dressing."""

import re
import unicodedata

_THINKING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|scratchpad)>", re.I)
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>|</s>|<end_of_turn>|<<[^<>\n]{1,200}>>")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "⁄": "/", "’": "'", "‘": "'", "“": '"', "”": '"', "`": "", "\u200b": ""}
)
_WRAPPER = re.compile(
    r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox|boxed|fbox|operatorname) ?\{([^{}]*)\}"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"</?(?:b|i|em|strong|u|code|p)>|[☀-➿⭐\U0001f300-\U0001faff\ufe0f]", ""),
        (r"(?<!\\)\\[()\[\]]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\! ?|(?<=\d)\\,(?=\d{3})", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|(?<=\d)~", " "),
        (r"\{,\}", ","),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree", "°"),
        (r"\\approx", "≈"),
        (r"\\%", "%"),
        (r"(?:(?<=[\d)])|(?<=\b[a-z]))\*\*(?=[\d(])", "^"),
        (r"\*\*+|__+", ""),
        (r"(?<![\w)}*])([*_])([^\s*_][^*_]{0,80})(?<!\s)\1(?![\w({])", r"\2"),
        (r"\$\$", ""),
        # A closing dollar sign follows no space and precedes no digit, unlike a second price.
        (r"(?<!\\)\$([^$]{1,500})(?<![\\ ])\$(?!\d)|(?<!\\)\$ ([^$]{1,500}) \$(?!\d)", r"\1\2"),
        (r"\\\$", "$"),
    ]
]


def spoken(reply: str) -> str:
    """The reply without its thinking, special tokens and calculator notes.

    A closing tag with no opening one ends thinking that the chat template began.
    """
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _THINKING_TAG.finditer(reply):
        closing = bool(tag[1])
        if closing and not thinking:
            kept.clear()
        elif not thinking:
            kept.append(reply[position : tag.start()])
        position, thinking = tag.end(), not closing
    if not thinking:
        kept.append(reply[position:])
    return _SPECIAL_TOKEN.sub("", "\n".join(kept)).replace("\r\n", "\n").strip()


def without_code(text: str) -> str:
    """Drop fenced code, but keep a fence that holds only a short value."""
    parts = text.split("```")
    for index in range(1, len(parts), 2):
        body = parts[index].split("\n", 1)[-1].strip()
        parts[index] = body if re.fullmatch(r"[^\n=(;]{1,200}", body) else ""
    return "".join(parts)


def plain(text: str) -> str:
    """One line with ordinary signs and no emphasis, maths delimiters or LaTeX spacing."""
    text = re.sub(r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"^{{{power[0].translate(_SUPERSCRIPTS)}}}", text)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SIGNS).split())
    for _ in range(3):  # wrappers nest, as in \boxed{\textbf{5}}
        text = _WRAPPER.sub(r"\1", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def bare(text: str) -> str:
    """`plain`, and without a box, quotation marks or closing punctuation around the whole."""
    text = plain(text).rstrip(".,;:。 ")
    box = re.match(r"\\boxed ?\{", text)
    if box and closing_brace(text, box.end()) == len(text) - 1:
        text = text[box.end() : -1].strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" and text[0] not in text[1:-1]:
        text = text[1:-1].rstrip(".")
    return text


def closing_brace(text: str, start: int) -> int | None:
    """Where the brace that opened just before `start` closes."""
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return None


def nesting(text: str) -> int:
    """The greatest depth of brackets of any kind."""
    depth = deepest = 0
    for bracket in re.findall(r"[(\[{}\])]", text):
        depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
        deepest = max(deepest, depth)
    return deepest


SENTENCE_END = re.compile(
    r"(?<=[.!?。])(?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bSt\.)(?<!\bMt\.)(?<!\bMrs\.)(?<!\bRs\.)(?<!\bvs\.)"
    r"(?<!\b[a-zA-Z]\.[a-zA-Z]\.)(?<![a-z] [A-Z]\.(?= [A-Z][a-z]{1,20}\.?$))(?<!\d!)[*\"]{0,2} (?![a-z])"
)


def sentences(text: str) -> list[str]:
    """The sentences of every line, leaving out those with no letter or digit."""
    pieces = (piece.strip() for line in text.splitlines() for piece in SENTENCE_END.split(line))
    return [piece for piece in pieces if re.search(r"\w", piece)]
