"""The routes."""

import time
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from demur.errors import DemurError
from demur.server.chat_streams import chat_events
from demur.server.errors import UNEXPECTED, ApiError, ErrorReply
from demur.server.guard import Guard
from demur.server.parameters import invalid_request
from demur.server.replies import ChatCompletion, Health, Model, Models
from demur.server.request_queue import RequestQueue
from demur.server.requests import ChatRequest
from demur.server.responses import ModelResponse
from demur.server.responses_requests import ResponsesRequest
from demur.server.responses_streams import response_events
from demur.server.streaming import stream

_ERRORS: dict[int | str, dict[str, Any]] = {codes: {"model": ErrorReply} for codes in ("4XX", "5XX")}
_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def make_app(queue: RequestQueue, key: str | None) -> ASGIApp:
    # FastAPI's pages of documentation are off because they load scripts from the internet.
    app = FastAPI(title="Demur", version=version("demur"), responses=_ERRORS, docs_url=None, redoc_url=None)
    for kind in (ApiError, DemurError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_response)
    # This dependency only puts the key in the OpenAPI spec. The guard checks it.
    keyed = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [])
    model = Model(id=queue.runtime.info.model, created=int(time.time()))

    @keyed.post("/v1/chat/completions", response_model=ChatCompletion, responses=_STREAM)
    async def chat(body: ChatRequest, request: Request, response: Response) -> ChatCompletion | Response:
        """Answer the last message, call a tool, or abstain."""
        pending = queue.submit(body.ask(), request.receive)
        if body.stream:
            return await stream(pending, partial(chat_events, body))
        replies = await pending.replies()
        response.headers.update(pending.headers)
        return ChatCompletion.of(pending.first, replies)

    @keyed.post("/v1/responses", response_model=ModelResponse, responses=_STREAM)
    async def respond(
        body: ResponsesRequest, request: Request, response: Response
    ) -> ModelResponse | Response:
        """The same, in the shape of OpenAI's Responses API. Nothing is stored."""
        pending = queue.submit(body.ask(), request.receive)
        if body.stream:
            return await stream(pending, partial(response_events, body))
        (reply,) = await pending.replies()
        response.headers.update(pending.headers)
        return ModelResponse.begun(body, pending.first).ended(reply)

    @keyed.get("/v1/models")
    async def models() -> Models:
        return Models(data=[model])

    @keyed.get("/v1/models/{name:path}")
    async def one_model(name: str) -> Model:
        """The server's model answers to any name."""
        return model

    @keyed.get("/metrics", responses={200: {"content": {"text/plain": {}}}}, response_model=None)
    async def metrics() -> Response:
        return PlainTextResponse(generate_latest(queue.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Health:
        return Health()

    app.include_router(keyed)
    return Guard(app, key, queue.metrics)


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case ApiError():
            failure = error
        case DemurError():
            failure = ApiError.of(error)
        case RequestValidationError():
            failure = invalid_request(error.errors())
        case HTTPException(status_code=404 | 405):
            message = (
                f"There is no {request.method} {request.scope['path']}. This server has "
                "POST /v1/chat/completions, POST /v1/responses and GET /v1/models; a client's base URL "
                "ends in /v1."
            )
            failure = ApiError(error.status_code, message, headers=error.headers)
        case HTTPException():
            failure = ApiError(error.status_code, f"{error.detail}. Send one JSON object, in UTF-8.")
        case _:
            failure = ApiError(500, UNEXPECTED)
    return failure.response()
