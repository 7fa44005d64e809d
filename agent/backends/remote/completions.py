"""OpenAI's completions route. It needs a local copy of the model, for the chat template and the ids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from demur.backends.remote.client import RefusedError
from demur.backends.remote.endpoint import Endpoint
from demur.backends.remote.negotiation import (
    Body,
    Concessions,
    Negotiator,
    log_prob_count,
    notes_on,
    sampling,
)
from demur.backends.remote.source import Chunk, Request, refusal_of
from demur.backends.remote.table import Entry, Table
from demur.backends.remote.trial import Trial
from demur.core.backend import Prompt
from demur.core.trajectory import Ids, Message
from demur.errors import InputError

if TYPE_CHECKING:
    from demur.backends.local.text import Text

_SAMPLE = "Unquestionably, thermodynamics outlasts bookkeeping; naïve façades 你好 здравствуйте 🙂"


class Completions:
    width = 8
    vocabulary_size: int | None = None

    def __init__(self, endpoint: Endpoint, local: Text) -> None:
        self.endpoint = endpoint
        self.local = local
        self.vocabulary = self
        self.plain = local.plain
        tokenizer = local.tokenizer
        names = [name or "" for name in tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))]
        added = set(tokenizer.get_added_vocab().values())
        self.table = Table(names, added, lambda text: local.encode(text, control=True))
        self.piece = self.table.piece
        self._opening = tokenizer.bos_token_id if self._adds_opening() else None
        self._negotiator = Negotiator(self._body, lambda body: self._post(**body))
        greeting = self.encode_chat([{"role": "user", "content": "Hi"}], None).ids
        trial = Trial(self.draw(Request(greeting, 2)))
        self.info = endpoint.describe("openai", trial, endpoint.card.get("max_model_len"))

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.local.encode(text if control else self.table.escape(text), control=control)

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        safe = [{**message, "content": self.table.escape(message["content"])} for message in messages]
        return self.local.encode_chat(safe, thinking)

    def draw(self, request: Request) -> Chunk:
        reply, conceded = self._negotiator.ask(request)
        choice = reply["choices"][0]
        refusal = refusal_of(choice)
        stop = None if refusal or choice["finish_reason"] == "length" else min(self.local.stop_ids)
        tokens = self.table.identify(choice["text"] or "", _entries(choice.get("logprobs") or {}), stop)
        return Chunk(tokens, reply["usage"]["completion_tokens"], None, refusal, notes_on(request, conceded))

    def _body(self, request: Request, conceded: Concessions) -> Body:
        prefix = request.prefix
        if prefix[0] == self._opening:  # the server adds that itself
            prefix = prefix[1:]
        body = {"prompt": self.piece(prefix), "max_tokens": request.size, **sampling(request, conceded)}
        count = log_prob_count(conceded)
        return body | {"logprobs": count} if count else body

    def _adds_opening(self) -> bool:
        """Compare the server's count of a prompt's tokens with ours. It may be one more, for a BOS."""
        ours = len(self.local.encode(_SAMPLE))
        url = self.endpoint.client.url
        try:
            theirs = self._post(prompt=_SAMPLE, max_tokens=1)["usage"]["prompt_tokens"]
        except RefusedError as error:
            raise InputError(
                f"The server at {url} cannot continue a prefix, so there are no steps for a scoring model to "
                f"score. Leave out --scoring-model. ({error})"
            ) from None
        if theirs - ours not in (0, 1):
            raise InputError(
                f"The server at {url} reads {theirs} tokens where the scoring model reads {ours}: their "
                "tokenizers differ, or it puts a prefix through its chat template. Give a copy of the model "
                "that it serves, or leave out --scoring-model."
            )
        return theirs > ours

    def _post(self, **body: Any) -> Any:
        return self.endpoint.post(
            f"{self.endpoint.api}/completions", **body | self.endpoint.client.options.request
        )


def _entries(log_probs: dict[str, Any]) -> list[Entry]:
    """Some servers give this route's log-probs in the shape of the chat route's."""
    if "tokens" not in log_probs:
        return log_probs.get("content") or []
    tops = log_probs.get("top_logprobs") or [None] * len(log_probs["tokens"])
    return [
        {"token": text, "logprob": own, "top_logprobs": [{"token": t, "logprob": top[t]} for t in top or ()]}
        for text, own, top in zip(log_probs["tokens"], log_probs["token_logprobs"], tops, strict=True)
    ]
