"""What the requests of both routes share: which parameters are harmless, and how the rest are refused."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import from_json

from demur.planning.settings import Effort
from demur.server.errors import ApiError
from demur.tasks.schemas import Schema
from demur.tasks.tools import Tool, ToolCall

MAX_MESSAGES = 2048
MAX_PARTS = 128
"""Of one message's content. It is also the most tools in a request, and the most calls in a message."""

NEUTRAL: dict[str, tuple[Any, ...]] = {
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "repetition_penalty": (1,),
    "top_k": (0, -1),
    "min_p": (0,),
    "logit_bias": ({},),
    "logprobs": (False, []),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "verbosity": ("medium",),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "background": (False,),
    "defer_loading": (False,),
}
"""Parameters that are not supported, with the values at which they ask for nothing."""

IGNORED = frozenset(
    {"user", "metadata", "safety_identifier", "store", "service_tier", "include_obfuscation", "prediction"}
    | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
    | {"prompt_cache_breakpoint", "cache_control"}
    | {"parallel_tool_calls", "max_tool_calls", "strict"}
    | {"name", "id", "index", "status", "phase", "annotations", "provider_specific_fields"}
    | {"parsed", "parsed_arguments"}
)
"""Labels and hints that change no reply, and what a client sends back of an earlier one."""

_EFFORTS: dict[str, Effort] = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}

ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def effort_of(given: ReasoningEffort | None) -> Any:
    return _EFFORTS.get(given or "", given)


def at_most(count: int, **more: Any) -> Any:
    """For a list. Stopping at the first fault keeps a body full of them from holding up the server."""
    return Field(max_length=count, fail_fast=True, **more)


class RequestPart(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def _is_harmless(cls, name: str, value: Any) -> bool:
        return name in IGNORED or value in NEUTRAL.get(name, ())

    @model_validator(mode="before")
    @classmethod
    def _drop_harmless_fields(cls, given: Any) -> Any:
        """Of the unknown fields that remain, one is enough to refuse the request."""
        if not isinstance(given, dict):
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()}
        present = {name: value for name, value in given.items() if value is not None}
        others = (name for name in present if name not in known)
        unknown = next((name for name in others if not cls._is_harmless(name, present[name])), None)
        return {name: value for name, value in present.items() if name in known or name == unknown}


class Sampled(RequestPart):
    model: str | None = Field(None, description="Selects nothing: the server has one model.")
    temperature: float | None = Field(None, ge=0, le=2, description="For sampled attempts. 0 is the default.")
    top_p: float | None = Field(None, ge=0, le=1, description="For sampled attempts. 0 is the default.")
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stream: bool = False

    def sampling(self) -> dict[str, Any]:
        """A client that sends 0 wants a repeatable reply, which the seed gives. Drawn at 0, every attempt
        would be the same, and their agreement would show nothing."""
        given = {"temperature": self.temperature or None, "top_p": self.top_p or None, "seed": self.seed}
        return {name: value for name, value in given.items() if value is not None}


class TextPart(RequestPart):
    type: Literal["text", "input_text", "output_text", "refusal"]
    text: str = ""
    refusal: str = ""


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


Content = Annotated[list[TextPart], at_most(MAX_PARTS), BeforeValidator(_as_parts, str | list[TextPart])]


def text_of(content: Content) -> str:
    return "\n".join(part.text or part.refusal for part in content)


class Function(RequestPart):
    name: str = Field(pattern=r"^[\w.:/-]{1,128}$")
    description: str = ""
    parameters: Schema = Field({})

    def tool(self) -> Tool:
        return Tool(self.name, self.description, self.parameters)


def earlier_call(call_id: str, name: str, arguments: str) -> ToolCall:
    """Another model may have written arguments that are not a JSON object."""
    try:
        data = from_json(arguments or "{}", allow_inf_nan=False)
    except ValueError:
        data = arguments
    return ToolCall(call_id, name, data if isinstance(data, dict) else {"input": data})


def as_type(given: Any) -> Any:
    """`"auto"` is short for `{"type": "auto"}`."""
    return {"type": given} if isinstance(given, str) else given


class NamedSchema(RequestPart):
    description: str = ""
    schema_: Schema | None = Field(None, alias="schema")

    def described(self) -> Schema:
        """With no schema, any object will do."""
        schema = self.schema_ or {"type": "object"}
        return {"description": self.description, **schema} if self.description else schema


def invalid_request(errors: Sequence[Mapping[str, Any]]) -> ApiError:
    """The most telling of pydantic's complaints. A missing or unknown field often echoes a wrong one."""
    error = min(errors, key=lambda error: (error["type"] == "missing", error["type"] == "extra_forbidden"))
    path = error["loc"][1:]
    if error["type"] == "json_invalid":
        return ApiError(400, f"The body is not valid JSON: {error['ctx']['error']}, at character {path[0]}.")
    if not path:
        return ApiError(400, "The body must be a JSON object, in UTF-8.")
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
    if error["type"] != "extra_forbidden":
        return ApiError(400, f"{param}: {error['msg']}.", param=param, code="invalid_value")
    if path[-1] in ("previous_response_id", "conversation"):
        remedy = "This server stores no conversation. Send all of it in `input`."
    elif path[-1] in NEUTRAL:
        remedy = f"Leave it out, or send {json.dumps(NEUTRAL[path[-1]][0])}."
    else:
        remedy = "Leave it out."
    return ApiError(400, f"{param} is not supported. {remedy}", param=param, code="unsupported_parameter")
