"""Typed output on servers, through their own structured output. Each is a mock on loopback."""

import json
import sys

import pytest
import stand_ins
from mock_server import MockServer, schema_in
from pydantic import BaseModel
from stand_ins import reciting

from demur import Agent, Reject, Task
from demur.backends.remote.gbnf import portable
from demur.backends.remote.json_prefix import JsonPrefix
from demur.backends.remote.source import SCHEMA_REFUSED
from demur.backends.remote.values import SCHEMA_BROKEN

QUESTION = "Anna is 31."
ANNA = '{"name": "Anna", "age": 31}'


class Person(BaseModel):
    name: str
    age: int


def solve(kind, replies, *, schemas=True, fault=None, task=None, checks=(), **settings):
    """The result, and the generation requests made after connecting. Every token sent must be counted."""
    task = task or Task(output=Person, checks=checks)
    model = reciting(lambda prompt: replies if QUESTION in prompt else {"Hello.": 1})
    with MockServer(kind, model, schemas=schemas) as server:
        with Agent(server.url, task=task, **{"effort": "low"} | settings) as agent:
            server.calls = []
            server.delivered = 0
            server.fault = fault or server.fault
            result = agent.solve(QUESTION)
        assert result.usage.generated_tokens == server.delivered
    return result, [body for path, body in server.calls if "completions" in path]


def texts(result):
    return [step.text for step in result.trajectory.steps]


@pytest.mark.parametrize("kind", ["vllm", "chat"])
@pytest.mark.parametrize("schemas", [True, False])
def test_a_server_that_takes_a_schema_and_ignores_it_is_found_out(kind, schemas):
    result, bodies = solve(kind, {ANNA: 1}, schemas=schemas)
    assert result.value == Person(name="Anna", age=31)
    assert bool(schema_in(bodies[0])) == schemas
    assert any("cannot hold a reply" in note for note in result.notes) != schemas


def test_a_value_is_one_request_and_a_step_for_each_field():
    result, bodies = solve("vllm", {"Sure!": 50, ANNA: 1}, backend_options={"chunk": 4})
    assert texts(result) == ['{"name": "Anna",', ' "age": 31}']
    assert len(bodies) == 1


def test_a_value_longer_than_any_step_is_still_one_request():
    name = " ".join(map(str, range(100, 150)))
    result, bodies = solve("vllm", {json.dumps({"name": name, "age": 31}): 1})
    assert (result.value.name, len(bodies)) == (name, 1)


@pytest.mark.parametrize("kind", ["vllm", "chat"])
def test_a_fields_probability_is_among_the_values_that_the_schema_allows(kind):
    replies = {ANNA: 3, ANNA.replace("Anna", "Bea"): 1, '{"name": 5}': 90, "Sure!": 900}
    result, _ = solve(kind, replies)
    fields = {field.path: field.probability for step in result.trajectory.steps for field in step.fields}
    assert fields == pytest.approx({"name": 0.75, "age": 1}, abs=1e-3)


def test_a_fork_keeps_to_the_schema_and_ends_with_the_value():
    replies = {ANNA: 9, '{"name": "Anna", "age": null}': 5, '{"name": "Anna", "age": 45}\nAnything else?': 1}
    checks = [lambda attempt: None if attempt.value.age > 40 else Reject("Too young.", at="age")]
    result, bodies = solve("vllm", replies, checks=checks)
    assert result.value.age == 45
    assert texts(result) == ['{"name": "Anna",', ' "age": 31}', ' "age": 45}']
    assert [bool(schema_in(body)) for body in bodies[:2]] == [True, False]


def test_a_key_that_the_model_would_never_write_is_written_for_it():
    properties = {"name": {"type": "string"}, "Z": {"type": "integer"}}
    schema = {"type": "object", "properties": properties, "required": ["name", "Z"]}
    replies = {'{"name": "Anna", "Z": 31}': 9, '{"name": "Bea", "Y": 45}': 1}
    checks = [lambda attempt: None if attempt.value["name"] == "Bea" else Reject("Wrong.", at="name")]
    result, _ = solve("vllm", replies, task=Task(output=schema, checks=checks), max_tokens=150)
    assert any(text.startswith(' "Z') for text in texts(result)[2:])
    assert not any("Y" in text for text in texts(result))


def test_a_fix_that_closes_the_value_asks_for_nothing_more():
    checks = [lambda attempt: None if attempt.value.age == 40 else Reject("No.", at="age", fix=40)]
    result, bodies = solve("vllm", {ANNA: 1}, checks=checks)
    assert (result.value.age, len(bodies)) == (40, 1)


def test_the_value_after_free_reasoning_is_asked_for_under_the_schema():
    replies = {f"She is called Anna.\n{ANNA}": 1}
    result, bodies = solve("vllm", replies, task=Task(output=Person, reasoning=True), policy="greedy")
    assert texts(result) == ["She is called Anna.\n", '{"name": "Anna",', ' "age": 31}']
    assert [bool(schema_in(body)) for body in bodies] == [False, True]


@pytest.mark.parametrize("kind", ["vllm", "chat"])
@pytest.mark.parametrize("status", [400, 500])
def test_a_schema_that_is_refused_is_validated_and_the_result_says_so(kind, status):
    def fault(path, body):
        return (status, {"error": "invalid JSON schema in format"}, {}) if schema_in(body) else None

    result, bodies = solve(kind, {f"```json\n{ANNA}\n```": 9, ANNA: 1}, fault=fault)
    assert result.value == Person(name="Anna", age=31)
    assert [note for note in result.notes if "schema" in note] == [SCHEMA_REFUSED]
    assert "temperature" in bodies[-1]


def test_a_schema_that_cannot_be_strict_is_still_sent():
    def fault(path, body):
        strict = body["response_format"]["json_schema"]["strict"]
        message = "Invalid schema for response_format: 'required' is missing 'temperature'."
        return (400, {"error": {"message": message}}, {}) if strict else None

    result, bodies = solve("chat", {ANNA: 1}, fault=fault)
    assert schema_in(bodies[-1])
    assert "temperature" in bodies[-1]
    assert any("strictly" in note for note in result.notes)


@pytest.mark.parametrize("kind", ["vllm", "chat"])
def test_a_server_that_ignores_one_schema_is_noticed(kind):
    def fault(path, body):
        for field in ("response_format", "structured_outputs"):
            (body or {}).pop(field, None)

    result, _ = solve(kind, {f"Here: {ANNA} Done.": 9, ANNA: 1}, fault=fault)
    assert result.value == Person(name="Anna", age=31)
    assert SCHEMA_BROKEN in result.notes


@pytest.mark.model
@pytest.mark.parametrize("refuses", [False, True])
def test_vllm_in_the_process_is_given_the_schema(refuses, tiny_folder, monkeypatch):
    for name, module in stand_ins.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    add = stand_ins.LLMEngine.add_request
    schemas = []

    def add_request(engine, name, prompt, params):
        schemas.append(params.structured_outputs)
        if refuses and params.structured_outputs:
            raise RuntimeError("Unsupported")
        add(engine, name, prompt, params)

    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    settings = {"backend": "vllm", "scoring_model": "none", "policy": "greedy", "max_branch_tokens": 16}
    with Agent(tiny_folder, task=Task(output=schema), **settings) as agent:
        monkeypatch.setattr(stand_ins.LLMEngine, "add_request", add_request)
        result = agent.solve(QUESTION)
    assert "ok" in schemas[0].json["properties"]
    assert (SCHEMA_REFUSED in result.notes) == refuses
    assert refuses or result.value in ({"ok": True}, {"ok": False})


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"pattern": r"^[A-Z]{2}-\d+(a|bc)?$"}, {"pattern": "^[A-Z]{2}-[0-9]+(a|bc)?$"}),
        ({"pattern": r"\d+"}, {}),
        ({"pattern": r"^(?=a)\w+$"}, {}),
        ({"pattern": r"^[\d.]+$"}, {}),
        ({"pattern": r"^a\\d$"}, {}),
        ({"minLength": 1, "maxLength": 5000}, {"minLength": 1}),
    ],
)
def test_what_would_break_llama_cpps_grammars_is_not_sent(given, sent):
    assert portable(json.dumps({"properties": {"pattern": given}})) == {"properties": {"pattern": sent}}


def test_a_prefix_allows_any_layout_and_only_the_schemas_types():
    schema = json.dumps(Person.model_json_schema())
    value = JsonPrefix(schema, '\n{\n  "name" : "é",\n "age":')
    assert [value.allows(text) for text in (" 3", "3}\n", ' "', " null")] == [True, True, False, False]
    value.add(' "old"')
    assert (value.lost, value.allows("anything"), value.may_end) == (True, True, False)
