"""No request holds up another. These test the mechanisms; benchmarks/serve.py measures the delay."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pydantic import ValidationError
from serving import ASKED, ROUTE, Held, saying, serving, until

from demur import load_trajectories
from demur.server import request_plans
from demur.server.requests import ChatRequest
from demur.server.responses_requests import ResponsesRequest
from demur.tasks.output import Output

OBJECT = {"type": "json_object"}


class Gate:
    """Holds up a function until it is opened."""

    def __init__(self, function, only=lambda *_: True):
        self.function, self.only = function, only
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, *arguments):
        if self.only(*arguments):
            self.reached.set()
            assert self.opened.wait(30)
        return self.function(*arguments)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (ChatRequest, {"messages": [{}] * 330_000}),
        (ChatRequest, {"messages": [{"role": "user", "content": [{}] * 330_000}]}),
        (ChatRequest, {"messages": [{"role": "user", "tool_calls": [{}] * 330_000}]}),
        (ChatRequest, {"messages": ASKED, "tools": [{}] * 330_000, "stop": [0] * 330_000}),
        (ChatRequest, {"messages": ASKED, **dict.fromkeys(map(str, range(100_000)), 0)}),
        (ResponsesRequest, {"input": [{}] * 330_000}),
        (ResponsesRequest, {"input": [0] * 330_000, "tools": [0] * 330_000}),
    ],
)
def test_a_body_full_of_faults_is_refused_at_the_first(kind, body):
    with pytest.raises(ValidationError) as raised:
        kind.model_validate(body)
    assert raised.value.error_count() <= 3


def test_others_are_answered_while_a_schema_compiles(monkeypatch):
    gate = Gate(request_plans.check_schema)
    monkeypatch.setattr(request_plans, "check_schema", gate)
    with saying("{}") as served, ThreadPoolExecutor(1) as pool:
        typed = pool.submit(served.post, response_format=OBJECT)
        assert gate.reached.wait(30)
        assert served.post().status_code == 200
        gate.opened.set()
        assert typed.result().status_code == 200


def test_a_schema_that_is_slow_to_compile_is_refused_and_never_compiled_here(monkeypatch):
    compiled = []
    monkeypatch.setattr(Output, "__init__", lambda _, schema: compiled.append(schema))
    patterns = {
        f"p{n}": {"type": "string", "pattern": rf"^(?=a)(\p{{L}}{{{100 + n % 100}}}){n}$"}
        for n in range(1000)
    }
    schema = {"type": "object", "properties": patterns}
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    with serving() as served:
        typed = served.post(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
        errors = [typed.json()["error"], served.post(tools=tools).json()["error"]]
    assert [error["param"] for error in errors] == ["response_format", "tools"]
    assert all("to compile" in error["message"] for error in errors)
    assert compiled == []


def test_others_are_answered_while_a_long_prompt_is_tokenised():
    backend = Held()
    backend.encode_chat = gate = Gate(backend.encode_chat, lambda turns, _: len(turns[-1]["content"]) > 100)
    with serving(backend) as served, ThreadPoolExecutor(1) as pool:
        long = pool.submit(served.post, messages=[{"role": "user", "content": "a " * 400_000}])
        assert gate.reached.wait(30)
        assert served.post().status_code == 200
        gate.opened.set()
        assert long.result().json()["error"]["code"] == "context_length_exceeded"


def test_a_client_that_leaves_while_its_schema_compiles_starts_no_work(monkeypatch):
    gate = Gate(request_plans.check_schema)
    monkeypatch.setattr(request_plans, "check_schema", gate)
    with serving() as served:
        with served.send(json.dumps({"messages": ASKED, "response_format": OBJECT})):
            assert gate.reached.wait(30)
        (pending,) = served.queue.pending
        until(lambda: pending.cancelled)
        gate.opened.set()
        until(lambda: not served.queue.pending)
    assert served.backend.chats == []


def test_a_client_that_leaves_frees_all_its_choices(tmp_path):
    with serving(max_queue=3, log_dir=tmp_path) as served:
        served.backend.go.clear()
        with served.send(json.dumps({"messages": ASKED, "n": 3})):
            until(lambda: len(served.backend.waiting) == 3)
            assert [served.post().status_code, served.post(n=4).status_code] == [429, 400]
        until(lambda: not served.queue.pending)
        assert served.backend.waiting == []
    assert [t.status for t in load_trajectories(tmp_path)] == ["interrupted"] * 3


def test_a_client_that_does_not_read_its_stream_holds_no_place():
    def talks(question, lines, job):
        return "The answer is 7." if len(lines) > 5 else f"Line {len(lines)} of the working.\n"

    with serving(Held(talks), max_queue=1, policy="greedy") as served:
        unread = served.http.stream("POST", ROUTE, json={"messages": ASKED, "stream": True})
        with unread:
            until(lambda: not served.queue.pending)
            assert served.post().status_code == 200


def test_the_first_grammar_is_built_before_any_request():
    backend = Held()
    request_plans.warm_up(backend)
    assert backend.jobs == []
    backend.info = replace(backend.info, constrains=True)
    request_plans.warm_up(backend)
    assert ([bool(job.grammar) for job in backend.jobs], backend.waiting) == ([True], [])
