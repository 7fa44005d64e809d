"""Reading a JSON Schema: its limits, what it says of one field, and the form in which the model gets it."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from demur.core.json_fields import Keys
from demur.errors import InputError

MAX_BYTES = 100_000
MAX_DEPTH = 64
"""Of the schema's own JSON. An object inside another takes two levels."""

Schema = dict[str, Any]

_ONE = ("items", "additionalProperties", "not", "contains", "if", "then", "else", "propertyNames")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_COMBINING = {"anyOf", "oneOf", "$ref", "if", "not", "dependentSchemas", "dependentRequired", "dependencies"}
_MADE_OF = {"anyOf", "oneOf", "allOf", "$ref"}
_OPEN = {"additionalProperties", "patternProperties", "minProperties", "maxProperties"}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_CONSTRAINTS = {"pattern": "string"} | dict.fromkeys(_BOUNDS, "number")


def as_text(schema: Schema) -> str:
    """Refuses a schema that is past the limits, or is not plain data."""
    level: list[Any] = [schema]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list | tuple)]
        if len(level) > MAX_BYTES:
            raise InputError(f"The schema takes more than the limit of {MAX_BYTES:,} bytes. Shorten it.")
    if level:
        raise InputError(f"The schema is nested more than {MAX_DEPTH} deep. Flatten it, or use $ref.")
    try:
        text = json.dumps(schema, ensure_ascii=False, allow_nan=False)
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        raise InputError(f"The schema is not JSON: {error}.") from None
    if size > MAX_BYTES:
        raise InputError(f"The schema takes {size:,} bytes, over the limit of {MAX_BYTES:,}. Shorten it.")
    return text


def walk(node: Any) -> Iterator[Schema]:
    """A schema and every one inside it. References are not followed."""
    if not isinstance(node, dict):
        return
    yield node
    inner = [node.get(key) for key in _ONE]
    inner += [each for key in _LISTS for each in node.get(key, ())]
    inner += [each for key in _MAPS for each in node.get(key, {}).values()]
    for each in inner:
        yield from walk(each)


def can_end(root: Schema) -> bool:
    """False if every value would have to hold another like itself, or a value that is ruled out."""
    nodes = list(walk(root))
    ending: set[int] = set()

    def ends(node: Any) -> bool:
        return id(node) in ending if isinstance(node, dict) else node is not False

    while True:
        known = len(ending)
        for node in reversed(nodes):
            choices = [node[key] for key in ("anyOf", "oneOf") if key in node]
            possible = node.get("not") not in ({}, True) and all(any(map(ends, each)) for each in choices)
            if possible and all(map(ends, _needed(root, node))):
                ending.add(id(node))
        if len(ending) == known:
            return id(root) in ending


def _needed(root: Schema, node: Schema) -> list[Any]:
    needed = [*node.get("allOf", ()), _target(root, node)]
    if node.get("type") == "object":
        needed += [node.get("properties", {}).get(name) for name in node.get("required", ())]
    if node.get("type") == "array" and node.get("minItems") and "prefixItems" not in node:
        needed.append(node.get("items"))
    return needed


def _target(root: Schema, node: Schema) -> Any:
    """What a `$ref` points to, if it is a pointer into this schema."""
    reference = node.get("$ref", "")
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target


def alternatives(root: Schema, nodes: list[Any]) -> list[Schema]:
    """The nodes, with all that they refer to and are made of."""
    found: dict[int, Schema] = {}
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            waiting.append(_target(root, node))
            waiting += [each for key in ("anyOf", "oneOf", "allOf") for each in node.get(key, ())]
    return list(found.values())


def field_schemas(root: Schema, keys: Keys) -> tuple[list[Schema], bool]:
    """The schemas that a field may follow, and whether it and all that holds it are required."""
    nodes = alternatives(root, [root])
    required = True
    for key in keys:
        if isinstance(key, int):
            inner = [[*node.get("prefixItems", ())[key:], node.get("items")][0] for node in nodes]
        else:
            required &= any(key in node.get("required", ()) for node in nodes)
            inner = [node.get("properties", {}).get(key, node.get("additionalProperties")) for node in nodes]
        nodes = alternatives(root, inner)
    return nodes, required


def types_of(root: Schema, node: Any) -> set[str]:
    declared = (each.get("type", []) for each in alternatives(root, [node]))
    return {name for names in declared for name in ([names] if isinstance(names, str) else names)}


def allows_null(nodes: list[Schema]) -> bool:
    """Whether any of a field's `alternatives` does. One that says nothing of its type allows it."""
    ends = [node for node in nodes if "type" in node or not _MADE_OF & node.keys()]
    return not ends or any("null" in node.get("type", "null") and None in _choices(node) for node in ends)


def _choices(node: Schema) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum", [None]))


def without_infinities(schema: Schema) -> Schema:
    """A Python type may have one as a default or a bound, and JSON has no way to write it."""
    finite = copy.deepcopy(schema)
    for node in walk(finite):
        for key in ("default", *_BOUNDS):
            if isinstance(node.get(key), float) and not math.isfinite(node[key]):
                del node[key]
    return finite


def loosened(schema: Schema, keeps: Callable[[Schema], bool]) -> Schema:
    """Without the patterns and bounds that `keeps` refuses, when it is given each as a schema of its own."""
    loose = copy.deepcopy(schema)
    for node in walk(loose):
        for key, kind in _CONSTRAINTS.items():
            if key in node and not keeps({"type": kind, key: node[key]}):
                del node[key]
    return loose


def wrapped(schema: Schema, key: str) -> Schema:
    """That of an object with one property, which follows the schema."""
    inner = copy.deepcopy(schema)
    inner.pop("$id", None)  # pointers would start from it
    for node in walk(inner):
        if node.get("$ref", "").partition("/")[0] == "#":
            node["$ref"] = f"#/properties/{key}{node['$ref'][1:]}"
    return {"type": "object", "properties": {key: inner}, "required": [key]}


def for_prompt(schema: Schema) -> str:
    """The model is told that any plain field may be null, so that it shows when it has found no value.

    Titles that only repeat a property's name are left out, and so are defaults of null.
    """
    shown = copy.deepcopy(schema)
    for node in walk(shown):
        for name, inner in node.get("properties", {}).items():
            if not isinstance(inner, dict):
                continue
            if inner.get("title") == name.replace("_", " ").title():
                del inner["title"]
            is_plain = inner.get("type") in ("string", "number", "integer")
            if is_plain and not {"enum", "const"} & inner.keys():
                inner["type"] = [inner["type"], "null"]
        if node.get("default", ...) is None:
            del node["default"]
    return json.dumps(shown, ensure_ascii=False)


def for_decoding(schema: Schema) -> Schema:
    """A narrower schema: no properties but those listed, and null where one could be left out.

    The grammar then forces every key. A union's tag is written even if it has a default, since validation
    needs it. A schema that builds an object from several parts is left as it is.
    """
    narrow = copy.deepcopy(schema)
    nodes = list(walk(narrow))
    _require_tags(narrow, nodes)
    if any("allOf" in node or ("properties" in node and _COMBINING & node.keys()) for node in nodes):
        return narrow
    for node in nodes:
        properties = node.get("properties")
        required = node.get("required", [])
        if not properties or not properties.keys() >= set(required):
            continue
        node.setdefault("type", "object")
        if not _OPEN & node.keys():
            node["additionalProperties"] = False
        if "maxProperties" not in node:
            nullable = [name for name, inner in properties.items() if _means_null(narrow, inner)]
            node["required"] = [name for name in properties if name in required or name in nullable]
    return narrow


def _require_tags(root: Schema, nodes: list[Schema]) -> None:
    for union in nodes:
        discriminator = union.get("discriminator")
        tag = discriminator.get("propertyName") if isinstance(discriminator, dict) else None
        for member in alternatives(root, [union]) if isinstance(tag, str) else ():
            required = member.get("required", [])
            if tag in member.get("properties", ()) and tag not in required:
                member["required"] = [*required, tag]


def _means_null(root: Schema, node: Any) -> bool:
    return isinstance(node, dict) and node.get("default") is None and "null" in types_of(root, node)
