"""vLLM's server: token ids in and out of its completions route."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cached_property

from demur.backends.remote.endpoint import Endpoint
from demur.backends.remote.source import TOP, Chunk, LogProbs, Request, Vocabulary, refusal_of, to_tokens
from demur.backends.remote.trial import greet
from demur.backends.remote.vocabulary import CONTROL, ServerTokenizer, thinking_switch
from demur.core.backend import Prompt
from demur.core.trajectory import Ids, Message
from demur.errors import ModelError

_FIRST_CONTROLS = 64  # Mistral's ids for turns, tools and thoughts are all below this


def sampling(request: Request) -> dict[str, object]:
    """Every value, since vLLM takes those left out from the model's generation config."""
    return {
        "max_tokens": request.size,
        "seed": request.seed,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": 0,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "logprobs": TOP,
    }


def stopped(finish_reason: str | None) -> bool:
    if finish_reason not in ("stop", "length"):
        raise ModelError(f"vLLM ended a request with {finish_reason!r}. See its log.")
    return finish_reason == "stop"


class VllmServer(ServerTokenizer):
    width = 64

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self.endpoint = endpoint
        self.vocabulary = self
        self.info = endpoint.describe("vllm-server", greet(self, self.draw), endpoint.card["max_model_len"])

    @staticmethod
    def recognises(endpoint: Endpoint) -> bool:
        return endpoint.card.get("owned_by") == "vllm"

    @classmethod
    def open(cls, endpoint: Endpoint, local: Vocabulary | None) -> VllmServer:
        return cls(endpoint)

    def tokenise(self, text: str, *, opening: bool = False) -> Ids:
        reply = self.endpoint.post(f"{self.endpoint.root}/tokenize", prompt=text, add_special_tokens=False)
        return tuple(reply["tokens"])

    def detokenise(self, ids: Ids) -> str:
        return self.endpoint.post(f"{self.endpoint.root}/detokenize", tokens=ids)["prompt"]

    def render(self, messages: list[Message], thinking: bool | None) -> str:
        return self.detokenise(self._chat_ids(messages, thinking))

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        if not self._unspellable:
            return super().encode_chat(messages, thinking)
        return self._template.prompt(messages, thinking, lambda _: self._chat_ids(list(messages), thinking))

    def encode(self, text: str, *, control: bool = False) -> Ids:
        controls = self._unspellable
        if not (control and controls):
            return super().encode(text, control=control)
        parts = filter(None, re.split(f"({'|'.join(map(re.escape, controls))})", text))
        pieces = ((controls[part],) if part in controls else self.tokenise(part) for part in parts)
        return tuple(token for ids in pieces for token in ids)

    @cached_property
    def _unspellable(self) -> dict[str, int]:
        """The control tokens of a tokenizer that never reads one from text, as Mistral's does not.

        Its prompts would be corrupted by a trip through text, and need no escaping.
        """
        greeting = self._chat_ids([{"role": "user", "content": "Hi"}], None)
        spellings = set(CONTROL.findall(self.detokenise(greeting)))
        if not spellings or any(map(self._is_control, spellings)):
            return {}
        names = {self.detokenise((token,)): token for token in {*greeting, *range(_FIRST_CONTROLS)}}
        return {name: token for name, token in names.items() if CONTROL.fullmatch(name)}

    def _chat_ids(self, messages: list[Message], thinking: bool | None) -> Ids:
        body = {"messages": messages, "add_generation_prompt": True, **thinking_switch(thinking)}
        return tuple(self.endpoint.post(f"{self.endpoint.root}/tokenize", **body)["tokens"])

    def draw(self, request: Request) -> Chunk:
        body = {"prompt": request.prefix, "return_token_ids": True, "return_tokens_as_token_ids": True}
        if request.schema:
            body["structured_outputs"] = {"json": json.loads(request.schema)}
        body |= sampling(request) | self.endpoint.client.options.request
        reply = self.endpoint.post(f"{self.endpoint.api}/completions", **body)
        choice = reply["choices"][0]
        ids = choice["token_ids"]
        listed = choice["logprobs"]
        log_probs = []
        if listed:
            for chosen, top in zip(listed["token_logprobs"], listed["top_logprobs"], strict=True):
                pairs = [(int(name.removeprefix("token_id:")), p) for name, p in (top or {}).items()]
                log_probs.append(LogProbs.of(chosen, pairs))
        refusal = refusal_of(choice)  # from a gateway in front of it
        ended = refusal is None and stopped(choice["finish_reason"])
        tokens = to_tokens(ids, log_probs or [None] * len(ids), ended, self.piece)
        cached = (reply["usage"].get("prompt_tokens_details") or {}).get("cached_tokens")
        return Chunk(tokens, len(ids), cached, refusal)
