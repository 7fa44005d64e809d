"""Failures in OpenAI's shape."""

from __future__ import annotations

import json
from collections.abc import Mapping

from fastapi import Response
from pydantic import BaseModel

from demur.errors import DeadlineError, DemurError, InputError, PromptTooLongError, StoppedError

UNEXPECTED = "The server failed unexpectedly. Its standard error has the cause."

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorReply(BaseModel):
    error: ErrorDetail


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        *,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.param = param
        self.code = code
        self.headers = dict(headers or {})

    @classmethod
    def of(cls, error: DemurError) -> ApiError:
        """What a client is told of a problem that ended without a result."""
        if isinstance(error, PromptTooLongError):
            return cls(400, str(error), param="messages", code="context_length_exceeded")
        if isinstance(error, InputError):
            return cls(400, str(error))
        if isinstance(error, DeadlineError):  # OpenAI's clients would spend the same time twice more
            return cls(504, str(error), code="timeout", headers={"x-should-retry": "false"})
        return cls(503 if isinstance(error, StoppedError) else 500, str(error))

    def body(self) -> str:
        """ASCII, since a message may quote half of a surrogate pair from the request."""
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        detail = ErrorDetail(message=str(self), type=kind, param=self.param, code=self.code)
        return json.dumps(ErrorReply(error=detail).model_dump())

    def response(self) -> Response:
        return Response(self.body(), self.status, self.headers, "application/json")
