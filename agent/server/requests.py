"""A request to /v1/chat/completions."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from demur.server.asks import Ask
from demur.server.parameters import (
    MAX_MESSAGES,
    MAX_PARTS,
    Content,
    Function,
    NamedSchema,
    ReasoningEffort,
    RequestPart,
    Sampled,
    as_type,
    at_most,
    earlier_call,
    effort_of,
    text_of,
)
from demur.tasks.tools import Turn

MAX_CHOICES = 16
MAX_STOPS = 16

_THOUGHTS = ("reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks")


class CalledFunction(RequestPart):
    name: str
    arguments: str = ""


class EarlierCall(RequestPart):
    id: str = ""
    type: Literal["function"] = "function"
    function: CalledFunction


class ChatMessage(RequestPart):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = Field([])
    refusal: str = ""
    tool_calls: list[EarlierCall] = at_most(MAX_PARTS, default=[])
    tool_call_id: str = ""

    @classmethod
    def _is_harmless(cls, name: str, value: Any) -> bool:
        return name in _THOUGHTS or super()._is_harmless(name, value)

    def turn(self) -> Turn:
        role = "system" if self.role == "developer" else self.role
        calls = [earlier_call(c.id, c.function.name, c.function.arguments) for c in self.tool_calls]
        return Turn(role, text_of(self.content) or self.refusal, tuple(calls), self.tool_call_id)


class ChatTool(RequestPart):
    type: Literal["function"]
    function: Function


class ChatToolChoice(RequestPart):
    type: Literal["auto", "none", "required", "function"] = "auto"
    function: Function | None = None


class ResponseFormat(RequestPart):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema = NamedSchema.model_validate({})


class StreamOptions(RequestPart):
    include_usage: bool = False


def _as_list(stop: Any) -> Any:
    return [stop] if isinstance(stop, str) else stop


Stop = Annotated[str, Field(max_length=256)]
Stops = Annotated[list[Stop], at_most(MAX_STOPS), BeforeValidator(_as_list, Stop | list[Stop])]


class ChatRequest(Sampled):
    """Any other parameter is accepted only if it is null or changes no reply."""

    messages: list[ChatMessage] = at_most(
        MAX_MESSAGES, min_length=1, examples=[[{"role": "user", "content": "What is 17 + 25?"}]]
    )
    reasoning_effort: ReasoningEffort | None = None
    max_completion_tokens: int | None = Field(None, ge=1, description="Over all branches of one choice.")
    max_tokens: int | None = Field(None, ge=1, description="The older name of max_completion_tokens.")
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    stop: Stops = Field([])
    response_format: ResponseFormat = ResponseFormat()
    tools: list[ChatTool] = at_most(MAX_PARTS, default=[])
    tool_choice: Annotated[ChatToolChoice, BeforeValidator(as_type, str | ChatToolChoice)] = ChatToolChoice()
    stream_options: StreamOptions = StreamOptions()

    def ask(self) -> Ask:
        caps = [cap for cap in (self.max_tokens, self.max_completion_tokens) if cap is not None]
        limits = {"effort": effort_of(self.reasoning_effort), "max_tokens": min(caps, default=None)}
        wanted = self.response_format
        named = self.tool_choice.function
        return Ask(
            turns=[message.turn() for message in self.messages],
            settings=self.sampling() | limits,
            schema=None if wanted.type == "text" else wanted.json_schema.described(),
            tools=[tool.function.tool() for tool in self.tools],
            tool_choice=self.tool_choice.type,
            tool_name=named.name if named else None,
            stop=[stop for stop in self.stop if stop],
            n=self.n,
            stream=self.stream,
            params={
                "schema": "response_format",
                "effort": "reasoning_effort",
                "max_tokens": "max_tokens" if self.max_completion_tokens is None else "max_completion_tokens",
            },
        )
