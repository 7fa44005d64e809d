"""JSON over HTTP, with time-outs and retries. No key or password gets into a message."""

from __future__ import annotations

import os
import re
import threading
import time
from base64 import b64encode
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential, wait_random

from demur.backends.remote.source import CHUNK
from demur.errors import InputError, ModelError, PromptTooLongError, StoppedError

KEY_VARIABLES = ("DEMUR_BACKEND_KEY", "OPENAI_API_KEY")

cancelled: ContextVar[threading.Event] = ContextVar("cancelled")
"""Set by a thread whose call may be called off."""

_LONGEST_WAIT = 120.0  # seconds of Retry-After
_RESPITE = 5.0  # seconds after giving up, in which other calls get one try
_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length", re.IGNORECASE)


class ServerOptions(BaseModel):
    """The backend options of a server."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(default=120, gt=0)
    retries: int = Field(default=8, ge=0)
    backoff: float = Field(default=0.25, ge=0)
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    context: int | None = Field(default=None, ge=2)
    chunk: int = Field(default=CHUNK, ge=4)
    request: dict[str, Any] = {}


class RefusedError(ModelError):
    """The server answered, and asking again would not help."""

    status = 0


class _Passing(Exception):
    """A fault that may pass."""

    def __init__(self, what: str, wait: float = 0.0, *, unheard: bool = False) -> None:
        super().__init__(what)
        self.wait, self.unheard = wait, unheard


class Client:
    def __init__(self, address: str, options: ServerOptions) -> None:
        url, key = _parse(address), _key()
        self.options = options
        self.url = str(url.copy_with(userinfo=b"")).rstrip("/")
        auth = httpx.BasicAuth(url.username, url.password) if url.userinfo else None
        basic = b64encode(f"{url.username}:{url.password}".encode()).decode() if auth else ""
        self._secrets = [secret for secret in (key, basic, url.password or url.username) if secret]
        self._http = httpx.Client(
            auth=auth,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(options.timeout, connect=min(5.0, options.timeout)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy cannot reach these
        )
        self._backoff = wait_exponential(options.backoff, 20 * options.backoff) + wait_random(
            0, options.backoff
        )
        self._heard = False
        self._down_until = 0.0

    def call(self, url: str, body: dict[str, Any] | None = None) -> Any:
        """POST the body, or with none, GET."""
        retrying = Retrying(
            retry=retry_if_exception_type(_Passing),
            wait=lambda state: max(self._backoff(state), _fault(state).wait),
            stop=self._gives_up,
            sleep=_pause,
            reraise=True,
        )
        try:
            return retrying(self._attempt, url, body)
        except _Passing as fault:
            self._down_until = time.monotonic() + _RESPITE
            tries = retrying.statistics["attempt_number"]
            raise ModelError(
                f"The server at {self.url} gave no answer in {tries} {'try' if tries == 1 else 'tries'}: "
                f"{self._scrub(str(fault))}. Check that it is running, or raise the backend options retries "
                "and timeout."
            ) from None

    def close(self) -> None:
        self._http.close()

    def _gives_up(self, state: RetryCallState) -> bool:
        fault, options = _fault(state), self.options
        mistyped = fault.unheard and not self._heard and "retries" not in options.model_fields_set
        return (
            state.attempt_number > (2 if mistyped else options.retries)
            or fault.wait > _LONGEST_WAIT
            or (state.seconds_since_start or 0) - state.idle_for >= max(10, 2 * options.timeout)
            or time.monotonic() < self._down_until
        )

    def _attempt(self, url: str, body: dict[str, Any] | None) -> Any:
        try:
            response = self._http.request("GET" if body is None else "POST", url, json=body)
        except httpx.TimeoutException as error:
            raise _Passing("it timed out", unheard=isinstance(error, httpx.ConnectTimeout)) from None
        except httpx.RequestError as error:
            raise _Passing(str(error).rstrip(".") or type(error).__name__, unheard=True) from None
        self._heard = True
        try:
            reply = response.json()
        except ValueError:
            reply = None
        status, problem = response.status_code, reply.get("error") if isinstance(reply, dict) else None
        if response.is_success and isinstance(reply, dict | list) and not problem:
            self._down_until = 0.0
            return reply
        if response.is_success and problem:
            code = problem.get("code") if isinstance(problem, dict) else None
            status = code if isinstance(code, int) and code >= 400 else 500
        said = problem.get("message", problem) if isinstance(problem, dict) else problem or response.text
        said = " ".join(self._scrub(str(said)).split())[:300].rstrip(".")
        if status == 429 or status >= 500:
            wait = _retry_after(response.headers.get("Retry-After", ""))
            raise _Passing(f"{status}, {said}" + (f" (it asks to wait {wait:.0f} s)" if wait else ""), wait)
        raise self._refusal(url, status, said)

    def _refusal(self, url: str, status: int, said: str) -> Exception:
        if status == 400 and _TOO_LONG.search(said):
            return PromptTooLongError(
                f"The prompt leaves no room in the context of the server at {self.url}: {said}. Shorten it, "
                "lower --max-branch-tokens, or give the server a longer context."
            )
        remedy = f"Put its key in {KEY_VARIABLES[0]}" if status in (401, 403) else "Check the URL and model"
        what = f"answered {status}" if status >= 300 else "did not answer in JSON"
        error = RefusedError(f"{url} {what}: {said or 'no reason given'}. {remedy}.")
        error.status = status
        return error

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = re.sub(
                rf"(?<!\w){re.escape(secret)}(?!\w)" if len(secret) < 8 else re.escape(secret), "…", text
            )
        return text


def _parse(address: str) -> httpx.URL:
    """The address may hold a password, so no message repeats it."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535 or "@" in url.path:
        raise InputError("The server's URL is not valid. Give one such as http://127.0.0.1:8080.")
    if url.query or url.fragment:
        raise InputError(f"A server's URL cannot have a ? or # part. Put a key in {KEY_VARIABLES[0]}.")
    return url


def _key() -> str:
    name = next((name for name in KEY_VARIABLES if name in os.environ), KEY_VARIABLES[0])
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Set it again.")
    return key


def _fault(state: RetryCallState) -> _Passing:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, _Passing)
    return fault


def _pause(seconds: float) -> None:
    if cancelled.get(threading.Event()).wait(seconds):
        raise StoppedError("The request was called off.")


def _retry_after(header: str) -> float:
    """Seconds, from a number of them or a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
        except ValueError:
            return 0.0
