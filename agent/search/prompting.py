"""The prompt of a problem: the task's messages, with thinking begun, skipped or left to the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from demur import prompts
from demur.core.backend import Encoder, ModelInfo, Prompt
from demur.core.clock import dated
from demur.core.thinking import FORMATS
from demur.core.trajectory import Message, Trajectory, failed_checks, reply_of, standing_fault
from demur.errors import PromptTooLongError
from demur.planning.spec import Spec
from demur.search.tool_prompts import encode_with_tools
from demur.tasks.tool_task import ToolTask

CANNOT_THINK = "This model's chat template shows no way of thinking, so the thinking setting may do nothing."


def make_prompt(spec: Spec, encoder: Encoder, messages: Sequence[Message]) -> Prompt:
    """A template's switch is not enough: the task's instructions and examples can outweigh it, and some
    templates have none. So the thought is also opened, or closed, in the reply itself."""
    settings = spec.settings
    thinking = False if spec.task.labels else settings.thinking
    if settings.thinking_version == 1:
        return encode(spec, encoder, messages, thinking)
    prompt = encode(spec, encoder, messages, bool(thinking))
    if thinking is None and not prompt.switchable:
        return prompt
    lead = _lead(prompt, bool(thinking))
    if not lead:
        return prompt
    return replace(prompt, ids=prompt.ids + encoder.encode(lead, control=True), thinking=bool(thinking))


def encode(spec: Spec, encoder: Encoder, messages: Sequence[Message], switch: bool | None) -> Prompt:
    with dated(spec.settings.date):
        if isinstance(spec.task, ToolTask):
            return encode_with_tools(spec.task, encoder, messages, switch)
        return encoder.encode_chat(spec.task.prompt(messages), switch)


def retry_messages(t: Trajectory, tip: int) -> list[Message]:
    """The conversation, then a failed reply and what was wrong with it."""
    path = t.path(tip)
    fault = standing_fault(path)
    complaints = [result.message for result in failed_checks(path)]
    if not complaints:
        complaints = [str(fault.fault) if fault else "It is wrong."]
    request = prompts.render("retry", messages=dict.fromkeys(complaints))
    return [
        *t.messages,
        {"role": "assistant", "content": reply_of(path)},
        {"role": "user", "content": request},
    ]


def _lead(prompt: Prompt, thinking: bool) -> str:
    """What the reply must start with, to be inside a thought or past one."""
    if prompt.thought_format is None:
        return ""
    thought = FORMATS[prompt.thought_format]
    if thinking:
        return "" if prompt.thinking else thought.opening
    if prompt.thinking:
        return thought.closing
    return "" if prompt.switchable else thought.skipping


def check_room(prompt_tokens: int, info: ModelInfo) -> None:
    """Refuse a prompt that leaves no room for a reply."""
    if prompt_tokens >= info.context:
        raise PromptTooLongError(
            f"The prompt takes {prompt_tokens:,} tokens, which leaves no room in the model's context of "
            f"{info.context:,}. Shorten it, or use a model with a longer context."
        )
    if info.cache_tokens is not None and prompt_tokens >= info.cache_tokens:
        raise PromptTooLongError(
            f"The prompt takes {prompt_tokens:,} tokens, and the cache holds {info.cache_tokens:,}. Shorten "
            "it, or raise the cache's cap (--cache-gb, or cache_bytes in Python)."
        )
