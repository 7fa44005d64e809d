"""The steps of a JSON value, on a server that takes a schema.

No server can resume inside a grammar. So a value is asked for whole, and its later steps are cut from the
tokens left over. After a fork or a fix the server writes freely, and a token that would break the schema is
drawn again from the top ones. Validation catches whatever still gets through.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

from demur.backends.remote.field_signals import FieldSignals
from demur.backends.remote.json_prefix import JsonPrefix, is_whole
from demur.backends.remote.source import SCHEMA_REFUSED, Chunk, LogProbs, Request, Token, Vocabulary
from demur.backends.remote.steps import ChunkedStep, PendingStep
from demur.core.jobs import Decode, Decoded
from demur.core.step_rule import LONG, LONGEST
from demur.tasks.output import Invalid, load_output

SCHEMA_BROKEN = "The server did not hold a reply to all of the schema, so replies are validated and retried."

_LONGEST_VALUE = 1024  # tokens asked for at once


class WholeValue(PendingStep):
    """From a server that writes only whole replies. Text around the value, such as a fence, is left out."""

    def __init__(self, job: Decode) -> None:
        super().__init__(job)
        assert job.grammar
        self._schema = job.grammar.schema
        self._spellings: dict[int, str] = {}

    def request(self) -> Request:
        return replace(super().request(), schema=self._schema)

    def receive(self, chunk: Chunk) -> None:
        super().receive(chunk)
        self._spellings = chunk.spellings
        if is_whole(chunk.text):
            self.finish("stop")  # some servers pad a value with spaces until the limit
        if self.end != "stop" or _keeps_to(self._schema, chunk.text):
            return
        if SCHEMA_REFUSED not in self.notes:
            self.notes.append(SCHEMA_BROKEN)
        start, end = load_output(json.loads(self._schema)).find(chunk.text)
        places = accumulate((len(token.text) for token in self.tokens), initial=0)
        self.tokens = [
            replace(token, text=token.text[max(0, start - at) : max(0, end - at)])
            for token, at in zip(self.tokens, places, strict=False)
        ]

    def outcome(self) -> Decoded:
        decoded = super().outcome()
        if not self.refusal:
            meter = FieldSignals(JsonPrefix(self._schema), self._spellings.__getitem__)
            for token in self.tokens:
                meter.add(token)
            decoded.signals |= meter.signals
        return decoded


class FieldStep(ChunkedStep):
    """One field. `context` is the longest sequence that the server can hold."""

    def __init__(
        self, job: Decode, vocabulary: Vocabulary, size: int, ahead: Iterable[Token], context: int
    ) -> None:
        super().__init__(job, vocabulary, size, ahead)
        assert job.grammar
        self._schema = job.grammar.schema
        self._value = JsonPrefix(self._schema, job.grammar.written)
        self._room = context - len(job.prefix)
        self._sends_schema = not job.grammar.written
        self._meter = FieldSignals(self._value, lambda token: vocabulary.piece((token,)))
        if is_whole(job.grammar.written):  # a fix has closed it
            self.finish("stop")

    def request(self) -> Request:
        request = super().request()
        if not self._sends_schema:
            return request
        limit = self.job.limit
        size = limit if limit < LONGEST else max(limit, min(_LONGEST_VALUE, self._room))
        return replace(request, size=size, schema=self._schema)

    def do_without_schema(self) -> bool:
        if not self._sends_schema:
            return False
        self._sends_schema = False
        self.notes.append(SCHEMA_REFUSED)
        return True

    def receive(self, chunk: Chunk) -> None:
        if self._sends_schema and self._was_held(chunk):
            chunk = replace(chunk, tokens=[replace(token, held=True) for token in chunk.tokens])
        elif self._sends_schema:
            self.notes.append(SCHEMA_BROKEN)
        self._sends_schema = False
        super().receive(chunk)

    def outcome(self) -> Decoded:
        decoded = super().outcome()
        if not self.refusal:
            decoded.signals |= self._meter.signals
        return decoded

    def _was_held(self, chunk: Chunk) -> bool:
        """A value that was cut off can be judged only by how it opens: servers order keys differently."""
        if is_whole(chunk.text) or any(token.stops for token in chunk.tokens):
            return _keeps_to(self._schema, chunk.text)
        return self._value.allows(chunk.text.lstrip()[:1])

    def _ends_before(self, token: Token) -> bool:
        too_long = len(self.tokens) >= LONG and not self.tokens[-1].unfinished and not token.stops
        return too_long or super()._ends_before(token)

    def _allows(self, token: Token) -> bool:
        if not super()._allows(token):
            return False
        if token.held or self._value.lost:
            return True
        return self._value.may_end if token.stops else self._value.allows(token.text)

    def _replace_next(self) -> None:
        if self._value.may_end and super()._allows(self.ahead[0]):  # a bare number, and then something else
            self.finish("stop")
        else:
            super()._replace_next()

    def _alternatives(self, log_probs: LogProbs) -> list[tuple[Token, float]]:
        """With none among the top tokens, the start of whatever the schema forces."""
        found = super()._alternatives(log_probs)
        forced = "" if found else self._value.forced
        if not forced:
            return found
        token_id = self.vocabulary.encode(forced)[0]
        at_most = log_probs.top[-1][1]
        token = Token(token_id, self.vocabulary.piece((token_id,)), LogProbs(at_most, log_probs.top))
        return (
            [(token, at_most)] if token.text and forced.startswith(token.text) and self._allows(token) else []
        )

    def _take(self, token: Token) -> None:
        super()._take(token)
        if self.end == "nan":
            return
        self._meter.add(token)
        if token.text and is_whole(self._value.text):
            self.finish("stop")


def _keeps_to(schema: str, text: str) -> bool:
    try:
        load_output(json.loads(schema)).validate(text)
    except Invalid:
        return False
    return True
