"""The prompt of a task with tools: in the model's own format if it has one, and with any call begun."""

from __future__ import annotations

from collections.abc import Sequence

from demur.backends.tool_templates import tool_encoder_of
from demur.core.backend import Encoder, Prompt
from demur.core.thinking import FORMATS
from demur.core.trajectory import Message
from demur.tasks.tool_task import ToolTask
from demur.tasks.tools import Turn, in_plain_words


def encode_with_tools(
    task: ToolTask, encoder: Encoder, messages: Sequence[Message], thinking: bool | None
) -> Prompt:
    native = tool_encoder_of(encoder)
    if native:
        prompt = native.encode_tool_chat(_turns(task, messages), task.tools, thinking)
    else:
        prompt = encoder.encode_chat(task.prompt(messages), thinking)
    if task.preamble is None or thinking or prompt.thinking or not encoder.info.continues:
        return prompt
    return _with_call_begun(prompt, task, encoder)


def _turns(task: ToolTask, messages: Sequence[Message]) -> list[Turn]:
    """Each message that tells of calls or results in plain words is replaced by them."""
    originals = {
        (message["role"], message["content"]): turns
        for message, turns in in_plain_words(task.turns)
        if turns[0].uses_tools
    }
    keys = ((message["role"], message["content"]) for message in task.base.prompt(messages))
    return [turn for key in keys for turn in originals.get(key, [Turn(*key)])]


def _with_call_begun(prompt: Prompt, task: ToolTask, encoder: Encoder) -> Prompt:
    """The reply is then past its thought, so the prompt names no way of thinking."""
    ids = prompt.ids
    if prompt.thought_format and not prompt.switchable:
        ids += encoder.encode(FORMATS[prompt.thought_format].skipping, control=True)
    if task.preamble:
        ids += encoder.encode(f"{task.preamble}\n")
    if task.call_format.opening:
        ids += encoder.encode(task.call_format.opening, control=True)
    return Prompt(ids)
