"""Ollama, by its own routes: the OpenAI ones would put a prefix through the chat template again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from demur.backends.remote.endpoint import Endpoint
from demur.backends.remote.gbnf import portable
from demur.backends.remote.source import TOP, Chunk, Request, Vocabulary
from demur.backends.remote.table import Table
from demur.backends.remote.trial import greet
from demur.backends.remote.vocabulary import ServerTemplate
from demur.core.backend import Prompt
from demur.core.trajectory import Ids, Message

_CONTROL_TYPES = (3, 4)  # GGUF's "control" and "user-defined"
_NEUTRAL = {"top_k": 0, "min_p": 0, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}


class Ollama:
    width = 4
    plain = False

    def __init__(self, endpoint: Endpoint, local: Vocabulary | None) -> None:
        self.endpoint = endpoint
        self.vocabulary = self
        options = endpoint.client.options
        self._options = ({"num_ctx": options.context} if options.context else {}) | options.request
        shown = endpoint.post(f"{endpoint.root}/api/show", verbose=True)
        self._thinks = "thinking" in shown.get("capabilities", ())
        facts = {key.removeprefix("tokenizer.ggml."): value for key, value in shown["model_info"].items()}
        controls = {token for token, kind in enumerate(facts["token_type"]) if kind in _CONTROL_TYPES}
        self.table = Table(facts["tokens"], controls, partial(local.encode, control=True) if local else None)
        self.piece = self.table.piece
        self.vocabulary_size: int | None = len(facts["tokens"])
        self._stop = facts["eos_token_id"]
        self._opening = (facts["bos_token_id"],) if facts.get("add_bos_token") else ()
        self._template = ServerTemplate(self._render)
        trial = greet(self, self.draw)
        running = endpoint.client.call(f"{endpoint.root}/api/ps")["models"]
        loaded: Any = next((model for model in running if model["name"] == endpoint.model), {})
        context = loaded.get("context_length")
        dtype = shown["details"]["quantization_level"]
        self.info = endpoint.describe("ollama", trial, context, dtype=dtype, revision=loaded.get("digest"))

    @staticmethod
    def recognises(endpoint: Endpoint) -> bool:
        return "version" in endpoint.client.call(f"{endpoint.root}/api/version")

    @classmethod
    def open(cls, endpoint: Endpoint, local: Vocabulary | None) -> Ollama:
        return cls(endpoint, local)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.table.tokenise(text if control else self.table.escape(text))

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        safe = [{**message, "content": self.table.escape(message["content"])} for message in messages]
        return self._template.prompt(safe, thinking, self._tokenise_prompt)

    def _render(self, messages: list[Message], thinking: bool | None) -> str:
        switch = {"think": thinking} if self._thinks and thinking is not None else {}
        reply = self._post("chat", {"num_predict": 1}, messages=messages, _debug_render_only=True, **switch)
        return reply["_debug_info"]["rendered_template"]

    def _tokenise_prompt(self, rendered: str) -> Ids:
        ids = self.table.tokenise(rendered)
        opened = ids[: len(self._opening)] == self._opening
        return ids if opened else self._opening + ids

    def draw(self, request: Request) -> Chunk:
        values = {"seed": request.seed, "temperature": request.temperature, "top_p": request.top_p}
        shape = {"format": portable(request.schema)} if request.schema else {}
        reply = self._post(
            "generate",
            {"num_predict": request.size, **values, **_NEUTRAL},
            prompt=self.piece(request.prefix[len(self._opening) :]),  # Ollama adds that itself
            raw=True,
            think=False,  # or it would take the thought out of the text
            logprobs=True,
            top_logprobs=TOP,
            **shape,
        )
        stop = self._stop if reply["done_reason"] == "stop" else None
        tokens = self.table.identify(reply["response"], reply.get("logprobs") or (), stop)
        return Chunk(tokens, reply.get("eval_count", 0))

    def _post(self, route: str, options: dict[str, Any], **body: Any) -> Any:
        """Left to itself, Ollama cuts a prompt that is too long, and says nothing."""
        body |= {"options": options | self._options, "stream": False, "truncate": False, "shift": False}
        return self.endpoint.post(f"{self.endpoint.root}/api/{route}", **body)
