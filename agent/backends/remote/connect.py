"""From a URL to a backend: finding out what kind of server is there, and what it really does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, Protocol

from demur.backends.remote.client import Client, RefusedError, ServerOptions
from demur.backends.remote.endpoint import Endpoint, no_such_model
from demur.backends.remote.pool import Pool, checking_replies
from demur.backends.remote.source import Dialect
from demur.backends.remote.stepper import Stepper
from demur.utils.validation import checking

if TYPE_CHECKING:
    from demur.backends import ModelOptions
    from demur.backends.local.text import Text


class ServerKind(Protocol):
    """What the registry lists for a kind of server."""

    def recognises(self, endpoint: Endpoint) -> bool: ...

    def open(self, endpoint: Endpoint, local: Text | None) -> Dialect:
        """`local` is the scoring model's tokenizer, if there is one."""


def connect(
    url: str, kinds: Sequence[ServerKind], options: ModelOptions, local: Callable[[], Text | None]
) -> Stepper:
    """`local` loads the scoring model's tokenizer, if there is one. It is called once the server is found."""
    client = Client(url, _server_options(options.backend_options))
    with ExitStack() as on_failure, checking_replies(client):
        on_failure.callback(client.close)
        endpoint = Endpoint.find(client, options.served_model)
        dialect = _open(endpoint, kinds, local())
        on_failure.pop_all()
    return Stepper(
        Pool(dialect, client),
        dialect.vocabulary,
        dialect.info,
        client.options.chunk,
        dialect.vocabulary_size,
        sends_schemas=True,
        notes=list(_notes(endpoint)),
    )


def _notes(endpoint: Endpoint) -> Iterator[str]:
    if endpoint.others:
        yield f"The server does not list {endpoint.model!r}, but answers to it. Check that the name is right."
    for name in ("seed", "temperature"):
        if name in endpoint.client.options.request:
            yield (
                f"The backend option request.{name} gives every attempt the same {name}, so they may not be "
                f"independent. Use --{name} in its place."
            )


def _server_options(given: dict[str, Any]) -> ServerOptions:
    fields = {key: value for key, value in given.items() if not key.startswith("request.")}
    request = {key.removeprefix("request."): given[key] for key in given.keys() - fields.keys()}
    if request:
        fields["request"] = request
    names = ", ".join(ServerOptions.model_fields).replace("request", "request.FIELD")
    with checking("Bad backend option", f"A server takes {names}."):
        return ServerOptions(**fields)


def _open(endpoint: Endpoint, kinds: Sequence[ServerKind], local: Text | None) -> Dialect:
    """As the first kind that recognises the server and works. The last is not asked."""
    *candidates, last = kinds
    for kind in candidates:
        with suppress(RefusedError, KeyError):  # an old version, or a gateway that hides its own routes
            if kind.recognises(endpoint):
                return kind.open(endpoint, local)
    try:
        return last.open(endpoint, local)
    except RefusedError as error:
        if endpoint.others and (error.status == 404 or endpoint.model in error.said):
            raise no_such_model(endpoint.client.url, endpoint.model, endpoint.others) from None
        raise
