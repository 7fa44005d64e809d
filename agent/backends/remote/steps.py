"""A step being cut from the tokens that a server sends, by the same rule as in the local engine."""

from __future__ import annotations

import math
import random
import re
from collections import deque
from collections.abc import Iterable

from demur.backends.remote.signals import measure
from demur.backends.remote.source import Chunk, LogProbs, Request, Token, Vocabulary
from demur.backends.remote.vocabulary import CONTROL
from demur.core.jobs import Decode, Decoded
from demur.core.json_fields import ends_field
from demur.core.plain_turns import ends_turn
from demur.core.seeds import derive_seed
from demur.core.step_rule import UNFINISHED_CHARACTER
from demur.core.trajectory import Ending

_TRIAL = 4  # tokens, enough for any character


class PendingStep:
    """A step in the making. Alone it takes a whole reply, from a server that cannot continue a prefix."""

    def __init__(self, job: Decode) -> None:
        self.job = job
        self.tokens: list[Token] = []
        self.ahead: deque[Token] = deque()
        """Generated and not yet taken. Once the step is done, they are the start of the next."""
        self.wasted = 0
        self.reprefilled = 0
        self.seconds = 0.0
        self.refusal: str | None = None
        self.notes: list[str] = []
        self.end: Ending | None = None if job.limit > 0 else "budget"
        self.done = job.limit < 1

    def request(self) -> Request:
        job = self.job
        return Request(job.prefix, job.limit, job.seed, job.temperature, job.top_p)

    def receive(self, chunk: Chunk) -> None:
        self.tokens = chunk.tokens
        self.wasted = max(0, chunk.drawn - len(chunk.tokens))
        self.finish("stop" if chunk.tokens and chunk.tokens[-1].stops else "budget")

    def refuse(self, chunk: Chunk) -> None:
        """The server would not go on. All that it wrote until then belongs to this step."""
        self.tokens += chunk.tokens
        self.refusal = chunk.refusal
        self.finish("empty")

    def do_without_schema(self) -> bool:
        """After a request was refused. False if it had no schema to blame."""
        return False

    def proceed(self) -> None:
        if self.job.on_text and self.tokens:
            self.job.on_text("".join(token.text for token in self.tokens))

    def finish(self, end: Ending | None) -> None:
        self.end = end
        self.done = True

    def outcome(self) -> Decoded:
        ids = [token.id for token in self.tokens]
        texts = [token.text for token in self.tokens]
        signals = measure(self.job.scorers, self.tokens)
        return Decoded(
            ids, texts, signals, self.end, self.reprefilled, self.seconds, self.refusal, self.notes
        )


class ChunkedStep(PendingStep):
    """One step. Each request's seed follows from the job's and its place, so asking again changes nothing."""

    def __init__(self, job: Decode, vocabulary: Vocabulary, size: int, ahead: Iterable[Token]) -> None:
        super().__init__(job)
        self.vocabulary = vocabulary
        self.size = size
        self.ahead.extend(ahead)
        self.written = ""
        self.labels = [vocabulary.piece(ids).strip() for ids in job.options]
        self._seen = job.seen

    def request(self) -> Request:
        job = self.job
        ids = self._ids()
        size = self.size
        if self.labels or (not ids and (job.banned or job.previous)):  # all after a refused token is lost
            size = min(size, max([_TRIAL, *(len(part) + 1 for part in (*job.banned, *job.options))]))
        seed = derive_seed(job.seed, len(ids))
        return Request(job.prefix + ids, min(size, job.limit - len(ids)), seed, job.temperature, job.top_p)

    def receive(self, chunk: Chunk) -> None:
        self.ahead.extend(chunk.tokens)
        while self.ahead and self.ahead[-1].unfinished:  # no server goes on from inside a character
            self.ahead.pop()
        self.wasted += max(chunk.drawn, len(chunk.tokens)) - len(self.ahead)
        length = len(self.job.prefix) + len(self.tokens)
        if chunk.cached is not None:
            self.reprefilled += max(0, min(self._seen, length - 1) - chunk.cached)
        self._seen = length + len(self.ahead)
        if not self.ahead:
            self.finish("budget")

    def proceed(self) -> None:
        """Take tokens until the step ends or they run out."""
        before = len(self.tokens)
        while self.ahead and not self.done:
            if not self._allows(self.ahead[0]):
                self._replace_next()
            elif self._ends_before(self.ahead[0]):
                self.finish(None)
            else:
                self._take(self.ahead.popleft())
        if len(self.tokens) > before:
            super().proceed()

    def _ids(self) -> tuple[int, ...]:
        return tuple(token.id for token in self.tokens)

    def _ends_before(self, token: Token) -> bool:
        if token.stops or self.job.options or (self.tokens and self.tokens[-1].unfinished):
            return False
        if self.job.grammar:
            return bool(self.written.strip()) and ends_field(self.job.grammar.written + self.written)
        if self.job.stop and re.search(self.job.stop, self.written):
            return True
        return self.job.ends_before(self.written, len(self.tokens), _shown(token))

    def _take(self, token: Token) -> None:
        if token.log_probs and math.isnan(token.log_probs.chosen):
            self.ahead.appendleft(token)
            self.finish("nan")
            return
        self.tokens.append(token)
        self.written += token.text
        if token.stops or (self.vocabulary.plain and ends_turn(self.written, self.job.previous)):
            self.finish("stop")
        elif len(self.tokens) >= self.job.limit:
            self.finish("budget")

    def _allows(self, token: Token) -> bool:
        job = self.job
        if job.banned and (*self._ids(), token.id) in job.banned:
            return False
        if self.labels:
            text = (self.written + token.text).lstrip()
            if token.stops:
                return text in self.labels
            return bool(text or token.unfinished) and any(label.startswith(text) for label in self.labels)
        if self.tokens or job.previous is None:
            return True
        return not token.stops and job.previous.ends_before(_shown(token))

    def _replace_next(self) -> None:
        """Draw again among the top tokens that may come here. If none may, the server's choice stands."""
        if self.written.strip() in self.labels:
            self.finish("stop")
            return
        log_probs = self.ahead[0].log_probs
        inside_character = bool(self.tokens) and self.tokens[-1].unfinished
        alternatives = self._alternatives(log_probs) if log_probs and not inside_character else []
        if not alternatives:
            self.labels = []  # a free reply, in which the task looks for its answer
            self._take(self.ahead.popleft())
            return
        self.wasted += len(self.ahead) - 1  # the new token stands in for the refused one
        self.ahead.clear()
        self._take(self._sample(alternatives))

    def _alternatives(self, log_probs: LogProbs) -> list[tuple[Token, float]]:
        """The top tokens that may come next, each with its log-prob, the likeliest first."""
        found = []
        for token_id, log_prob in log_probs.top:
            if token_id is None:
                continue
            text = self.vocabulary.piece((token_id,))
            if not text or UNFINISHED_CHARACTER in text or CONTROL.fullmatch(text):
                continue
            token = Token(token_id, text, LogProbs(log_prob, log_probs.top))
            if self._allows(token):
                found.append((token, log_prob))
        return found

    def _sample(self, alternatives: list[tuple[Token, float]]) -> Token:
        likeliest, highest = alternatives[0]
        temperature = self.job.temperature
        if not temperature:
            return likeliest
        weights = [math.exp((log_prob - highest) / temperature) for _, log_prob in alternatives]
        rng = random.Random(derive_seed(self.job.seed, len(self.tokens), "again"))
        return rng.choices(alternatives, weights)[0][0]


def _shown(token: Token) -> str:
    return UNFINISHED_CHARACTER if token.unfinished else token.text
