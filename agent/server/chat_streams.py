"""The chunks of a streamed chat completion."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from demur.core.trajectory import Trajectory
from demur.server.answering import Reply
from demur.server.errors import ApiError
from demur.server.replies import Outcome, Said, TokenUsage, common_fields
from demur.server.requests import ChatRequest
from demur.server.streaming import KEEP_ALIVE, Line, News


async def chat_events(request: ChatRequest, t: Trajectory, news: News) -> AsyncIterator[str]:
    chunks = _Chunks(t, request.stream_options.include_usage)
    for index in range(request.n):
        yield chunks.delta(index, {"role": "assistant", "content": ""})
    async for item in news:
        if item is None:
            yield KEEP_ALIVE
        elif isinstance(item, Line):
            yield chunks.delta(item.choice, {"reasoning_content": item.text})
        elif isinstance(item, ApiError):
            yield f"data: {item.body()}\n\n"
        else:
            yield "".join(chunks.ending(item))


class _Chunks:
    def __init__(self, t: Trajectory, include_usage: bool) -> None:
        self._include_usage = include_usage
        self._shared = {**common_fields(t), "object": "chat.completion.chunk"}
        if include_usage:
            self._shared["usage"] = None

    def delta(self, index: int, delta: dict[str, Any], finish: str | None = None, **more: Any) -> str:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}
        return self._chunk([choice], **more)

    def ending(self, replies: list[Reply]) -> Iterator[str]:
        outcomes = [Outcome.of(reply).model_dump(mode="json") for reply in replies]
        for index, reply in enumerate(replies):
            said = Said.of(reply).model_dump(exclude={"role"}, exclude_none=True)
            for place, call in enumerate(said.get("tool_calls", ())):
                call["index"] = place
            for name, value in said.items():
                yield self.delta(index, {name: value})
            yield self.delta(index, {}, reply.finish, demur=outcomes[index])
        if self._include_usage:
            yield self._chunk([], usage=TokenUsage.of(replies).model_dump(), demur=outcomes[0])
        yield "data: [DONE]\n\n"

    def _chunk(self, choices: list[dict[str, Any]], **more: Any) -> str:
        return f"data: {json.dumps({**self._shared, 'choices': choices, **more})}\n\n"
