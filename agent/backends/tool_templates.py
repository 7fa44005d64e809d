"""What a chat template does about tools, found by having it write a call."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from demur.core.backend import Prompt
from demur.core.seeds import derive_seed
from demur.tasks.tools import CallFormat, Tool, ToolCall, Turn

Native = list[dict[str, Any]]
"""Messages or tools, as transformers gives them to a chat template."""

_TOOL = Tool("probe_tool", "A probe.", {"type": "object", "properties": {"x": {"type": "string"}}})
_CALL = ToolCall("1", _TOOL.name, {"x": "probe_value"})
_WRITTEN = re.compile(r'\{\s*"name":\s*"probe_tool",\s*"(\w+)":\s*\{\s*"x":\s*"probe_value"\s*\}')
_TAGGED = CallFormat("<tool_call>\n", "\n</tool_call>")


class ToolEncoder(Protocol):
    call_format: CallFormat | None

    def encode_tool_chat(self, turns: Sequence[Turn], tools: Sequence[Tool], thinking: bool | None) -> Prompt:
        """Apply the chat template, which has a `call_format`."""


def tool_encoder_of(backend: Any) -> ToolEncoder | None:
    """None unless the backend's chat template is applied in this process, and has a format for tools."""
    decoder = getattr(backend, "decoder", backend)
    text = getattr(decoder, "text", None) or getattr(decoder, "vocabulary", None)
    return text if getattr(text, "call_format", None) else None


def find_call_format(render: Callable[[Native, Native], str]) -> CallFormat | None:
    """`render(messages, tools)` applies the template. None if it has no tools, or its calls are not JSON."""

    def after_question(*turns: Turn) -> str:
        messages = [native_message(turn) for turn in (Turn("user", "Hello"), *turns)]
        return render(messages, native_tools([_TOOL]))

    call = Turn("assistant", "", (_CALL,))
    try:
        said = after_question(Turn("assistant", "§"))
        called = after_question(call)
        answered = after_question(call, Turn("tool", "probe_result", call_id=_CALL.id))
    except Exception:  # a template can raise anything at what it does not expect
        return None
    if _TOOL.name not in said or "probe_result" not in answered:
        return None
    if "probe_value" not in called:
        return _TAGGED if _TAGGED.opening.strip() in said else None
    written = _WRITTEN.search(called)
    if written is None:
        return None
    start = next(place for place, (a, b) in enumerate(zip(said, called, strict=False)) if a != b)
    opening = called[start : written.start()].lstrip()
    return None if _TOOL.name in opening else CallFormat(opening, key=written[1], templated=True)


def native_tools(tools: Sequence[Tool]) -> Native:
    return [{"type": "function", "function": tool.shown} for tool in tools]


def native_message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.content}
    if turn.role == "tool":
        message["tool_call_id"] = _short(turn.call_id)
    if turn.calls:
        message["tool_calls"] = [_native_call(call) for call in turn.calls]
    return message


def _native_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": _short(call.id), "type": "function", "function": function}


def _short(call_id: str) -> str:
    """Mistral's templates take only ids of nine letters and digits."""
    return f"{derive_seed(call_id) % 10**9:09}"
