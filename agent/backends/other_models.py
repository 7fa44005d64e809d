"""A backend, and the other models that a policy's ways name. Each is opened when first needed."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from demur.backends import ModelOptions
from demur.backends.registry import is_url, open_backend
from demur.core.backend import Backend, Encoder, Prompt
from demur.core.defaults import STRONGER_KEY
from demur.core.jobs import Decode, Job, Outcome
from demur.core.trajectory import Ids, Message

_RETRIES = 2
"""Few, since there is a result to give without it."""


def open_other(model: str, keyed: bool) -> Backend:
    """A server is never sent the key of the agent's own model. `URL#NAME` names one of its models."""
    if not is_url(model):
        return open_backend(model, ModelOptions())
    url, _, served = model.partition("#")
    options = {"key_variables": [STRONGER_KEY] if keyed else [], "retries": _RETRIES}
    return open_backend(url, ModelOptions(served_model=served or None, backend_options=options))


class WithOtherModels:
    def __init__(self, own: Backend) -> None:
        self.own = own
        self.info = own.info
        self._others: dict[str, Backend] = {}
        self._opening = threading.Lock()
        self._in_hand: dict[Job, Backend] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    def other(self, model: str, keyed: bool) -> Encoder:
        """One that fails to open is tried again the next time."""
        with self._opening:
            if model not in self._others:
                self._others = {**self._others, model: open_other(model, keyed)}
            return self._others[model]

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.own.encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.own.encode(text, control=control)

    def start(self) -> None:
        self.own.start()

    def has_room(self) -> bool:
        return self.own.has_room()

    def submit(self, job: Job) -> None:
        backend = self._others[job.model] if isinstance(job, Decode) and job.model else self.own
        backend.submit(job)
        self._in_hand[job] = backend

    def advance(self) -> list[tuple[Job, Outcome | Exception]]:
        ended = [pair for backend in self._busy() for pair in self._advance(backend)]
        for job, _ in ended:
            self._in_hand.pop(job, None)
        return ended

    def release(self, problem: str) -> int:
        self._in_hand = {job: backend for job, backend in self._in_hand.items() if job.problem != problem}
        return sum(backend.release(problem) for backend in (self.own, *self._others.values()))

    def close(self) -> None:
        for backend in (self.own, *self._others.values()):
            backend.close()

    def _busy(self) -> list[Backend]:
        return list({id(backend): backend for backend in self._in_hand.values()}.values()) or [self.own]

    def _advance(self, backend: Backend) -> list[tuple[Job, Outcome | Exception]]:
        """A fault in another model is only that of its own jobs."""
        if backend is self.own:
            return backend.advance()
        try:
            return backend.advance()
        except Exception as error:
            failed = [job for job, holder in self._in_hand.items() if holder is backend]
            for job in failed:
                backend.release(job.problem)
            return [(job, error) for job in failed]
