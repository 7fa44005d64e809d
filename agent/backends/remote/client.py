"""JSON over HTTP, with time-outs and retries. No key or password gets into a message."""

from __future__ import annotations

import json
import os
import re
import time
from base64 import b64encode
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential, wait_random

from demur.backends.remote.source import CHUNK
from demur.backends.remote.transport import Transport, pause
from demur.errors import InputError, ModelError, PromptTooLongError

KEY_VARIABLES = ("DEMUR_BACKEND_KEY", "OPENAI_API_KEY")

_LONGEST_WAIT = 120.0  # seconds of Retry-After
_COOL_DOWN = 5.0  # seconds after giving up, in which other calls get one try
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length", re.IGNORECASE)
_BAD_REQUEST = re.compile(r"JSON schema|system role|roles must alternate", re.IGNORECASE)
"""Faults of the request, which llama.cpp and Ollama report as their own."""
_API_VERSION = "api-version"


class ServerOptions(BaseModel):
    """The backend options of a server."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(default=120, gt=0)
    retries: int = Field(default=8, ge=0)
    backoff: float = Field(default=0.25, ge=0)
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    context: int | None = Field(default=None, ge=2)
    chunk: int = Field(default=CHUNK, ge=4)
    hidden_tokens: int = Field(default=8192, ge=1)
    request: dict[str, Any] = {}
    key_variables: tuple[str, ...] = KEY_VARIABLES
    """Where the key is looked for in the environment."""


class RefusedError(ModelError):
    """The server answered, and asking again would not help."""

    status = 0
    said = ""
    """The server's own words."""

    @property
    def blames_request(self) -> bool:
        """Whether another request might be taken. Some services refuse a field with a 403."""
        return self.status in (400, 403, 422)


class FilteredError(RefusedError):
    """The server's content filter rejected the prompt."""


class _TransientError(Exception):
    """A fault that another try may not meet. `wait` is what the server asked for, in seconds."""

    def __init__(self, what: str, wait: float = 0.0, *, unreachable: bool = False) -> None:
        super().__init__(what)
        self.wait = wait
        self.unreachable = unreachable


@dataclass(frozen=True)
class _Response:
    status: int
    text: str
    retry_after: float


class Client:
    def __init__(self, address: str, options: ServerOptions) -> None:
        url = _parse(address)
        key = _key(options.key_variables)
        self.options = options
        self.url = str(url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._query = url.params
        auth = httpx.BasicAuth(url.username, url.password) if url.userinfo else None
        basic = b64encode(f"{url.username}:{url.password}".encode()).decode() if auth else ""
        self._secrets = [secret for secret in (key, basic, url.password or url.username) if secret]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if key and self._query:  # Azure, which reads a key from a header of its own
            headers["api-key"] = key
        http = httpx.AsyncClient(
            auth=auth,
            headers=headers,
            timeout=httpx.Timeout(None, connect=min(5.0, options.timeout)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy cannot reach these
        )
        self._transport = Transport(http)
        doubling = wait_exponential(options.backoff, 20 * options.backoff)
        self._backoff = doubling + wait_random(0, options.backoff)
        self._reached = False
        self._down_until = 0.0

    def call(self, url: str, body: dict[str, Any] | None = None) -> Any:
        """POST the body, or with none, GET."""
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            wait=lambda state: max(self._backoff(state), _fault(state).wait),
            stop=self._gives_up,
            sleep=pause,
            reraise=True,
        )
        try:
            return retrying(self._attempt, url, body)
        except _TransientError as fault:
            self._down_until = time.monotonic() + _COOL_DOWN
            tries = retrying.statistics["attempt_number"]
            raise ModelError(
                f"The server at {self.url} gave no answer in {tries} {'try' if tries == 1 else 'tries'}: "
                f"{self._scrub(str(fault))}. Check that it is running, or raise the backend options retries "
                "and timeout."
            ) from None

    def close(self) -> None:
        self._transport.close()

    def _gives_up(self, state: RetryCallState) -> bool:
        fault = _fault(state)
        options = self.options
        mistyped = fault.unreachable and not self._reached and "retries" not in options.model_fields_set
        return (
            state.attempt_number > (2 if mistyped else options.retries)
            or fault.wait > _LONGEST_WAIT
            or (state.seconds_since_start or 0) - state.idle_for >= max(10, 2 * options.timeout)
            or time.monotonic() < self._down_until
        )

    def _attempt(self, url: str, body: dict[str, Any] | None) -> Any:
        response = self._exchange(url, body)
        self._reached = True
        reply = _read_json(response.text)
        error = reply.get("error") if isinstance(reply, dict) else None
        if error or not httpx.codes.is_success(response.status):
            raise self._failure(url, response, error)
        if isinstance(reply, dict | list):
            self._down_until = 0.0
            return reply
        if response.text.lstrip()[:1] in ("", "{", "["):
            raise _TransientError("its reply was cut short")
        raise self._failure(url, response, None)

    def _exchange(self, url: str, body: dict[str, Any] | None) -> _Response:
        target = httpx.URL(url).copy_merge_params(self._query) if self._query else httpx.URL(url)
        try:
            response = self._transport.send(target, body, self.options.timeout)
        except (TimeoutError, httpx.TimeoutException) as error:
            unreachable = isinstance(error, httpx.ConnectTimeout)
            raise _TransientError("it timed out", unreachable=unreachable) from None
        except httpx.RequestError as error:
            raise _TransientError(_cause(error), unreachable=True) from None
        wait = _retry_after(response.headers.get("Retry-After", ""))
        return _Response(response.status_code, response.content.decode("utf-8-sig", "replace"), wait)

    def _failure(self, url: str, response: _Response, error: Any) -> Exception:
        """`error` is the reply's own field, which may come inside a 200."""
        details = error if isinstance(error, dict) else {}
        code = details.get("code")
        said = str(details.get("message") or error or response.text)
        said = " ".join(self._scrub(said).split())[:300].rstrip(".")
        if code == "content_filter":
            filtered = FilteredError(f"The content filter at {self.url} rejected the request: {said}.")
            filtered.said = said
            return filtered
        status = response.status
        if httpx.codes.is_success(status) and error:
            status = code if isinstance(code, int) and code >= 400 else 500
        if "insufficient_quota" in (code, details.get("type")):
            return ModelError(
                f"The account at {self.url} is out of credit: {said}. Add some, or use another."
            )
        if status == 500 and _BAD_REQUEST.search(said):
            status = 400
        if status == 429 or status >= 500:
            wait = response.retry_after
            asks = f" (it asks to wait {wait:.0f} s)" if wait else ""
            return _TransientError(f"{status}, {said}{asks}", wait)
        if status == 400 and _TOO_LONG.search(said):
            return PromptTooLongError(
                f"The prompt leaves no room in the context of the server at {self.url}: {said}. Shorten it, "
                "lower --max-branch-tokens, or give the server a longer context."
            )
        variable = (*self.options.key_variables, KEY_VARIABLES[0])[0]
        remedy = f"Put its key in {variable}" if status in (401, 403) else "Check the URL and model"
        what = f"answered {status}" if status >= 300 else "did not answer in JSON"
        refused = RefusedError(f"{url} {what}: {said or 'no reason given'}. {remedy}.")
        refused.status = status
        refused.said = f"{details.get('param') or ''} {said}"
        return refused

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            pattern = re.escape(secret)
            if len(secret) < 8:  # it could be a part of any word
                pattern = rf"(?<!\w){pattern}(?!\w)"
            text = re.sub(pattern, "…", text)
        return text


def _read_json(text: str) -> Any:
    """None if it is not JSON. A lone surrogate, which no file or terminal takes, becomes U+FFFD."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not _ESCAPED_SURROGATE.search(text):
        return value
    unescaped = json.dumps(value, ensure_ascii=False)  # each whole pair is one character by now
    return json.loads(_SURROGATE.sub("\ufffd", unescaped))


def _parse(address: str) -> httpx.URL:
    """The address may hold a password, so no message repeats it."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535 or "@" in url.path:
        raise InputError("The server's URL is not valid. Give one such as http://127.0.0.1:8080.")
    if url.fragment or (url.query and list(url.params) != [_API_VERSION]):
        raise InputError(
            f"A server's URL can have no ? or # part but ?{_API_VERSION}=. Put a key in {KEY_VARIABLES[0]}."
        )
    return url


def _key(variables: tuple[str, ...]) -> str:
    name = next((name for name in variables if name in os.environ), "")
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Set it again.")
    return key


def _fault(state: RetryCallState) -> _TransientError:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, _TransientError)
    return fault


def _cause(error: BaseException) -> str:
    """The system's own words, such as "Connection refused", which httpx leaves at the end of a chain."""
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, ConnectionError) and inner.errno:
            return os.strerror(inner.errno)
        inner = inner.__cause__ or inner.__context__
    return str(error).rstrip(".") or type(error).__name__


def _retry_after(header: str) -> float:
    """Seconds, from a number of them or a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
        except ValueError:
            return 0.0
