"""OpenAI's chat route, which any server has. It writes only whole replies, and gives no ids.

A prompt's "ids" are its messages, four bytes to each. That is about a token, and needs no table, so a
recording made by one process can be carried on by another. A written token's id is a hash of its text.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from demur.backends.remote import trial
from demur.backends.remote.endpoint import Endpoint
from demur.backends.remote.gbnf import portable
from demur.backends.remote.negotiation import (
    Body,
    Concession,
    Concessions,
    Negotiator,
    log_prob_count,
    notes_on,
    sampling,
)
from demur.backends.remote.source import Chunk, Request, Token, refusal_of
from demur.backends.remote.table import JOINER, Entry, log_probs_of
from demur.backends.templates import without_system_role
from demur.core.backend import Prompt
from demur.core.seeds import derive_seed
from demur.core.trajectory import Ids, Message
from demur.errors import ModelError

_BYTES = 4
_GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


class Chat:
    width = 8
    plain = False
    vocabulary_size: int | None = None

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.vocabulary = self
        self._negotiator = Negotiator(self._body, self._post)
        self._context = endpoint.card.get("max_model_len") or endpoint.card.get("context_length")
        reply = self.draw(Request(self.encode_chat(_GREETING, None).ids, 16, schema=trial.SCHEMA))
        found = trial.Trial(reply, constrains=f'"{trial.KEY}"' in reply.text)
        self.info = endpoint.describe("openai", found, self._context, continues=False)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        data = text.encode()
        return tuple(int.from_bytes(data[at : at + _BYTES]) for at in range(0, len(data), _BYTES))

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        turns = [[m["role"], m["content"].replace("<|", f"<{JOINER}|")] for m in messages]
        return Prompt(self.encode(json.dumps(turns, ensure_ascii=False, separators=(",", ":"))))

    def piece(self, ids: Ids) -> str:
        return b"".join(token.to_bytes(_BYTES).lstrip(b"\0") for token in ids).decode(errors="replace")

    def draw(self, request: Request) -> Chunk:
        """A reply that is cut off by hidden reasoning shows that the model needs room for that."""
        reply, conceded = self._negotiator.ask(request)
        lost = 0
        if Concession.ROOM_TO_REASON not in conceded and _reasons(reply):
            self._negotiator.standing |= {Concession.ROOM_TO_REASON}
            if reply["choices"][0].get("finish_reason") == "length":
                lost = _generated(reply)
                reply, conceded = self._negotiator.ask(request)
        chunk = self._read(reply, request.size, Concession.ROOM_TO_REASON in conceded)
        return replace(chunk, drawn=chunk.drawn + lost, notes=notes_on(request, conceded))

    def _read(self, reply: Any, size: int, had_room: bool) -> Chunk:
        """Hidden tokens follow the reply's own, with no text, as far as `size` allows."""
        choice = reply["choices"][0]
        reason = choice.get("finish_reason")
        if reason in ("error", "abort"):
            raise ModelError(
                f"The server at {self.endpoint.client.url} ended a reply with {reason!r}. See its log."
            )
        refusal = refusal_of(choice)
        message = (choice.get("message") or {}) if refusal else choice["message"]
        text = _text_of(message.get("content"))
        entries = (choice.get("logprobs") or {}).get("content") or []
        drawn = _generated(reply)
        count = drawn - _hidden(reply)
        if count == drawn and (had_room or _reasons(reply)):  # it does not say how many were hidden
            count = min(count, math.ceil(len(text.encode()) / _BYTES))
        if _reasons(reply):
            entries = _after_reasoning(entries, text)
        tokens = _tokens(text, entries, count)
        drawn = max(drawn, len(tokens))
        stops = reason != "length" and not any(token.text for token in tokens[size:])
        tokens = tokens[:size] + [Token(derive_seed(""), "")] * (min(size, drawn) - len(tokens))
        tokens[-1] = replace(tokens[-1], stops=stops)
        tops = {top["token"] for entry in entries for top in entry.get("top_logprobs") or ()}
        return Chunk(tokens, drawn, refusal=refusal, spellings={derive_seed(top): top for top in tops})

    def _body(self, request: Request, conceded: Concessions) -> Body:
        messages = [{"role": role, "content": text} for role, text in json.loads(self.piece(request.prefix))]
        if Concession.NO_SYSTEM_ROLE in conceded:
            messages = without_system_role(messages)
        limit = "max_completion_tokens" if Concession.NEW_LIMIT_NAME in conceded else "max_tokens"
        room = self._room_to_reason(request) if Concession.ROOM_TO_REASON in conceded else 0
        body = {"messages": messages, limit: request.size + room, **sampling(request, conceded)}
        if log_prob_count(conceded):
            body |= {"logprobs": True, "top_logprobs": log_prob_count(conceded)}
        if request.schema and Concession.NO_SCHEMA not in conceded:
            strict = Concession.LOOSE_SCHEMA not in conceded
            shape = {"name": "answer", "strict": strict, "schema": portable(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return body

    def _room_to_reason(self, request: Request) -> int:
        options = self.endpoint.client.options
        prompt = 2 * len(request.prefix) + 64  # with a margin, since it is only an estimate
        contexts = [length for length in (self._context, options.context) if length]
        return max(0, min([options.hidden_tokens, *(length - prompt - request.size for length in contexts)]))

    def _post(self, body: Body) -> Any:
        own = self.endpoint.client.options.request
        return self.endpoint.post(f"{self.endpoint.api}/chat/completions", **body | own)


def _text_of(content: Any) -> str:
    """Some services send a list of parts, among which may be thoughts."""
    if isinstance(content, list):
        return "".join(
            part["text"] for part in content if part.get("type", "text") in ("text", "output_text")
        )
    return content or ""


def _generated(reply: Any) -> int:
    """Some services count hidden tokens only in the total."""
    usage = reply.get("usage") or {}
    total = usage.get("total_tokens") or 0
    return max(usage.get("completion_tokens") or 0, total - (usage.get("prompt_tokens") or total))


def _hidden(reply: Any) -> int:
    """The tokens of reasoning, or 0 if the service does not say."""
    usage = reply.get("usage") or {}
    stated = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    return max(stated, _generated(reply) - (usage.get("completion_tokens") or _generated(reply)))


def _reasons(reply: Any) -> bool:
    """Whether the model reasoned outside the reply's text."""
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content")
    in_parts = isinstance(content, list) and any(part.get("type") == "thinking" for part in content)
    in_fields = message.get("reasoning") or message.get("reasoning_content")
    silent = choice.get("finish_reason") == "length" and not content
    return bool(_hidden(reply) or in_parts or in_fields or silent)


def _after_reasoning(entries: list[Entry], text: str) -> list[Entry]:
    """Some servers list the thought's tokens before the reply's."""
    start = len(entries)
    length = 0
    while start and length < len(text):
        start -= 1
        length += len(entries[start]["token"])
    return entries[start:]


def _tokens(text: str, entries: list[Entry], count: int) -> list[Token]:
    """As many as the server counted. Joined, they are the reply."""
    if not count and not entries:
        count = math.ceil(len(text.encode()) / _BYTES)
    count = max(1, len(entries), count)
    pieces = [entry["token"] for entry in entries]
    if "".join(pieces) != text:
        parts = len(entries) or count
        pieces = [text[len(text) * i // parts : len(text) * (i + 1) // parts] for i in range(parts)]
    pieces += [""] * (count - len(pieces))
    log_probs = [log_probs_of(entry, derive_seed) for entry in entries] + [None] * (count - len(entries))
    return [Token(derive_seed(piece), piece, own) for piece, own in zip(pieces, log_probs, strict=True)]
