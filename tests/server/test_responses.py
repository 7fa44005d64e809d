"""/v1/responses, through the official client."""

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter
from serving import RESPONSES, Held, saying, serving

QUESTION = "Add 3 and 4."
REPLY = "3 + 4 = 7\nThe answer is 7."
CALL = 'One moment, if you please.\n{"name": "Sum", "arguments": {"total": 7}}'
EVENT = TypeAdapter(ResponseStreamEvent)


class Sum(BaseModel):
    total: int


TOOLS = [{"type": "function", "name": "Sum", "parameters": Sum.model_json_schema(), "strict": False}]


@pytest.fixture(scope="module")
def served():
    with serving() as served:
        yield served


def respond(served, stream, **body):
    """The response, checked against OpenAI's types. A stream's events must build up to it."""
    responses = served.client().responses
    body = {"model": "any", "input": QUESTION} | body
    if not stream:
        return Response.model_validate(responses.create(**body).to_dict())
    events = [EVENT.validate_python(event.to_dict()) for event in responses.create(**body, stream=True)]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    final = events[-1].response
    assert (events[0].type, events[-1].type) == ("response.created", f"response.{final.status}")
    assert [event.item for event in events if event.type == "response.output_item.done"] == final.output
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert "".join(deltas) == final.output_text
    return final


both_ways = pytest.mark.parametrize("stream", [False, True])


@both_ways
def test_a_response_is_what_chat_would_say(served, stream):
    response = respond(served, stream, instructions="Be brief.", store=True, temperature=0)
    assert served.backend.chats[-1][0]["content"].endswith("Be brief.")
    assert (response.output_text, response.status, response.demur["answer"]) == (REPLY, "completed", "7")
    assert response.usage.output_tokens == served.ask().usage.completion_tokens


@both_ways
def test_one_that_was_cut_off_is_incomplete(served, stream):
    response = respond(served, stream, max_output_tokens=3)
    assert (response.output_text, response.status) == ("3 +", "incomplete")
    assert response.incomplete_details.reason == "max_output_tokens"


def test_progress_is_a_summary_that_can_be_sent_back(served):
    thought, message = respond(served, True, reasoning={"summary": "auto"}).output
    assert "took that back" in thought.summary[0].text
    asked = {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]}
    respond(served, False, input=[asked, thought, message, asked])
    assert [turn["content"] for turn in served.backend.chats[-1][-3:]] == [QUESTION, REPLY, QUESTION]


@both_ways
def test_a_call_and_its_output(served, stream):
    with saying(CALL) as calling:
        message, call = respond(calling, stream, tools=TOOLS).output
    assert (message.content[0].text, call.name, call.arguments) == (
        CALL.split("\n")[0],
        "Sum",
        '{"total": 7}',
    )
    output = {"type": "function_call_output", "call_id": call.call_id, "output": "Noted."}
    respond(served, stream, input=[{"role": "user", "content": QUESTION}, message, call, output], tools=TOOLS)
    assert [turn["content"] for turn in served.backend.chats[-1][-2:]] == [CALL, "The result of Sum:\nNoted."]


def test_a_typed_response_is_parsed():
    with saying('{"total": 7}') as served:
        responses = served.client().responses
        with responses.stream(model="any", input=QUESTION, text_format=Sum) as events:
            assert events.get_final_response().output_parsed == Sum(total=7)


@both_ways
def test_a_typed_abstention_is_a_refusal(stream):
    wanted = {"format": {"type": "json_schema", "name": "Sum", "schema": Sum.model_json_schema()}}
    with saying({f'{{"total": {number}}}': 1.0 for number in range(40)}) as served:
        (message,) = respond(served, stream, text=wanted).output
    assert [(part.type, part.refusal[:12]) for part in message.content] == [("refusal", "I don't know")]


def test_a_crash_in_mid_stream_raises_in_the_client():
    with serving(Held(lambda _, lines, job: 1 / 0 if lines else "We add them.\n")) as served:
        events = served.client().responses.create(model="any", input=QUESTION, stream=True)
        with pytest.raises(openai.APIError, match="ZeroDivisionError"):
            list(events)


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0].type"),
        (
            {"input": [{"content": [{"type": "input_image", "image_url": "data:,"}]}]},
            "input[0].content[0].type",
        ),
        ({"input": []}, "input"),
        ({"input": "a" * 5000}, "input"),
        ({"text": {"format": {"type": "json_schema", "schema": {"type": 5}}}}, "text.format"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(served, body, param):
    reply = served.http.post(RESPONSES, json={"input": QUESTION, **body})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
