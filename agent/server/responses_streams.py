"""The events of a streamed response."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from itertools import count
from typing import Any

from pydantic_core import to_jsonable_python

from demur.core.trajectory import Trajectory
from demur.server.answering import Reply
from demur.server.errors import ApiError
from demur.server.responses import (
    ModelResponse,
    OutputCall,
    OutputItem,
    OutputMessage,
    OutputReasoning,
    OutputText,
    Summary,
)
from demur.server.responses_requests import ResponsesRequest
from demur.server.streaming import KEEP_ALIVE, Line, News


async def response_events(request: ResponsesRequest, t: Trajectory, news: News) -> AsyncIterator[str]:
    events = _Events(ModelResponse.begun(request, t))
    yield "".join(events.opening())
    async for item in news:
        if isinstance(item, ApiError):
            yield "".join(events.failure(item))
        elif isinstance(item, list):
            yield "".join(events.ending(item[0]))
        elif item and request.reasoning.summary:
            yield "".join(events.progress(item))
        else:
            yield KEEP_ALIVE


class _Events:
    def __init__(self, response: ModelResponse) -> None:
        self._response = response
        self._numbers = count()
        self._lines: list[str] = []
        self._thought = OutputReasoning(id=response.item_id("rs"), summary=[])
        self._in_summary = {"item_id": self._thought.id, "output_index": 0, "summary_index": 0}

    def opening(self) -> Iterator[str]:
        yield self._event("created", response=self._response)
        yield self._event("in_progress", response=self._response)

    def progress(self, line: Line) -> Iterator[str]:
        if not self._lines:
            yield self._event("output_item.added", output_index=0, item=self._thought)
            yield self._event("reasoning_summary_part.added", **self._in_summary, part=Summary(text=""))
        self._lines.append(line.text)
        yield self._event("reasoning_summary_text.delta", **self._in_summary, delta=line.text)

    def ending(self, reply: Reply) -> Iterator[str]:
        if self._lines:
            yield from self._close_summary()
        response = self._response.ended(reply)
        for index, item in enumerate(response.output):
            if not isinstance(item, OutputReasoning):
                yield from self._item(index, item)
        yield self._event(response.status, response=response)

    def failure(self, error: ApiError) -> Iterator[str]:
        """OpenAI's client raises only at an event that has an `error`; others read `response.failed`."""
        detail = json.loads(error.body())["error"]
        yield self._send({**detail, "type": "error", "error": detail})
        ending = {"status": "failed", "error": {"code": "server_error", "message": detail["message"]}}
        yield self._event("failed", response=self._response.model_copy(update=ending))

    def _close_summary(self) -> Iterator[str]:
        summary = Summary(text="".join(self._lines))
        self._thought.summary.append(summary)
        self._response.output.append(self._thought)
        yield self._event("reasoning_summary_text.done", **self._in_summary, text=summary.text)
        yield self._event("reasoning_summary_part.done", **self._in_summary, part=summary)
        yield self._event("output_item.done", output_index=0, item=self._thought)

    def _item(self, index: int, item: OutputItem) -> Iterator[str]:
        place = {"item_id": item.id, "output_index": index}
        empty: dict[str, Any] = {"arguments": ""} if isinstance(item, OutputCall) else {"content": []}
        begun = item.model_copy(update={"status": "in_progress", **empty})
        yield self._event("output_item.added", output_index=index, item=begun)
        if isinstance(item, OutputCall):
            yield self._event("function_call_arguments.delta", **place, delta=item.arguments)
            yield self._event(
                "function_call_arguments.done", **place, name=item.name, arguments=item.arguments
            )
        elif isinstance(item, OutputMessage):
            yield from self._content(item, {**place, "content_index": 0})
        yield self._event("output_item.done", output_index=index, item=item)

    def _content(self, message: OutputMessage, place: dict[str, Any]) -> Iterator[str]:
        (part,) = message.content
        field = "text" if isinstance(part, OutputText) else "refusal"
        words = getattr(part, field)
        more = {**place, "logprobs": []} if isinstance(part, OutputText) else place
        yield self._event("content_part.added", **place, part=part.model_copy(update={field: ""}))
        yield self._event(f"{part.type}.delta", **more, delta=words)
        yield self._event(f"{part.type}.done", **more, **{field: words})
        yield self._event("content_part.done", **place, part=part)

    def _event(self, kind: str, **fields: Any) -> str:
        return self._send({"type": f"response.{kind}", **to_jsonable_python(fields)})

    def _send(self, event: dict[str, Any]) -> str:
        data = json.dumps({**event, "sequence_number": next(self._numbers)})
        return f"event: {event['type']}\ndata: {data}\n\n"
