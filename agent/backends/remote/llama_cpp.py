"""llama.cpp's server, by its own routes: the OpenAI ones give no ids.

Nothing is streamed, because a stream leaves out the ids of all but the last token of a character.
"""

from __future__ import annotations

from collections import deque
from typing import Any
from urllib.parse import urlencode

from demur.backends.remote.endpoint import Endpoint
from demur.backends.remote.gbnf import portable
from demur.backends.remote.source import TOP, Chunk, LogProbs, Request, Vocabulary, to_tokens
from demur.backends.remote.trial import greet
from demur.backends.remote.vocabulary import ServerTokenizer, thinking_switch
from demur.core.trajectory import Ids, Message


class LlamaCpp(ServerTokenizer):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self.endpoint = endpoint
        self.vocabulary = self
        props = endpoint.client.call(f"{endpoint.root}/props?{urlencode({'model': endpoint.model})}")
        meta = endpoint.card.get("meta") or {}
        self.width = props["total_slots"]
        self.vocabulary_size = meta.get("n_vocab")
        revision = f"{meta['size']}-bytes" if "size" in meta else None
        context = props["default_generation_settings"]["n_ctx"] - 1  # of one slot
        self.info = endpoint.describe("llama.cpp", greet(self, self.draw), context, revision=revision)

    @staticmethod
    def recognises(endpoint: Endpoint) -> bool:
        return endpoint.card.get("owned_by") == "llamacpp"

    @classmethod
    def open(cls, endpoint: Endpoint, local: Vocabulary | None) -> LlamaCpp:
        return cls(endpoint)

    def tokenise(self, text: str, *, opening: bool = False) -> Ids:
        return tuple(self._post("tokenize", content=text, add_special=opening, parse_special=True)["tokens"])

    def detokenise(self, ids: Ids) -> str:
        return self._post("detokenize", tokens=ids)["content"]

    def render(self, messages: list[Message], thinking: bool | None) -> str:
        return self._post("apply-template", messages=messages, **thinking_switch(thinking))["prompt"]

    def draw(self, request: Request) -> Chunk:
        body: dict[str, Any] = {
            "prompt": request.prefix,
            "n_predict": request.size,
            "seed": request.seed,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "samplers": ["temperature", "top_p"],  # and none of those that are on by default
            "n_probs": TOP,
            "post_sampling_probs": False,
            "return_tokens": True,
            "cache_prompt": True,
        }
        if request.schema:
            body["json_schema"] = portable(request.schema)
        reply = self._post("completion", **body | self.endpoint.client.options.request)
        ids = reply["tokens"]
        stopped = reply["stop_type"] in ("eos", "word")
        entries = deque(reply.get("completion_probabilities") or ())
        log_probs = []
        for token in to_tokens(ids, [None] * len(ids), stopped, self.piece):
            listed = entries and entries[0]["id"] == token.id and not token.unfinished
            log_probs.append(_log_probs(entries.popleft()) if listed else None)
        cached = reply.get("timings", {}).get("cache_n")
        return Chunk(to_tokens(ids, log_probs, stopped, self.piece), reply["tokens_predicted"], cached)

    def _post(self, route: str, **body: Any) -> Any:
        return self.endpoint.post(f"{self.endpoint.root}/{route}", **body)


def _log_probs(entry: Any) -> LogProbs | None:
    return LogProbs.of(
        entry["logprob"], [(top["id"], top["logprob"]) for top in entry.get("top_logprobs", ())]
    )
