"""The objects that /v1/responses sends."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from demur.core.trajectory import Trajectory
from demur.server.answering import Reply
from demur.server.replies import CompletionDetails, FunctionCall, Outcome, TokenUsage, created
from demur.server.responses_requests import ResponsesRequest

Status = Literal["in_progress", "completed", "incomplete"]

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class OutputText(BaseModel):
    type: Literal["output_text"] = "output_text"
    text: str
    annotations: list[Any] = []
    logprobs: list[Any] = []


class OutputRefusal(BaseModel):
    type: Literal["refusal"] = "refusal"
    refusal: str


class OutputMessage(BaseModel):
    id: str
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    status: Status
    content: list[OutputText | OutputRefusal]


class OutputCall(FunctionCall):
    id: str
    type: Literal["function_call"] = "function_call"
    status: Status = "completed"
    call_id: str


class Summary(BaseModel):
    type: Literal["summary_text"] = "summary_text"
    text: str


class OutputReasoning(BaseModel):
    id: str
    type: Literal["reasoning"] = "reasoning"
    summary: list[Summary]


OutputItem = OutputMessage | OutputCall | OutputReasoning


class InputDetails(BaseModel):
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class ResponseUsage(BaseModel):
    input_tokens: int
    input_tokens_details: InputDetails = InputDetails()
    output_tokens: int
    output_tokens_details: CompletionDetails
    total_tokens: int

    @classmethod
    def of(cls, reply: Reply) -> ResponseUsage:
        usage = TokenUsage.of([reply])
        return cls(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            output_tokens_details=usage.completion_tokens_details,
            total_tokens=usage.total_tokens,
        )


class ModelResponse(BaseModel):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Status | Literal["failed"] = "in_progress"
    output: list[OutputItem] = []
    error: dict[str, str] | None = None
    incomplete_details: dict[str, str] | None = None
    instructions: str | None
    max_output_tokens: int | None
    text: dict[str, Any]
    tools: list[dict[str, Any]]
    tool_choice: str | dict[str, Any]
    parallel_tool_calls: bool = False
    store: bool = False
    usage: ResponseUsage | None = None
    demur: Outcome | None = None

    @classmethod
    def begun(cls, request: ResponsesRequest, t: Trajectory) -> ModelResponse:
        choice = request.tool_choice
        return cls(
            id=f"resp_{t.id}",
            created_at=created(t),
            model=t.model,
            instructions=request.instructions,
            max_output_tokens=request.max_output_tokens,
            text={"format": request.text.format.echo()},
            tools=[tool.model_dump() | {"strict": True} for tool in request.tools],
            tool_choice=choice.model_dump() if choice.type == "function" else choice.type,
        )

    def ended(self, reply: Reply) -> ModelResponse:
        reason = _INCOMPLETE.get(reply.finish)
        status: Status = "incomplete" if reason else "completed"
        ending = {
            "status": status,
            "output": [*self.output, *self._items(reply, status)],
            "incomplete_details": {"reason": reason} if reason else None,
            "usage": ResponseUsage.of(reply),
            "demur": Outcome.of(reply),
        }
        return self.model_copy(update=ending)

    def item_id(self, prefix: str) -> str:
        return self.id.replace("resp", prefix, 1)

    def _items(self, reply: Reply, status: Status) -> list[OutputItem]:
        items: list[OutputItem] = []
        if reply.refusal is not None:
            refusal = OutputRefusal(refusal=reply.refusal)
            items.append(OutputMessage(id=self.item_id("msg"), status=status, content=[refusal]))
        if reply.content is not None:
            text = OutputText(text=reply.content)
            items.append(OutputMessage(id=self.item_id("msg"), status=status, content=[text]))
        if reply.call:
            function = dict(FunctionCall.of(reply.call))
            items.append(OutputCall(id=self.item_id("fc"), call_id=reply.call.id, **function))
        return items
