"""A request to /v1/responses. The server stores nothing, so each holds its whole conversation."""

from __future__ import annotations

from dataclasses import replace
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


class InputItem(RequestPart):
    """A message, an earlier call, its result, or an earlier thought, which the model does not read."""

    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Content = Field([])
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    output: Content = Field([])


def _without_thought(item: Any) -> Any:
    return {"type": "reasoning"} if isinstance(item, dict) and item.get("type") == "reasoning" else item


def _as_items(given: Any) -> Any:
    return [{"content": given}] if isinstance(given, str) else given


Items = Annotated[
    list[Annotated[InputItem, BeforeValidator(_without_thought)]],
    at_most(MAX_MESSAGES),
    BeforeValidator(_as_items, str | list[InputItem]),
]


class FunctionTool(Function):
    type: Literal["function"]


class ToolChoice(RequestPart):
    type: Literal["auto", "none", "required", "function"] = "auto"
    name: str | None = None


class TextFormat(NamedSchema):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str = "reply"

    def echo(self) -> dict[str, Any]:
        named = {"name": self.name, "schema": self.described()} if self.type == "json_schema" else {}
        return {"type": self.type, **named}


class TextOptions(RequestPart):
    format: TextFormat = TextFormat.model_validate({})


class Reasoning(RequestPart):
    effort: ReasoningEffort | None = None
    summary: str | None = Field(None, description="In a stream, progress then comes as a summary.")


class ResponsesRequest(Sampled):
    """Any other parameter is accepted only if it is null or changes no reply."""

    input: Items = Field(examples=["What is 17 + 25?"])
    instructions: str | None = None
    reasoning: Reasoning = Reasoning.model_validate({})
    max_output_tokens: int | None = Field(None, ge=1, description="Over all branches.")
    text: TextOptions = TextOptions()
    tools: list[FunctionTool] = at_most(MAX_PARTS, default=[])
    tool_choice: Annotated[ToolChoice, BeforeValidator(as_type, str | ToolChoice)] = ToolChoice()

    @classmethod
    def _is_harmless(cls, name: str, value: Any) -> bool:
        if name == "include":  # the rest of what it can name belongs to tools and thoughts that are not here
            return isinstance(value, list) and "message.output_text.logprobs" not in value
        return name in ("truncation", "stream_options") or super()._is_harmless(name, value)

    def ask(self) -> Ask:
        limits = {"effort": effort_of(self.reasoning.effort), "max_tokens": self.max_output_tokens}
        wanted = self.text.format
        return Ask(
            turns=self._turns(),
            settings=self.sampling() | limits,
            schema=None if wanted.type == "text" else wanted.described(),
            tools=[tool.tool() for tool in self.tools],
            tool_choice=self.tool_choice.type,
            tool_name=self.tool_choice.name,
            stream=self.stream,
            params={
                "messages": "input",
                "schema": "text.format",
                "effort": "reasoning.effort",
                "max_tokens": "max_output_tokens",
            },
        )

    def _turns(self) -> list[Turn]:
        turns = [Turn("system", self.instructions)] if self.instructions else []
        for item in self.input:
            if item.type == "message":
                turns.append(Turn("system" if item.role == "developer" else item.role, text_of(item.content)))
            elif item.type == "function_call_output":
                turns.append(Turn("tool", text_of(item.output), call_id=item.call_id))
            elif item.type == "function_call":
                caller = turns.pop() if turns and turns[-1].role == "assistant" else Turn("assistant", "")
                call = earlier_call(item.call_id, item.name, item.arguments)
                turns.append(replace(caller, calls=(*caller.calls, call)))
        return turns
