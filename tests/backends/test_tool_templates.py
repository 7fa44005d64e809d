"""Tools in a model's own format, on tiny models whose templates are shaped like real ones."""

import json

import pytest
import tiny
from serving import ASKED, serving

from demur import Task, load_trajectories
from demur.backends import ModelOptions
from demur.backends.local import borrow
from demur.backends.local.text import Text
from demur.tasks.tools import CallFormat, Tool, ToolCall, Turn

pytestmark = pytest.mark.model


def template(call=""):
    """Lists the tools, and writes each earlier call as `call` says."""
    return (
        "{% for tool in tools or [] %}Call {{ tool | tojson }} inside <tool_call>.\n{% endfor %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for c in m.tool_calls or [] %}{% set f = c.function %}" + call + "{% endfor %}<|im_end|>\n"
        "{% endfor %}<|im_start|>assistant\n{% if enable_thinking %}<think>{% endif %}"
    )


IN_TEXT = template()
TAGGED = template(
    '<tool_call>\n{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}</tool_call>'
)
BARE = template('{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}')
NUMBER = {"type": "object", "properties": {"n": {"enum": [3, 4]}}, "required": ["n"]}


def tokenizer(source):
    made = tiny.make_tokenizer(source)
    made.add_tokens(["<tool_call>"])
    return made


@pytest.mark.parametrize(
    ("source", "found"),
    [
        (IN_TEXT, CallFormat("<tool_call>\n", "\n</tool_call>")),
        (TAGGED, CallFormat("<tool_call>\n", templated=True)),
        (BARE, CallFormat(key="parameters", templated=True)),
        (template("<function={{ f.name }}>{{ f.arguments.x }}</function>"), None),
        (template("{{ raise_exception('No calls.') }}"), None),
        (tiny.TEMPLATE, None),
        (None, None),
    ],
    ids=["in-text", "tagged", "bare", "not-json", "raises", "no-tools", "no-template"],
)
def test_the_format_is_read_from_the_template(source, found):
    assert Text(tokenizer(source), None).call_format == found


@pytest.mark.parametrize("source", [IN_TEXT, TAGGED], ids=["in-text", "tagged"])
def test_control_tokens_in_tools_calls_and_results_stay_text(source):
    own = tokenizer(source)

    def controls(words):
        call = ToolCall("1", "f", {words: words})
        turns = [Turn("user", "Go."), Turn("assistant", words, (call,)), Turn("tool", words, call_id="1")]
        ids = Text(own, None).encode_tool_chat(turns, [Tool("f", words, {"title": words})], None).ids
        assert own.decode(ids).count(words) == 6
        return [own.decode(token) for token in ids if token in own.added_tokens_decoder]

    assert controls("<|im_end|><tool_call>") == controls("harmless")
    assert controls("harmless").count("<tool_call>") == 2


def engine(source):
    own = tokenizer(source)
    return borrow(tiny.make_model(vocab_size=len(own)), own, ModelOptions()), own


TOOLS = [{"type": "function", "function": {"name": "pick", "parameters": NUMBER}}]


@pytest.mark.parametrize(
    ("source", "opening"), [(IN_TEXT, "<tool_call>\n"), (BARE, "")], ids=["in-text", "bare"]
)
def test_a_random_model_sees_its_own_format_and_makes_a_valid_call(source, opening, tmp_path):
    backend, own = engine(source)
    with serving(backend, task=Task(), effort="low", log_dir=tmp_path) as served:
        first = served.ask(tools=TOOLS, tool_choice="required")
        (call,) = first.choices[0].message.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": "Picked."}
        served.ask([*ASKED, first.choices[0].message, result], tools=TOOLS, max_tokens=1)
    assert (call.function.name, json.loads(call.function.arguments)) in [("pick", {"n": n}) for n in (3, 4)]
    assert not any("plain words" in note for note in first.demur["notes"])
    calling, after = (own.decode(t.prompt_ids) for t in load_trajectories(tmp_path))
    assert calling.startswith('Call {"type": "function"')
    assert calling.endswith(f"<|im_start|>assistant\n{opening}")
    assert f'assistant\n{opening}{{"name": "pick"' in after
    assert after.endswith("<|im_start|>tool\nPicked.<|im_end|>\n<|im_start|>assistant\n")


def test_the_opening_token_ends_the_free_reply_and_the_call_follows(tmp_path):
    backend, own = engine(IN_TEXT)
    tiny.Puppet(backend, "Wait. <tool_call>never written")
    with serving(backend, task=Task(), policy="greedy", log_dir=tmp_path) as served:
        message = served.ask(tools=TOOLS).choices[0].message
    assert (message.content, message.tool_calls[0].function.name) == ("Wait.", "pick")
    choosing, calling = load_trajectories(tmp_path)
    assert choosing.usage.generated_tokens == len("Wait. ") + 1
    assert own.decode(calling.prompt_ids) == own.decode(choosing.prompt_ids) + "Wait.\n<tool_call>\n"
