"""What a request asks for, whichever route it came by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from demur.server.errors import ApiError
from demur.tasks.schemas import Schema
from demur.tasks.tools import Tool, Turn


@dataclass(frozen=True, kw_only=True)
class Ask:
    turns: Sequence[Turn]
    settings: Mapping[str, Any]
    """As `Settings` names them. None is unset."""
    schema: Schema | None = None
    tools: Sequence[Tool] = ()
    tool_choice: str = "auto"
    """`auto`, `none`, `required`, or `function` for the one called `tool_name`."""
    tool_name: str | None = None
    stop: Sequence[str] = ()
    n: int = 1
    stream: bool = False
    params: Mapping[str, str] = field(default_factory=dict)
    """The request's own names for `messages`, `schema` and the settings, where they differ."""

    @property
    def must_call(self) -> bool:
        return self.tool_choice in ("required", "function")

    @cached_property
    def size(self) -> int:
        """About how many characters the model must read."""
        return len(repr((self.turns, self.tools, self.schema)))

    def allowed_tools(self) -> list[Tool]:
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise self.refusal("tools", "Two tools have the same name. Rename one.")
        allowed = [] if self.tool_choice == "none" else list(self.tools)
        if self.tool_choice == "function":
            allowed = [tool for tool in allowed if tool.name == self.tool_name]
        if self.must_call and not allowed:
            raise self.refusal("tool_choice", "It asks for a tool that is not in `tools`. Add it there.")
        return allowed

    def refusal(self, name: str, why: object, code: str = "invalid_value") -> ApiError:
        param = self.params.get(name, name)
        return ApiError(400, f"{param}: {why}", param=param, code=code)
