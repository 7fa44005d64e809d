"""A task in a conversation that has tools."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from demur import prompts
from demur.core.trajectory import Message
from demur.tasks.task import Task
from demur.tasks.tools import CallFormat, Tool, Turn, call_schema


@dataclass(frozen=True)
class ToolTask(Task):
    """Worded as `base` is. `prompt` tells of the tools in plain words, for a model that has no format."""

    base: Task = field(default_factory=Task)
    turns: Sequence[Turn] = ()
    tools: Sequence[Tool] = ()
    call_format: CallFormat = field(default_factory=CallFormat)
    required: bool = False
    """The model is told that it must call a tool."""
    preamble: str | None = None
    """If the reply is a call, what the model has said before it."""

    def __post_init__(self) -> None:
        """Its fields were checked as those of `base`."""

    @classmethod
    def around(
        cls, base: Task, turns: Sequence[Turn], tools: Sequence[Tool], call_format: CallFormat
    ) -> ToolTask:
        """The same task, with the tools and the earlier calls in view."""
        return cls(**vars(base), base=base, turns=turns, tools=tools, call_format=call_format)

    def calling(self, *, required: bool) -> ToolTask:
        """The task of writing a call. The checks and choices of `base` are for answers, so it has none."""
        call = Task(name=self.name, output=call_schema(self.tools, self.call_format.key))
        return replace(self, **vars(call), required=required, preamble="")

    def prompt(self, conversation: Sequence[Message]) -> list[Message]:
        if not self.tools:
            return self.base.prompt(conversation)
        shown = [json.dumps(tool.shown, ensure_ascii=False) for tool in self.tools]
        text = prompts.render("tools", tools=shown, key=self.call_format.key, required=self.required)
        return self.base.prompt([*conversation[:-1], {"role": "system", "content": text}, *conversation[-1:]])

    def inquiry(self, conversation: Sequence[Message]) -> None:
        """A tool may know what the model does not."""

    def answer_in(self, reply: str, question: str) -> str | None:
        return self.base.answer_in(reply, question)
