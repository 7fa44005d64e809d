"""The shape of a typed answer: its schema, the grammar that keeps to it, and its validation."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from demur.core.checks import Reject
from demur.core.jobs import Grammar
from demur.core.json_fields import dotted, partial_value
from demur.errors import InputError
from demur.tasks import schemas
from demur.tasks.schemas import Schema

_KINDS = "Give a pydantic model, a type such as list[int], or a JSON Schema as a dict."
_MOST_COMPLAINTS = 5
_WRAPPER = "answer"
_WRAPPING = re.compile(rf'\{{\s*"{_WRAPPER}"\s*:\s*')
_OPENERS = {"object": "{", "array": "["}


@dataclass(frozen=True)
class Validated:
    value: Any
    json: str
    """Canonical: compact, and with a model's defaults filled in."""


class Invalid(Exception):
    def __init__(self, complaints: list[Reject]) -> None:
        self.complaints = complaints[:_MOST_COMPLAINTS]


class Output:
    """Made by `load_output`. `adapter` validates a Python type; without one the schema itself does."""

    def __init__(self, schema: Schema, adapter: TypeAdapter[Any] | None = None) -> None:
        self.schema = schema
        self.text = schemas.as_text(schema)
        self._adapter = adapter
        self._validator = None if adapter else _validator(schema)
        if not schemas.can_end(schema):
            raise InputError("No value can satisfy the schema: it requires itself, or rules everything out.")
        types = schemas.types_of(schema, schema)
        self.wrapped = bool(types - _OPENERS.keys() or {"enum", "const"} & schema.keys())
        """The model writes `{"answer": value}`. Asked for a bare number in JSON, it starts an object."""
        written = schemas.wrapped(schema, _WRAPPER) if self.wrapped else schema
        self.grammar, self.note = _grammar(written)
        self.shown = schemas.for_prompt(written)
        openers = (opener for name, opener in _OPENERS.items() if name in types or not types)
        self.openers = "{" if self.wrapped else "".join(openers)
        """The brackets that the JSON may start with."""

    def as_written(self, reply: str) -> str:
        """An example's reply, in the form that the model is to write."""
        if not self.wrapped or _WRAPPING.search(reply):
            return reply
        try:
            return json.dumps({_WRAPPER: json.loads(reply)}, ensure_ascii=False)
        except ValueError:
            return json.dumps({_WRAPPER: reply}, ensure_ascii=False)

    def inside(self, text: str, *, finished: bool) -> tuple[int, int]:
        """Where the value stands in the JSON that the model wrote."""
        indent = len(text) - len(text.lstrip())
        wrapping = _WRAPPING.match(text, indent) if self.wrapped else None
        if wrapping is None:
            return 0, len(text)
        unwrapped = text.rstrip().removesuffix("}").rstrip() if finished else text
        return wrapping.end(), len(unwrapped)

    def so_far(self, text: str) -> Any:
        """The plain data in JSON that is being written."""
        data = partial_value(text)
        return data.get(_WRAPPER) if self.wrapped and isinstance(data, dict) else data

    def validate(self, text: str) -> Validated:
        """Raises `Invalid`. Anything else comes from a validator of the user's."""
        data = decode(text)
        if self._validator:
            errors = self._validator.iter_errors(data)
            complaints = [_complaint(error.instance_path, error.message) for error in errors]
            if complaints:
                raise Invalid(complaints)
            return Validated(data, json.dumps(data, ensure_ascii=False, separators=(",", ":")))
        assert self._adapter
        try:
            value = self._adapter.validate_json(text)
        except ValidationError as error:
            found = [_complaint(_keys_in(data, each["loc"]), each["msg"]) for each in error.errors()]
            raise Invalid(found) from None
        return Validated(value, self._adapter.dump_json(value, by_alias=True).decode())

    def find(self, reply: str) -> tuple[int, int]:
        """Where the JSON stands in a reply that was written freely: the last in it, else all of the reply."""
        if self.wrapped and not _WRAPPING.search(reply):
            lines = list(re.finditer(r"^(?!```)[ \t]*(\S.*?)\s*$", reply, re.MULTILINE))
            return lines[-1].span(1) if lines else (0, len(reply))
        found = None
        read = 0
        for opener in re.finditer(f"[{re.escape(self.openers)}]", reply):
            if opener.start() < read:
                continue
            try:
                _, read = _DECODER.raw_decode(reply, opener.start())
                found = opener.start(), read
            except json.JSONDecodeError as error:
                read = error.pos  # what stands inside a broken value is not the value
            except (ValueError, RecursionError):
                return opener.start(), len(reply)
        return found or (0, len(reply))


def decode(text: str) -> Any:
    """Plain data that can be written out again. Raises `Invalid`."""
    try:
        data = _DECODER.decode(text)
        json.dumps(data, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Invalid([Reject("The reply is not JSON: a string has half of a surrogate pair.")]) from None
    except (ValueError, RecursionError) as error:
        raise Invalid([Reject(f"The reply is not JSON: {error}.")]) from None
    return data


def load_output(given: Any) -> Output:
    """From a pydantic model, any type that pydantic can adapt, or a JSON Schema. Raises `InputError`."""
    if isinstance(given, Mapping):
        return _of_schema(schemas.as_text(dict(given)))
    try:
        hash(given)
    except TypeError:
        return _of_type.__wrapped__(given)
    return _of_type(given)


@lru_cache(maxsize=128)
def _of_schema(text: str) -> Output:
    return Output(json.loads(text))


@lru_cache(maxsize=128)
def _of_type(given: Any) -> Output:
    if isinstance(given, str | bytes | int | float | list):
        raise InputError(f"The output cannot be {given!r:.60}. {_KINDS}")
    try:
        adapter = TypeAdapter(given)
        schema = adapter.json_schema()
    except (PydanticUserError, TypeError) as error:
        cause = str(error).splitlines()[0].partition(". ")[0]
        raise InputError(f"The output {given!r:.60} has no JSON form ({cause}). {_KINDS}") from None
    return Output(schemas.without_infinities(schema), adapter)


def _validator(schema: Schema) -> Any:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(schema, validate_formats=True, retriever=_refuse_fetch)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(f"The schema is not a valid JSON Schema: {str(error).splitlines()[0]}") from None


def _refuse_fetch(uri: str) -> NoReturn:
    raise ValueError("a $ref may only point inside the schema")


def _grammar(schema: Schema) -> tuple[Grammar | None, str | None]:
    """The strictest grammar to be had, and a note if it falls short of the schema."""
    narrow = schemas.for_decoding(schema)
    compiled, cause = _compile(narrow, lenient=False)
    if compiled:
        return Grammar(json.dumps(narrow), compiled), None
    note = f"The grammar cannot express all of the schema ({cause}), so replies are validated and retried."
    compiled, _ = _compile(narrow, lenient=True)
    if not compiled:
        narrow = schemas.loosened(narrow, _is_expressible)
        compiled, _ = _compile(narrow, lenient=True)
    return Grammar(json.dumps(narrow), compiled) if compiled else None, note


def _compile(schema: Schema, *, lenient: bool) -> tuple[str | None, str]:
    """The grammar, or else why there is none. A `lenient` one passes over the keywords that it lacks."""
    from llguidance import LLMatcher

    layout: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    layout |= {"whitespace_pattern": None, "lenient": lenient, "coerce_one_of": lenient}
    try:
        compiled = LLMatcher.grammar_from_json_schema(schema, overrides=layout)
    except ValueError as error:  # an integer of over 64 bits
        return None, str(error)[:200]
    failed, messages = LLMatcher.validate_grammar_with_warnings(compiled)
    if not failed:
        return compiled, ""
    cause = " ".join(messages[0].split()).partition(". Enable")[0][:200]
    if cause.startswith("Unsatisfiable"):
        raise InputError(f"No value can satisfy the schema: {cause.partition(': ')[2]}.")
    return None, cause


def _is_expressible(constraint: Schema) -> bool:
    try:
        return _compile(constraint, lenient=True)[0] is not None
    except InputError:  # only this part is ruled out
        return True


def _complaint(keys: list[str | int], message: str) -> Reject:
    path = dotted(tuple(keys))
    message = message.removeprefix("Value error, ").removeprefix("Assertion failed, ")
    message = message or "A validator of the output failed."
    return Reject(f"{path}: {message}" if path else message, at=path or None)


def _keys_in(data: Any, location: tuple[str | int, ...]) -> list[str | int]:
    """Pydantic's locations also name the members of unions, which are not in the data."""
    keys = []
    for key in location:
        in_object = isinstance(data, dict) and key in data
        if in_object or (isinstance(data, list) and isinstance(key, int) and key < len(data)):
            keys.append(key)
            data = data[key]
        elif key is location[-1] and isinstance(data, dict) and str(key).isidentifier():
            keys.append(key)  # a field that is missing
    return keys


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(f"{text:.20} is no finite number")
    return float(text)


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
