"""Tools, and a conversation that has called some. Demur writes a call; it never runs one."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from demur import prompts
from demur.core.trajectory import Message
from demur.tasks import schemas
from demur.tasks.schemas import Schema

_OPEN = {"additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "required"}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema

    @property
    def shown(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]

    @property
    def json(self) -> str:
        return json.dumps({"name": self.name, "arguments": self.arguments}, ensure_ascii=False)


@dataclass(frozen=True)
class Turn:
    """A message. The assistant's may make `calls`, and a tool's answers the one whose id is `call_id`."""

    role: str
    content: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""

    @property
    def uses_tools(self) -> bool:
        return self.role == "tool" or bool(self.calls)


@dataclass(frozen=True)
class CallFormat:
    """How a model writes a call: a JSON object with the tool's name, and its arguments under `key`."""

    opening: str = ""
    closing: str = ""
    key: str = "arguments"
    templated: bool = False
    """The chat template writes earlier calls. If not, they go in the message's text."""

    def start(self, tools: Sequence[Tool]) -> str:
        """A pattern for the start of a call. A small model may leave out the opening, or use a code fence."""
        names = "|".join(re.escape(tool.name) for tool in tools)
        bare = rf'(?:```(?:json)?\s*)?\{{\s*"name":\s*"(?:{names})"'
        return "|".join([*map(re.escape, self.opening.split()[:1]), bare])


def in_plain_words(turns: Sequence[Turn]) -> list[tuple[Message, list[Turn]]]:
    """Messages that any chat template takes, each with the turns that it stands for.

    Results that follow one another are one message of the user's: some templates need roles to alternate.
    """
    names = {call.id: call.name for turn in turns for call in turn.calls}
    groups: list[list[Turn]] = []
    for turn in turns:
        if groups and turn.role == groups[-1][0].role == "tool":
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return [(_plain(group, names), group) for group in groups]


def _plain(group: list[Turn], names: dict[str, str]) -> Message:
    first = group[0]
    if first.role == "tool":
        results = [(names.get(turn.call_id, "the tool"), turn.content) for turn in group]
        return {"role": "user", "content": prompts.render("tool_results", results=results)}
    lines = [first.content, *(call.json for call in first.calls)]
    return {"role": first.role, "content": "\n".join(filter(None, lines))}


def call_schema(tools: Sequence[Tool], key: str) -> Schema:
    """The schema of a call to any one of the tools."""
    definitions = {}
    calls = []
    for number, tool in enumerate(tools):
        place = f"#/$defs/tool{number}"
        definitions[f"tool{number}"] = _moved(_arguments(tool.parameters), place)
        properties = {"name": {"const": tool.name}, key: {"$ref": place}}
        calls.append({"type": "object", "properties": properties, "required": list(properties)})
    return {"anyOf": calls, "$defs": definitions}


def _arguments(parameters: Schema) -> Schema:
    """Always an object, and an empty one for a tool that takes nothing."""
    schemas.as_text(parameters)
    schema = {key: value for key, value in parameters.items() if key not in ("$id", "$schema")}
    if not any(schema.get(key) for key in ("properties", *_OPEN)) and "additionalProperties" not in schema:
        schema["additionalProperties"] = False
    return schema | {"type": "object"}


def _moved(node: Any, place: str) -> Any:
    """A schema whose references still point into it, once it stands at `place` in another."""
    if isinstance(node, list):
        return [_moved(each, place) for each in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _moved(value, place) for key, value in node.items()}
    reference = node.get("$ref")
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        moved["$ref"] = place + reference[1:]
    return moved
