"""The requests of real clients, replayed on a scripted model.

`scripts/test-clients --record` writes them. Open WebUI's were not recorded: they have the shape that the
source of its version 0.12.4 gives them, with three of its tools and descriptions of our own.
"""

import json
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response
from serving import RESPONSES, saying

from demur.server import schema_trial

FILES = sorted((Path(__file__).parent / "client_requests").glob("*.jsonl"))
VALUES = {"name": "Ada", "age": 36, "city": "Paris", "password": "secret"}
TEXT = "Fine"


@pytest.fixture(scope="module")
def served():
    with saying(lambda _: served.reply) as served, pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema_trial, "_in_another_process", schema_trial.objection_to)  # which is quicker
        yield served


def value_for(schema):
    return {name: VALUES[name] for name in schema["properties"]}


def expected(body):
    """What the request should get: a call, a typed value, or text."""
    if body.get("tool_choice", "auto") not in ("auto", "none"):
        function = body["tools"][0].get("function", body["tools"][0])
        return {"name": function["name"], "arguments": value_for(function["parameters"])}
    wanted = body.get("response_format", {}).get("json_schema") or body.get("text", {}).get("format", {})
    return value_for(wanted["schema"]) if "schema" in wanted else TEXT


def events(reply):
    lines = (line.removeprefix("data: ") for line in reply.text.splitlines() if line.startswith("data: {"))
    return [json.loads(line) for line in lines]


def said_in_chat(reply, streamed):
    if streamed:
        chunks = map(ChatCompletionChunk.model_validate, events(reply))
        parts = [choice.delta for chunk in chunks for choice in chunk.choices]
    else:
        parts = [ChatCompletion.model_validate(reply.json()).choices[0].message]
    calls = [call.function for part in parts for call in part.tool_calls or ()]
    return "".join(part.content or "" for part in parts), calls


def said_in_response(reply, streamed):
    response = Response.model_validate(events(reply)[-1]["response"] if streamed else reply.json())
    return response.output_text, [item for item in response.output if item.type == "function_call"]


def test_every_client_in_the_guide_has_requests():
    clients = [
        "inspect",
        "instructor",
        "langchain",
        "litellm",
        "lm_eval",
        "open_webui",
        "openai",
        "pydantic_ai",
    ]
    assert [file.stem for file in FILES if file.read_text()] == clients


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_each_request_gets_what_it_asked_for(served, file):
    for request in map(json.loads, file.read_text().splitlines()):
        body = request["body"]
        wanted = expected(body or {})
        served.reply = wanted if wanted == TEXT else json.dumps(wanted)
        reply = served.http.request(request["method"], request["path"], json=body)
        assert reply.status_code == 200, (request, reply.text)
        if body is None:
            continue
        read = said_in_response if request["path"] == RESPONSES else said_in_chat
        text, calls = read(reply, body.get("stream"))
        if calls:
            assert [{"name": call.name, "arguments": json.loads(call.arguments)} for call in calls] == [
                wanted
            ]
        else:
            assert (text if wanted == TEXT else json.loads(text)) == wanted, request
