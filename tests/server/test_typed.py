"""`response_format`."""

import json

import openai
import pytest
from pydantic import BaseModel
from serving import ASKED, saying

from demur import load_trajectories


class Sum(BaseModel):
    total: int


SPLIT = {f'{{"total": {number}}}': 1.0 for number in range(40)}


def following(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def parse(served, **more):
    return served.client().chat.completions.parse(model="any", messages=ASKED, response_format=Sum, **more)


def test_a_reply_that_breaks_the_schema_is_mended_and_a_stop_does_not_cut_it():
    with saying(['{"total": "seven"}', '{"total": 7}']) as served:
        reply = parse(served, stop="total")
        chunks = list(served.ask(response_format=following(Sum.model_json_schema()), stream=True))
    assert reply.choices[0].message.parsed == Sum(total=7)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == '{"total":7}'


def test_reasoning_is_kept_out_of_the_json():
    with saying('3 + 4 = 7\n{"total": 7}', task="math") as served:
        assert parse(served).choices[0].message.content == '{"total":7}'


def test_json_object_takes_any_object():
    with saying(["[7]", '{"any": [7]}']) as served:
        reply = served.ask(response_format={"type": "json_object"})
    assert json.loads(reply.choices[0].message.content) == {"any": [7]}


def test_an_abstention_is_a_refusal_with_no_content():
    with saying(SPLIT) as served:
        reply, hasty = parse(served), parse(served, reasoning_effort="low")
        with served.client().chat.completions.stream(
            model="any", messages=ASKED, response_format=Sum
        ) as events:
            streamed = events.get_final_completion().choices[0].message
    message = reply.choices[0].message
    assert (message.content, message.parsed, reply.choices[0].finish_reason) == (None, None, "stop")
    assert message.refusal.startswith("I don't know: my attempts disagree")
    assert (streamed.refusal, streamed.parsed) == (message.refusal, None)
    assert (reply.demur["reason"], reply.demur["doubtful"]) == ("disagreement", ["total"])
    assert (hasty.choices[0].message.parsed, hasty.demur["doubtful"]) == (Sum(total=0), ["total"])


def test_json_that_was_cut_off_is_given_with_length():
    with saying('{"total": 7}') as served, pytest.raises(openai.LengthFinishReasonError) as raised:
        parse(served, max_tokens=3)
    assert raised.value.completion.choices[0].message.content == '{"total'


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "thing"}, "not a valid JSON Schema"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "No value can satisfy"),
        ({"not": {}}, "No value can satisfy"),
        ({"description": "a" * 100_000}, "over the limit"),
    ],
)
def test_a_schema_that_cannot_be_used_is_a_400_and_no_work_is_done(schema, cause, tmp_path):
    with saying("{}", log_dir=tmp_path) as served:
        error = served.post(response_format=following(schema)).json()["error"]
    assert (error["param"], cause in error["message"]) == ("response_format", True)
    assert not list(tmp_path.glob("*.jsonl"))


def test_a_request_can_name_no_check(tmp_path):
    with saying('{"total": 7}', log_dir=tmp_path) as served:
        assert served.post(checks=["mine.py:check"]).json()["error"]["param"] == "checks"
        assert served.post(response_format=following({"checks": ["mine.py:check"]})).status_code == 200
    (t,) = load_trajectories(tmp_path)
    assert {result.name for step in t.steps for result in step.checks} == {"schema"}
