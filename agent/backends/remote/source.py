"""What a server has to give: a few more tokens after a prefix, each with its top log-probs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from demur.core.backend import ModelInfo, Prompt
from demur.core.scorer import Need
from demur.core.step_rule import UNFINISHED_CHARACTER
from demur.core.trajectory import Ids, Message

TOP = 20
"""The log-probs asked for at each token; servers give no more."""
CHUNK = 32
"""The tokens asked for at a time."""

SCHEMA_REFUSED = "The server refuses this schema, so replies are validated and retried."


@dataclass(frozen=True)
class LogProbs:
    """The raw log-probs at one place: of the token chosen, and of the likeliest as (id, log-prob)."""

    chosen: float
    top: Sequence[tuple[int | None, float]]
    """The id is None where the server gave only a part of a character."""

    @classmethod
    def of(cls, chosen: float | None, top: Sequence[tuple[int | None, float | None]]) -> LogProbs | None:
        """None for missing data, which servers send as a log-prob of 0 with no alternatives."""
        ranked = sorted(((token, p) for token, p in top if p is not None), key=lambda pair: -pair[1])
        return cls(chosen, ranked[:TOP]) if chosen is not None and len(ranked) > 1 else None


@dataclass(frozen=True)
class Token:
    id: int
    text: str
    log_probs: LogProbs | None = None
    unfinished: bool = False
    """It ends inside a character, whose text comes with the token that completes it."""
    stops: bool = False
    held: bool = False
    """The server held it to a schema."""


@dataclass(frozen=True, eq=False)
class Request:
    prefix: Ids
    size: int
    seed: int = 0
    temperature: float = 0.0
    top_p: float = 1.0
    schema: str | None = None
    """A JSON Schema, as text, that all of what follows the prefix must keep to."""


@dataclass
class Chunk:
    tokens: list[Token] = field(default_factory=list)
    drawn: int = 0
    """The tokens that the server says it generated. Some may be missing from `tokens`."""
    cached: int | None = None
    """How much of the prefix it did not have to read, if it says."""
    refusal: str | None = None
    """The server's words or reason, if it refused to go on after these tokens."""
    notes: list[str] = field(default_factory=list)
    """What was given up to get it."""
    spellings: dict[int, str] = field(default_factory=dict)
    """The texts of the top tokens, from a server whose ids are made up."""

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)


class Vocabulary(Protocol):
    plain: bool
    """The model has no chat template, so a blank line ends its turn."""

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt: ...

    def encode(self, text: str, *, control: bool = False) -> Ids: ...

    @property
    def piece(self) -> Callable[[Ids], str]:
        """The text that tokens add in mid-reply."""


class Source(Protocol):
    """Requests in flight. It is used from the worker's thread alone."""

    width: int
    """How many it works on at once."""

    def send(self, request: Request) -> None: ...

    def poll(self, wait: float) -> list[tuple[Request, Chunk | Exception]]:
        """Those that have ended, after waiting no longer than `wait` seconds or one pass of the model."""

    def cancel(self, request: Request) -> None: ...

    def close(self) -> None: ...


class Dialect(Protocol):
    """One kind of server, connected. `draw` blocks, and is called from several threads."""

    info: ModelInfo
    width: int
    """How many requests to have in flight, unless the user says."""
    vocabulary_size: int | None
    """The number of token ids, if the server says."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def draw(self, request: Request) -> Chunk: ...


def to_tokens(
    ids: Sequence[int], log_probs: Sequence[LogProbs | None], stopped: bool, piece: Callable[[Ids], str]
) -> list[Token]:
    """Give ids their text. If `stopped`, the last of them ended the reply."""
    tokens: list[Token] = []
    held: Ids = ()
    for place, (token, own) in enumerate(zip(ids, log_probs, strict=True), 1):
        if stopped and place == len(ids):
            return [*tokens, Token(token, "", own, stops=True)]
        text = piece((*held, token))
        held = (*held, token) if text.endswith(UNFINISHED_CHARACTER) else ()
        tokens.append(Token(token, "" if held else text, own, unfinished=bool(held)))
    return tokens


def provided(sample: Chunk) -> frozenset[Need]:
    """What a server gives to scorers, going by a reply of its own."""
    has_log_probs = any(token.log_probs for token in sample.tokens)
    return frozenset({"text", "top-log-probs"} if has_log_probs else {"text"})


def refusal_of(choice: dict[str, Any]) -> str | None:
    """From a choice in OpenAI's form: the server's own words if it gives any, or else its reason."""
    words = (choice.get("message") or {}).get("refusal")
    if words:
        return str(words)
    reason = choice.get("finish_reason")
    return reason if reason in ("content_filter", "refusal") else None
