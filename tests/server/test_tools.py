"""`tools` and `tool_choice`, with a model that is told of them in plain words."""

import json

import pytest
from mock_server import MockServer
from serving import ASKED, Held, saying, serving
from stand_ins import reciting

from demur import Task, load_trajectories
from demur.backends import ModelOptions, open_backend


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def made(reply):
    choice = reply.choices[0]
    assert choice.finish_reason == "tool_calls"
    (one,) = choice.message.tool_calls
    return one.function.name, json.loads(one.function.arguments)


TOOLS = [tool("add", a={"type": "integer"}, b={"type": "integer"}), tool("now")]
ADD = call("add", a=3, b=4)
UNSURE = {call("add", a=number, b=4): 1.0 for number in range(40)}


def test_a_call_is_held_to_its_schema_and_keeps_what_was_said_before_it(tmp_path):
    said = [f"Let me add them up.\n{each}" for each in (call("add", a="three", b=4), ADD)]
    with saying(said, log_dir=tmp_path) as served:
        reply = served.ask(tools=TOOLS)
    assert made(reply) == ("add", {"a": 3, "b": 4})
    assert reply.choices[0].message.content == "Let me add them up."
    choosing, calling = load_trajectories(tmp_path)
    assert (choosing.typed, calling.id) == (False, reply.demur["trajectory_id"])
    assert "arguments" not in choosing.text
    assert reply.usage.completion_tokens == choosing.usage.generated_tokens + calling.usage.generated_tokens
    assert any("plain words" in note for note in reply.demur["notes"])


def test_a_reply_that_calls_nothing_is_still_corrected():
    with serving() as served:
        choice = served.ask(tools=TOOLS).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("3 + 4 = 7\nThe answer is 7.", "stop")
    assert '"name": "add"' in served.backend.chats[0][0]["content"]


def test_json_that_names_no_tool_is_not_a_call():
    with saying('{"name": "Ada"}') as served:
        assert served.ask(tools=TOOLS).choices[0].message.content == '{"name": "Ada"}'


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("required", ("add", {"a": 3, "b": 4})),
        ({"type": "function", "function": {"name": "now"}}, ("now", {})),
    ],
)
def test_a_call_that_is_required_is_made(choice, expected):
    with saying([ADD, call("now", extra=1), call("now")]) as served:
        assert made(served.ask(tools=TOOLS, tool_choice=choice)) == expected


def test_with_none_the_model_sees_no_tool():
    with serving() as served:
        assert served.ask(tools=TOOLS, tool_choice="none").demur["answer"] == "7"
    assert '"name"' not in repr(served.backend.chats)


def test_a_streamed_call_and_its_results_can_be_sent_back():
    with saying(ADD) as served:
        chat = served.client().chat.completions
        with chat.stream(model="any", messages=ASKED, tools=TOOLS) as events:
            reply = events.get_final_completion()
    assert made(reply) == ("add", {"a": 3, "b": 4})
    message = reply.choices[0].message
    results = [
        {"role": "tool", "tool_call_id": each, "content": text}
        for each, text in [(message.tool_calls[0].id, "7"), ("other", "")]
    ]
    with serving(Held(lambda *_: "It is 7.")) as served:
        assert served.ask([*ASKED, message, *results], tools=TOOLS).choices[0].message.content == "It is 7."
    assert served.backend.chats[0][-2:] == [
        {"role": "assistant", "content": ADD},
        {"role": "user", "content": "The result of add:\n7\n\nThe result of the tool:\n"},
    ]


def test_a_doubtful_argument_is_put_to_other_attempts():
    with saying(UNSURE) as served:
        free, required = (served.ask(tools=TOOLS, tool_choice=each) for each in ("auto", "required"))
    assert free.choices[0].message.content == required.choices[0].message.refusal
    assert required.choices[0].message.content is None
    for reply in (free, required):
        assert (reply.choices[0].message.tool_calls, reply.choices[0].finish_reason) == (None, "stop")
        assert (reply.demur["reason"], reply.demur["doubtful"]) == ("disagreement", ["arguments.a"])


@pytest.mark.parametrize("cap", [8, 12])
def test_a_call_that_does_not_fit_the_cap_is_not_made(cap):
    with saying(ADD) as served:
        reply = served.ask(tools=TOOLS, max_tokens=cap)
    assert (reply.choices[0].message.tool_calls, reply.choices[0].finish_reason) == (None, "length")
    assert reply.usage.completion_tokens == cap


def test_each_tool_keeps_its_own_references():
    def referring(name, kind):
        made = tool(name, x={"$ref": "#/$defs/X"})
        made["function"]["parameters"] |= {"$defs": {"X": {"type": kind}}, "$id": "urn:tool"}
        return made

    with saying([call("second", x=1), call("second", x="one")]) as served:
        reply = served.ask(tools=[referring("first", "integer"), referring("second", "string")])
    assert made(reply) == ("second", {"x": "one"})


def test_with_a_response_format_the_reply_is_a_call_or_typed():
    def replies(question):
        return ["It is 7.", '{"total": 7}'] if "result" in question else ADD

    wanted = {"tools": TOOLS, "response_format": {"type": "json_object"}}
    with saying(replies) as served:
        first = served.ask(**wanted)
        result = {"role": "tool", "tool_call_id": "1", "content": "7"}
        second = served.ask([*ASKED, first.choices[0].message, result], **wanted)
    assert (made(first)[0], second.choices[0].message.content) == ("add", '{"total":7}')


def test_a_model_on_a_chat_server_can_call():
    with MockServer("chat", reciting(lambda _: {f"```json\n{ADD}\n```": 1})) as upstream:
        backend = open_backend(upstream.url, ModelOptions())
        with serving(backend, task=Task()) as served:
            reply = served.ask(tools=TOOLS[:1])
    assert (made(reply), reply.choices[0].message.content) == (("add", {"a": 3, "b": 4}), None)


@pytest.mark.parametrize(
    ("body", "param", "cause"),
    [
        ({"tool_choice": "required"}, "tool_choice", "not in `tools`"),
        (
            {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}},
            "tool_choice",
            "not in",
        ),
        ({"tools": TOOLS * 2}, "tools", "same name"),
        ({"tools": [*TOOLS, tool("odd", x={"type": 5})]}, "tools", "odd: The schema is not a valid"),
        ({"tools": [tool("a b")]}, "tools[0].function.name", "pattern"),
    ],
)
def test_tools_that_cannot_be_used_are_refused_by_name(body, param, cause):
    with serving() as served:
        error = served.post(**body).json()["error"]
    assert (error["param"], cause in error["message"]) == (param, True)
