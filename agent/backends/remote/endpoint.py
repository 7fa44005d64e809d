"""A server as first found: its routes, and which of its models is meant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from demur.backends.remote.client import Client, RefusedError
from demur.backends.remote.source import provided
from demur.backends.remote.trial import Trial
from demur.core.backend import ModelInfo
from demur.errors import InputError

UNSTATED_CONTEXT = 2**17

_LIST_EVERY_MODEL = ("llamacpp", "vllm")


@dataclass(frozen=True)
class Endpoint:
    client: Client
    api: str
    """Where the OpenAI routes begin."""
    card: dict[str, Any]
    """The model's entry in the server's list."""
    others: tuple[str, ...] = ()
    """The models that it lists, if this one is not among them. A service may leave out its deployments."""

    @classmethod
    def find(cls, client: Client, model: str | None) -> Endpoint:
        url = client.url.removesuffix("/chat/completions")
        bases = [url] if url.endswith("/v1") or url != client.url else [f"{url}/v1", url]
        for api in bases:
            try:
                listed = client.call(f"{api}/models")
            except RefusedError as error:
                if not model and (error.status in (401, 403) or api == bases[-1]):
                    raise
            else:
                cards = listed if isinstance(listed, list) else listed["data"] or []
                return cls._choose(client, api, cards, model)
        *candidates, last = bases
        api = next((base for base in candidates if _has_chat_route(client, base, model)), last)
        return cls(client, api, {"id": model})

    @classmethod
    def _choose(cls, client: Client, api: str, cards: list[dict[str, Any]], model: str | None) -> Endpoint:
        names = [card["id"] for card in cards]
        if not model and len(cards) == 1:
            return cls(client, api, cards[0])
        for name in (model, f"{model}:latest", f"models/{model}"):
            if model and name in names:
                return cls(client, api, cards[names.index(name)])
        if not model or any(card.get("owned_by") in _LIST_EVERY_MODEL for card in cards):
            raise no_such_model(client.url, model, names)
        return cls(client, api, {"id": model}, tuple(names))

    @property
    def root(self) -> str:
        """Where the server's own routes begin."""
        return self.api.removesuffix("/v1")

    @property
    def model(self) -> str:
        return self.card["id"]

    def post(self, url: str, **body: Any) -> Any:
        return self.client.call(url, {"model": self.model, **body})

    def describe(self, backend: str, trial: Trial, context: int | None, **more: Any) -> ModelInfo:
        needs = provided(trial.reply)
        gives = "top log-probs" if "top-log-probs" in needs else "no log-probs"
        unit = "steps" if more.get("continues", True) else "whole replies"
        lengths = [length for length in (context, self.client.options.context) if length]
        return ModelInfo(
            **{"revision": None, "dtype": "unknown", **more},
            model=self.model,
            backend=backend,
            context=min(lengths, default=UNSTATED_CONTEXT),
            provides=needs,
            constrains=trial.constrains,
            engine=f"{backend} at {self.client.url}, {unit}, {gives}",
        )


def no_such_model(url: str, model: str | None, names: Sequence[str]) -> InputError:
    if not names:
        return InputError(f"The server at {url} lists no model. Load one, or name one with --served-model.")
    offered = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
    what = f"has no model {model!r}" if model else "has several models"
    return InputError(f"The server at {url} {what}. Name one with --served-model: {offered}.")


def _has_chat_route(client: Client, api: str, model: str | None) -> bool:
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    try:
        client.call(f"{api}/chat/completions", body)
    except RefusedError as error:
        return error.status not in (404, 405)
    return True
