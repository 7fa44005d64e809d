"""A backend that plays given replies, so that an application can test its own code with no model."""

from __future__ import annotations

import math
import random
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher

from demur import prompts
from demur.backends.remote.source import TOP, Chunk, LogProbs, Request, Token
from demur.backends.remote.stepper import Stepper
from demur.core.backend import ModelInfo, Prompt
from demur.core.scorer import Need
from demur.core.trajectory import Ids, Message
from demur.errors import InputError

__all__ = ["Scripted"]

Replies = str | Sequence[str] | Mapping[str, float]

_WORD = re.compile(r" ?\w+|\n+| ?[^\w\s]|\s")
_END = 0
_REPLY = 1
_RETRY = prompts.render("retry", messages=[]).partition("\n")[0]
_NEVER = -30.0  # the log-prob of what no reply says
_FALL = 0.05  # of a listed reply's weight, against the one before it


class Scripted(Stepper):
    """A stand-in for a model, which can only say the replies that it is given.

    It says the likeliest first. When the agent goes back or asks again, it says another that fits what is
    already written. Steps, checks, votes and the log all work as they do with a model.

    Args:
        replies: A reply; a list of them, each far likelier than the next; a mapping from reply to
            probability; or a function from the question to one of those.

    Example:
        >>> agent = Agent(backend=Scripted(['{"total": -5}', '{"total": 5}']))
        >>> agent.solve("Any text.", output=Invoice, checks=[lambda attempt: attempt.value.total > 0]).value
        Invoice(total=5.0)
    """

    def __init__(self, replies: Replies | Callable[[str], Replies]) -> None:
        if not callable(replies):
            _weights(replies)
        model = _Model(replies)
        gives: frozenset[Need] = frozenset({"text", "top-log-probs"})
        info = ModelInfo("scripted", None, "scripted", "none", 2**20, gives, constrains=True)
        super().__init__(model, model, info, chunk=1)


def _weights(replies: Replies) -> dict[str, float]:
    if isinstance(replies, str):
        return {replies: 1.0}
    if not (isinstance(replies, Sequence | Mapping) and replies and all(isinstance(r, str) for r in replies)):
        raise InputError("Scripted takes a reply as text, a list of them, or a mapping to probabilities.")
    if isinstance(replies, Sequence):
        return {reply: _FALL**place for place, reply in reversed(list(enumerate(replies)))}
    if min(replies.values()) <= 0:
        raise InputError("Scripted takes probabilities above 0.")
    return dict(replies)


class _Model:
    """A token is a word or a mark. A prompt is one token for the conversation, and one that ends it."""

    plain = False
    width = 64

    def __init__(self, replies: Replies | Callable[[str], Replies]) -> None:
        self._replies = replies
        self._texts = ["", ""]
        self._ids: dict[str, int] = {}
        self._chats: dict[int, list[Message]] = {}
        self._sent: list[Request] = []
        self._lock = threading.Lock()

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        chat = self._id(repr(messages))
        self._chats[chat] = list(messages)
        return Prompt((chat, _REPLY))

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return tuple(map(self._id, _WORD.findall(text)))

    def piece(self, ids: Ids) -> str:
        return "".join(self._texts[token] for token in ids)

    def send(self, request: Request) -> None:
        self._sent.append(request)

    def poll(self, wait: float) -> list[tuple[Request, Chunk | Exception]]:
        sent, self._sent = self._sent, []
        return [(request, Chunk([self._next(request)], drawn=1)) for request in sent]

    def cancel(self, request: Request) -> None:
        self._sent = [other for other in self._sent if other is not request]

    def close(self) -> None:
        self._sent = []

    def _id(self, text: str) -> int:
        with self._lock:
            if text not in self._ids:
                self._ids[text] = len(self._texts)
                self._texts.append(text)
            return self._ids[text]

    def _next(self, request: Request) -> Token:
        chances: dict[int, float] = defaultdict(float)
        for rest, weight in self._endings(self._chats[request.prefix[0]], self.piece(request.prefix[2:])):
            word = _WORD.match(rest)
            chances[self._id(word[0]) if word else _END] += weight
        total = sum(chances.values())
        ranked = sorted(chances, key=chances.__getitem__, reverse=True)
        top = [(token, math.log(chances[token] / total)) for token in ranked]
        token, log_prob = top[0]
        if request.temperature:
            weights = [math.exp((each - log_prob) / request.temperature) for _, each in top]
            token, log_prob = random.Random(request.seed).choices(top, weights)[0]
        log_probs = LogProbs(log_prob, [*top, (None, _NEVER)][:TOP])
        return Token(token, self._texts[token], log_probs, stops=token == _END)

    def _endings(self, chat: list[Message], written: str) -> list[tuple[str, float]]:
        """How each reply that fits would go on. One that was shown to the model as failed is left out."""
        replies = _weights(self._replies(_question(chat)) if callable(self._replies) else self._replies)
        failed = chat[-2]["content"] if _is_retry(chat) else None
        fresh = {reply: weight for reply, weight in replies.items() if reply.strip() != failed} or replies
        fitting = [(reply[len(written) :], w) for reply, w in fresh.items() if reply.startswith(written)]
        return fitting or [(_after(max(fresh, key=fresh.__getitem__), written), 1.0)]


def _is_retry(chat: list[Message]) -> bool:
    return len(chat) > 2 and chat[-1]["content"].startswith(_RETRY)


def _question(chat: list[Message]) -> str:
    return chat[-3 if _is_retry(chat) else -1]["content"]


def _after(reply: str, written: str) -> str:
    """The rest of a reply, after text that a mend or a hint has made differ from it."""
    words = _WORD.findall(reply)
    said = [word.lstrip(" ") for word in _WORD.findall(written)]
    scripted = [word.lstrip(" ") for word in words]
    blocks = SequenceMatcher(None, said, scripted, autojunk=False).get_matching_blocks()[:-1]
    sure = [block for block in blocks if block.size >= min(2, len(said)) or words[block.b] in ",]}"]
    shift = sure[-1].b - sure[-1].a if sure else 0
    return "".join(words[len(said) + shift :])
