"""The protocol, through the official client."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from prometheus_client.parser import text_string_to_metric_families
from scripted import slips_once, word_problem
from serving import ASKED, ROUTE, Held, serving, until

from demur import Agent, load_trajectories
from demur.errors import InputError
from demur.policies import Abstain

REPLY = "3 + 4 = 7\nThe answer is 7."
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log")


@pytest.fixture(scope="module")
def served(log):
    with serving(log_dir=log, max_tokens=5000) as served:
        yield served


def logged(log, demur):
    return next(t for t in load_trajectories(log) if t.id == demur["trajectory_id"])


def joined(chunks, field):
    return "".join(getattr(c.choices[0].delta, field, None) or "" for c in chunks if c.choices)


def test_a_reply_holds_the_kept_text_and_counts_the_discarded(served, log):
    reply = served.ask()
    ChatCompletion.model_validate(reply.to_dict())
    t, discarded = logged(log, reply.demur), len("3 + 4 = 8\n")
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (REPLY, "stop")
    assert (reply.model, reply.id, reply._request_id) == ("scripted", f"chatcmpl-{t.id}", t.id)
    assert [reply.demur[name] for name in ("status", "answer", "confidence")] == ["answered", "7", None]
    assert reply.usage.completion_tokens_details.reasoning_tokens == t.usage.discarded_tokens >= discarded
    written = len(REPLY.removeprefix("3 + 4 = 7")) + 1  # the mended sum was read, like a prompt
    assert reply.usage.completion_tokens == written + t.usage.discarded_tokens
    assert reply.usage.total_tokens == t.usage.prompt_tokens + reply.usage.completion_tokens
    assert reply.demur["usage"]["total_tokens"] == t.usage.total_tokens >= reply.usage.total_tokens


def test_a_stream_keeps_the_retracted_step_out_of_its_content(served):
    chunks = list(served.ask(stream=True, stream_options={"include_usage": True}))
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk.to_dict())
    assert joined(chunks, "content") == REPLY
    assert "[1] 3 + 4 = 8\n[1] (took that back: 3 + 4 = 8 is false" in joined(chunks, "reasoning_content")
    assert [c.choices[0].finish_reason for c in chunks[:-1]] == [None] * (len(chunks) - 2) + ["stop"]
    assert (chunks[-1].choices, chunks[-1].usage) == ([], served.ask().usage)
    assert chunks[-1].demur["answer"] == chunks[-2].demur["answer"] == "7"


def test_the_clients_own_gathered_message_can_be_sent_back(served):
    with served.client().chat.completions.stream(model="any", messages=ASKED) as events:
        message = events.get_final_completion().choices[0].message
    served.ask([*ASKED, message, *ASKED])
    assert served.backend.chats[-1][-2] == {"role": "assistant", "content": REPLY}


def test_a_reply_that_was_cut_off_is_the_text_so_far(served):
    reply, chunks = served.ask(max_tokens=3), list(served.ask(max_tokens=3, stream=True))
    assert reply.choices[0].message.content == joined(chunks, "content") == "3 +"
    assert reply.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == "length"
    assert (reply.demur["status"], reply.demur["reason"]) == ("abstained", "budget")


@pytest.mark.parametrize(("reason", "finish"), [("refusal", "content_filter"), ("disagreement", "stop")])
def test_the_finish_reason_follows_the_reason_for_abstaining(reason, finish):
    class Abstains:
        signals = frozenset()

        def decide(self, t):
            return Abstain(reason=reason)

    with serving(policy=Abstains()) as served:
        reply, chunks = served.ask(), list(served.ask(stream=True))
    assert reply.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == finish
    assert reply.demur["reason"] == reason


def test_settings_hold_for_one_request_and_cannot_raise_the_cap(served, log):
    given = {"temperature": 0.3, "top_p": 0.9, "seed": 5}
    own = served.ask(reasoning_effort="high", max_completion_tokens=900, **given)
    assert (given | {"effort": "high", "max_tokens": 900}).items() <= logged(log, own.demur).settings.items()
    after = logged(log, served.ask(max_tokens=10**30).demur).settings
    assert (after["effort"], after["seed"], after["max_tokens"]) == ("medium", 0, 5000)


def test_what_clients_commonly_send_is_accepted(served):
    parts = [{"type": "text", "text": "Add 3"}, {"type": "text", "text": "and 4."}]
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": parts, "name": "a"},
    ]
    defaults = {"n": 1, "presence_penalty": 0.0, "stop": [], "tools": [], "logprobs": False, "user": "u"}
    nulls = dict.fromkeys(["stream", "stream_options", "temperature", "audio", "yet_to_be_invented"])
    reply = served.post(messages=messages, model="../some/folder", **defaults, **nulls)
    assert (reply.status_code, reply.json()["model"]) == (200, "scripted")
    assert served.backend.chats[-1][0]["content"].endswith("Be brief.")
    assert served.backend.chats[-1][-1] == {"role": "user", "content": "Add 3\nand 4."}


def test_what_changes_no_reply_is_accepted(served):
    earlier = {"role": "assistant", "content": "Hi.", "reasoning": "Hm.", "reasoning_details": [{"a": 1}]}
    reply = served.post(messages=[*ASKED, earlier, *ASKED], store=True, service_tier="flex")
    assert reply.json()["choices"][0]["message"]["content"] == REPLY
    assert served.backend.chats[-1][-2] == {"role": "assistant", "content": "Hi."}


@pytest.mark.parametrize(("asked", "effort"), [("none", "low"), ("minimal", "low"), ("xhigh", "high")])
def test_an_effort_beyond_ours_is_the_nearest(served, log, asked, effort):
    assert logged(log, served.ask(reasoning_effort=asked).demur).settings["effort"] == effort


@pytest.mark.parametrize("zero", ["temperature", "top_p"])
def test_zero_is_repeatable_and_the_attempts_still_differ(zero, tmp_path):
    with serving(Held(word_problem), policy="majority", log_dir=tmp_path) as served:
        replies = [served.ask(**{zero: 0}) for _ in range(2)]
    first, second = ([step.text for step in t.steps] for t in load_trajectories(tmp_path))
    assert (first, replies[0].choices) == (second, replies[1].choices)
    assert len({text for text in first if text.startswith("We add")}) > 1


def test_each_choice_is_a_search_of_its_own(tmp_path):
    with serving(Held(word_problem), policy="majority", log_dir=tmp_path) as served:
        reply, alone = served.ask(n=3), served.ask()
        with served.client().chat.completions.stream(model="any", messages=ASKED, n=3) as events:
            streamed = events.get_final_completion()
    texts = [choice.message.content for choice in reply.choices]
    assert [choice.index for choice in reply.choices] == [0, 1, 2]
    assert (len(set(texts)), texts[0]) == (3, alone.choices[0].message.content)
    assert [choice.message.content for choice in streamed.choices] == texts
    searches = [logged(tmp_path, choice.demur) for choice in reply.choices]
    assert reply.usage.completion_tokens == sum(t.usage.generated_tokens for t in searches)
    assert reply.usage.prompt_tokens == alone.usage.prompt_tokens


def test_the_text_so_far_is_given_in_a_task_that_expects_an_answer():
    with serving(task="math") as served:
        choice = served.ask(max_tokens=5).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("3 + 4", "length")


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"n": 17}, "n"),
        ({"stop": ["a" * 257]}, "stop[0]"),
        ({"logprobs": True}, "logprobs"),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0].type"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"response_format": {"type": "grammar"}}, "response_format.type"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"policy": "mine.py:Mine"}, "policy"),
        ({"reasoning_effort": "some"}, "reasoning_effort"),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"stream_options": {"other": 1}}, "stream_options.other"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user", "content": " "}]}, "messages"),
        ({"messages": [{"role": "assistant", "content": "Well,"}]}, "messages"),
        ({"messages": [{"role": "function", "content": "7"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages[0].content[0].type"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(served, body, param):
    reply = served.post(**body)
    error = reply.json()["error"]
    assert (reply.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param)
    assert error["message"].startswith(param)


def test_a_setting_that_the_agent_refuses_is_named_as_the_client_spelt_it(served, monkeypatch):
    def refuse(*_, **__):
        raise InputError("max_tokens was 5000 and is now 10.")

    monkeypatch.setattr(served.queue.planner, "plan", refuse)
    reply = served.post(temperature=0.7, max_completion_tokens=10)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "max_completion_tokens")


@both_ways
def test_a_prompt_too_long_is_a_400(served, stream):
    with pytest.raises(openai.BadRequestError, match="no room") as raised:
        served.ask([{"role": "user", "content": "a" * 5000}], stream=stream)
    assert raised.value.code == "context_length_exceeded"


def test_the_model_is_listed(served):
    assert [model.id for model in served.client().models.list()] == ["scripted"]
    assert served.client().models.retrieve("any/name").id == "scripted"


@both_ways
def test_a_crash_is_an_error_and_the_server_goes_on(stream, tmp_path):
    with serving(Held(lambda *_: 1 / 0), log_dir=tmp_path) as served:
        with pytest.raises(openai.InternalServerError, match="ZeroDivisionError") as raised:
            served.ask(stream=stream)
        served.backend.script = slips_once
        assert served.ask().demur["answer"] == "7"
    failed = load_trajectories(tmp_path)[0]
    assert (failed.status, failed.id) == ("failed", raised.value.request_id)


def test_a_crash_in_mid_stream_raises_in_the_client():
    with serving(Held(lambda _, lines, job: 1 / 0 if lines else "We add them.\n")) as served:
        chunks = served.ask(stream=True)
        with pytest.raises(openai.APIError, match="ZeroDivisionError"):
            list(chunks)


def test_a_deadline_is_a_504_that_the_client_does_not_retry(tmp_path):
    with serving(timeout=0, log_dir=tmp_path) as served, pytest.raises(openai.APIStatusError) as raised:
        served.client().with_options(max_retries=2).chat.completions.create(model="any", messages=ASKED)
    assert (raised.value.status_code, len(load_trajectories(tmp_path))) == (504, 1)


def test_a_silent_stream_is_kept_alive(monkeypatch):
    monkeypatch.setattr("demur.server.streaming.KEEP_ALIVE_SECONDS", 0.01)
    with serving() as served:
        served.backend.go.clear()
        with served.http.stream("POST", ROUTE, json={"messages": ASKED, "stream": True}) as reply:
            lines = filter(None, reply.iter_lines())
            assert (
                json.loads(next(lines).removeprefix("data: "))["choices"][0]["delta"]["role"] == "assistant"
            )
            assert next(lines) == ": keep-alive"
            served.backend.go.set()
            assert list(lines)[-1] == "data: [DONE]"


def test_concurrent_clients_get_what_the_library_gives():
    questions = [f"Add {i} and 4." for i in range(12)]
    with Agent(backend=Held(word_problem)) as agent:
        expected = [result.text for result in agent.solve_many(questions)]
    with serving(Held(word_problem)) as served, ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda q: served.post(messages=[{"role": "user", "content": q}]), questions)
        assert [reply.json()["choices"][0]["message"]["content"] for reply in replies] == expected


@pytest.mark.model
def test_concurrent_requests_share_the_engines_batches():
    import tiny

    engine, widths = tiny.engine(), []
    advance, forward = engine.advance, engine.runner.forward
    engine.runner.forward = lambda rows: widths.append(len(rows)) or forward(rows)
    with (
        serving(engine, task="math", policy="greedy", max_tokens=60) as served,
        ThreadPoolExecutor(4) as pool,
    ):
        engine.advance = lambda: until(lambda: widths or len(served.queue.pending) == 4) or advance()
        asked = [[{"role": "user", "content": f"Add {i} and 4."}] for i in range(4)]
        replies = list(pool.map(lambda messages: served.post(messages=messages), asked))
    assert ([reply.status_code for reply in replies], max(widths)) == ([200] * 4, 4)


def test_metrics_agree_with_the_replies():
    with serving() as served:
        usages = [served.ask().demur["usage"], served.ask(max_tokens=3).demur["usage"]]
        served.post(n=0)
        families = text_string_to_metric_families(served.http.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert [found["demur_problems_total", status] for status in ("answered", "abstained", "failed")] == [
        1,
        1,
        0,
    ]
    assert [found["demur_responses_total", code] for code in ("200", "400")] == [2, 1]
    assert found["demur_tokens_total", "discarded"] == sum(usage["discarded_tokens"] for usage in usages)
    assert (found["demur_problem_seconds_count",], found["demur_queued_problems",]) == (2, 0)
