import datetime
import json
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from demur import InputError, Task
from demur.tasks.output import Invalid, load_output
from demur.tasks.schemas import field_schemas, for_decoding


class Line(BaseModel):
    item: str
    price: float = Field(ge=0)


class Invoice(BaseModel):
    lines: list[Line]
    note: str | None = None
    paid: bool = False


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]


@dataclass
class Day:
    on: datetime.date


def nested(depth):
    schema = {"type": "integer"}
    for _ in range(depth):
        schema = {"type": "array", "items": schema}
    return schema


@pytest.mark.parametrize(
    ("output", "text", "value", "canonical"),
    [
        (int, "7", 7, "7"),
        (list[str], '[ "é" ]', ["é"], '["é"]'),
        (Day, '{"on": "2024-02-29"}', Day(datetime.date(2024, 2, 29)), '{"on":"2024-02-29"}'),
        (Invoice, '{"lines": []}', Invoice(lines=[]), '{"lines":[],"note":null,"paid":false}'),
        ({"type": "object"}, '{"b": 1, "a": 2}', {"a": 2, "b": 1}, '{"b":1,"a":2}'),
    ],
)
def test_a_value_and_its_json(output, text, value, canonical):
    validated = load_output(output).validate(text)
    assert (validated.value, validated.json) == (value, canonical)


@pytest.mark.parametrize(
    ("output", "text", "at"),
    [
        (Invoice, '{"lines": [{"item": "a", "price": 1}, {"item": "b", "price": -1}]}', "lines.1.price"),
        (Invoice.model_json_schema(), '{"lines": [{"item": "b", "price": -1}]}', "lines.0.price"),
        (
            list[Annotated[Cat | Dog, Field(discriminator="kind")]],
            '[{"kind": "cat", "lives": "x"}]',
            "0.lives",
        ),
        ({"type": "string", "format": "date"}, '"2023-02-29"', None),
        (float, "1e999", None),
        ({}, "NaN", None),
        ({}, "[" * 100_000, None),
    ],
)
def test_an_invalid_value_is_placed(output, text, at):
    with pytest.raises(Invalid) as caught:
        load_output(output).validate(text)
    assert caught.value.complaints[0].at == at


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"type": "integer", "minimum": 3, "maximum": 1}, "No value can satisfy"),
        ({"type": "array", "uniqueItems": True, "minItems": 3, "maxItems": 1}, "No value can satisfy"),
        ({"enum": []}, "No value can satisfy"),
        ({"not": {}}, "No value can satisfy"),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, "No value can satisfy"),
        ({"type": "whole number"}, "not a valid JSON Schema"),
        ({"properties": ["a"]}, "not a valid JSON Schema"),
        ({"$ref": "urn:example:other"}, "inside the schema"),
        ({"const": {1, 2}}, "not JSON"),
        (nested(64), "more than 64 deep"),
        ({"enum": list(map(str, range(20_000)))}, "over the limit of 100,000"),
        ("Invoice", "cannot be 'Invoice'"),
        (Invoice(lines=[]), "Give a pydantic model"),
        (type("Opaque", (), {}), "has no JSON form"),
    ],
)
def test_a_bad_output_is_refused_when_the_task_is_made(output, cause):
    with pytest.raises(InputError, match=cause):
        Task(output=output)


def test_a_schema_within_the_limits_or_with_an_ending_recursion_is_taken():
    tree = {"type": "object", "properties": {"under": {"type": "array", "items": {"$ref": "#"}}}}
    for schema in (nested(63), {**tree, "required": ["under"]}):
        assert load_output(schema).grammar


def test_what_the_grammar_cannot_express_is_noted():
    partly = load_output({"type": "array", "uniqueItems": True})
    assert partly.grammar and "uniqueItems" in partly.note
    assert load_output(Invoice).note is None


@pytest.mark.parametrize(
    "hard",
    [
        {"type": "string", "pattern": "^(?=a)"},
        {"type": "string", "pattern": r"\bword\b"},
        {"type": "number", "maximum": 1e308},
        {"type": "integer", "maximum": 2**64},
    ],
)
def test_a_constraint_that_the_grammar_lacks_costs_no_other(hard):
    easy = {"type": "string", "pattern": "^a$"}
    output = load_output({"type": "object", "properties": {"hard": hard, "easy": easy}})
    assert "validated and retried" in output.note
    assert json.loads(output.grammar.schema)["properties"] == {"hard": {"type": hard["type"]}, "easy": easy}


def test_a_wrapped_schema_with_an_id_keeps_its_references():
    schema = {"$id": "urn:example:flag", "$defs": {"flag": {"type": "boolean"}}, "$ref": "#/$defs/flag"}
    assert load_output(schema).note is None


def test_properties_with_no_type_are_written_as_an_object():
    assert for_decoding({"properties": {"a": {}}})["type"] == "object"


def test_a_default_may_be_infinite():
    class Range(BaseModel):
        most: float = float("inf")

    assert load_output(Range).validate("{}").value == Range()


def test_the_tag_of_a_union_is_written_though_it_has_a_default():
    class Cat(BaseModel):
        kind: Literal["cat"] = "cat"

    class Dog(BaseModel):
        kind: Literal["dog"] = "dog"

    narrow = for_decoding(load_output(Annotated[Cat | Dog, Field(discriminator="kind")]).schema)
    assert [member["required"] for member in narrow["$defs"].values()] == [["kind"], ["kind"]]


def test_the_decoding_schema_forces_keys_that_may_be_null_and_allows_no_others():
    narrow = for_decoding(Invoice.model_json_schema())
    assert (narrow["required"], narrow["additionalProperties"]) == (["lines", "note"], False)
    parts = {"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}, "required": ["b"]}]}
    assert for_decoding(parts) == parts


def test_a_field_is_required_only_if_all_that_holds_it_is():
    class Order(BaseModel):
        first: Line
        second: Line | None = None

    schema = Order.model_json_schema()
    assert [field_schemas(schema, (name, "price"))[1] for name in ("first", "second")] == [True, False]
    assert field_schemas(Invoice.model_json_schema(), ("lines", 3, "price"))[0][0]["minimum"] == 0


@pytest.mark.parametrize(
    ("output", "reply", "found"),
    [
        (dict, 'Here:\n```json\n{\n "a": {"b": 1}\n}\n```\nDone {really}.', '{\n "a": {"b": 1}\n}'),
        (dict, 'First {"a": 1}, but really {"a": 2}', '{"a": 2}'),
        (dict, '{"a": {"b": 1}, "c": ', '{"a": {"b": 1}, "c": '),
        (int, 'So:\n{"answer": 42}\nThat is all.', '{"answer": 42}'),
        (int, "So it is\n```\n42\n```", "42"),
    ],
)
def test_the_value_in_a_free_reply(output, reply, found):
    start, end = load_output(output).find(reply)
    assert reply[start:end] == found


def test_the_prompt_shows_the_schema_and_examples_may_be_values():
    task = Task("Read it.", [("A pen, 2.", Line(item="pen", price=2))], output=Line)
    system, _, example, _ = task.prompt([{"role": "user", "content": "A cup, 3."}])
    assert json.loads(system["content"].splitlines()[-2])["required"] == ["item", "price"]
    assert example["content"] == '{"item": "pen", "price": 2.0}'


def test_choices_and_an_output_are_refused_together():
    with pytest.raises(InputError, match="choices or an output"):
        Task(choices=["a", "b"], output=int)


def test_a_bare_value_is_written_inside_an_object():
    task = Task(examples=[("2 + 2", 4)], output=int)
    assert task.prompt([])[-1]["content"] == '{"answer": 4}'
    either = load_output(Line | None)
    assert either.grammar and either.note is None
    assert (either.so_far('{"answer": {"item": "p'), either.inside('{"answer": null}', finished=True)) == (
        {"item": "p"},
        (11, 15),
    )
