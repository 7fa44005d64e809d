"""Learning what a server refuses, by asking again with less.

Services differ in the fields that they take, and no route lists them. So a refused request is sent again
with a concession that the error names, until it is taken. On connecting, an error that names none is met
with each in turn, and those that were not needed are then taken back.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from typing import Any

from demur.backends.remote.client import RefusedError
from demur.backends.remote.source import SCHEMA_REFUSED, TOP, Request

_FEW = 5
_REMEMBERED = 256


class Concession(Enum):
    """The least costly first. Each has the words by which an error names it, and a note for the user."""

    LOOSE_SCHEMA = (
        "response_format|json_schema|strict",
        "The server will not keep strictly to this schema, so replies are validated and retried.",
    )
    NO_SCHEMA = ("response_format|schema|grammar|structured output", SCHEMA_REFUSED)
    NEW_LIMIT_NAME = ("max_tokens", None)
    ROOM_TO_REASON = (
        "max_(completion_|output_)?tokens",
        "This model reasons out of sight before it replies. That can take the total past --max-tokens; the "
        "backend option hidden_tokens limits it for each reply.",
    )
    NO_SYSTEM_ROLE = (
        r"\bsystem\b|developer instruction|roles must alternate",
        "The server takes no system message, so the instructions open the first question.",
    )
    FEW_LOG_PROBS = (
        "log_?probs",
        f"The server gives the top {_FEW} log-probs, not {TOP}, so the signals made from them are coarser.",
    )
    NO_TOP_P = ("top_?p", "The server refuses top_p, so its own value applies.")
    NO_SEED = (
        "seed",
        "The server refuses a seed, so a run cannot be repeated. If it caches replies, attempts will not be "
        "independent.",
    )
    NO_LOG_PROBS = ("log.?prob", "The server refuses log-probs, so no signal is made from them.")
    NO_TEMPERATURE = (
        "temperature",
        "The server refuses a temperature, so no attempt is sure to be greedy. Attempts are independent only "
        "if it samples by default; if it does not, their agreement means nothing.",
    )

    def is_named_in(self, error: RefusedError) -> bool:
        return bool(re.search(self.value[0], error.said, re.IGNORECASE))


Concessions = frozenset[Concession]
Body = dict[str, Any]

_SUPERSEDED_BY = {
    Concession.LOOSE_SCHEMA: Concession.NO_SCHEMA,
    Concession.FEW_LOG_PROBS: Concession.NO_LOG_PROBS,
}


class Negotiator:
    """`write` makes a request's body under some concessions, and `post` sends it.

    The first request is the trial, and what it needed is conceded in every other. What a later one needs
    holds only for those like it, so that one caller's schema or temperature costs the others nothing.
    """

    def __init__(self, write: Callable[[Request, Concessions], Body], post: Callable[[Body], Any]) -> None:
        self._write = write
        self._post = post
        self._connected = False
        self._learnt: dict[object, Concessions] = {}
        self.standing: Concessions = frozenset()

    def ask(self, request: Request) -> tuple[Any, Concessions]:
        """The reply, and what was conceded to get it."""
        kind = (request.schema, request.temperature, request.top_p)
        made = self.standing | self._learnt.get(kind, frozenset())
        try:
            reply = self._send(request, made)
        except RefusedError as error:
            reply, made = self._concede(request, made, error)
            if len(self._learnt) >= _REMEMBERED:
                self._learnt = {}
            self._learnt[kind] = made
        if not self._connected:
            self._connected = True
            self.standing = made
        return reply, made

    def _send(self, request: Request, made: Concessions) -> Any:
        return self._post(self._write(request, made))

    def _concede(self, request: Request, made: Concessions, error: RefusedError) -> tuple[Any, Concessions]:
        """If nothing helps, the first error is the one raised."""
        first = error
        useless: set[Concession] = set()
        guesses: list[Concession] = []
        while error.blames_request:
            possible = self._possible(request, made)
            named = [each for each in possible if each not in useless and each.is_named_in(error)]
            if not named and (self._connected or not possible):
                break
            concession = (named or possible)[0]
            try:
                reply = self._send(request, made | {concession})
            except RefusedError as again:
                if named and again.said == error.said:
                    useless.add(concession)
                    continue
                if not named:
                    guesses.append(concession)
                made |= {concession}
                error = again
            else:
                return self._take_back(request, made | {concession}, guesses, reply)
        raise first

    def _possible(self, request: Request, made: Concessions) -> list[Concession]:
        body = self._write(request, made)
        return [each for each in Concession if self._write(request, made | {each}) != body]

    def _take_back(
        self, request: Request, made: Concessions, guesses: list[Concession], reply: Any
    ) -> tuple[Any, Concessions]:
        for guess in reversed(guesses):
            with suppress(RefusedError):
                reply = self._send(request, made - {guess})
                made -= {guess}
        return reply, made


def sampling(request: Request, made: Concessions) -> Body:
    """The sampling fields that are left."""
    fields = {
        Concession.NO_TEMPERATURE: ("temperature", request.temperature),
        Concession.NO_TOP_P: ("top_p", request.top_p),
        Concession.NO_SEED: ("seed", request.seed),
    }
    return dict(field for concession, field in fields.items() if concession not in made)


def log_prob_count(made: Concessions) -> int:
    if Concession.NO_LOG_PROBS in made:
        return 0
    return _FEW if Concession.FEW_LOG_PROBS in made else TOP


def notes_on(request: Request, made: Concessions) -> list[str]:
    """What was given up that bears on this request."""
    moot = {lesser for lesser, greater in _SUPERSEDED_BY.items() if greater in made}
    if request.schema is None:
        moot |= {Concession.LOOSE_SCHEMA, Concession.NO_SCHEMA}
    if request.top_p == 1:
        moot.add(Concession.NO_TOP_P)
    notes = (each.value[1] for each in Concession if each in made - moot)
    return [note for note in notes if note]
