"""Servers that fail, stall or refuse. Each is a mock on loopback."""

import logging
import random
import threading
import time
from contextlib import closing
from dataclasses import replace
from email.utils import formatdate

import pytest
import tiny
from mock_server import MockServer, at_random

from demur import Agent
from demur.backends import ModelOptions, open_backend
from demur.core.jobs import Decode
from demur.errors import DeadlineError, InputError, ModelError, PromptTooLongError

QUESTION = "Add 3 and 4."
QUICK = {"backoff": 0.001}


def connect(server, policy="majority:n=3", **options):
    return Agent(server.url, task="math", policy=policy, backend_options=QUICK | options)


def on_completions(fault):
    return lambda path, body: (fault() if callable(fault) else fault) if "completions" in path else None


def completions(server):
    return sum("completions" in path for path, _ in server.calls)


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


@pytest.mark.parametrize("kind", ["vllm", "chat"])
def test_faults_change_no_step_vote_or_count(kind):
    runs = []
    for fault in (None, at_random(0.2, random.Random(1))):
        with MockServer(kind, fault=fault) as server, connect(server, retries=20) as agent:
            before = server.delivered
            done = [r.trajectory for r in agent.solve_many([f"Add {n} and 4." for n in range(4)])]
            assert sum(t.usage.generated_tokens for t in done) == server.delivered - before
        runs.append([(t.steps, t.decisions, replace(t.usage, seconds=0)) for t in done])
    assert server.faults > 1
    assert runs[0] == runs[1]


@pytest.mark.parametrize("fault", ["drop", (503, "busy", {}), (200, {"error": {"message": "died"}}, {})])
def test_a_server_that_stays_down_is_a_failure_and_the_agent_outlives_it(server, fault):
    with connect(server, "greedy", retries=2) as agent:
        server.calls, server.fault = [], on_completions(fault)
        with pytest.raises(ModelError, match="gave no answer in 3 tries") as caught:
            agent.solve(QUESTION)
        assert (caught.value.trajectory.status, completions(server)) == ("failed", 3)
        server.fault = on_completions(None)
        assert agent.solve(QUESTION).answer == "7"


@pytest.mark.parametrize(
    ("status", "message", "error", "shown"),
    [
        (400, "Bad field", ModelError, "answered 400: Bad field"),
        (401, "Who?", ModelError, "DEMUR_BACKEND_KEY"),
        (400, "This model's maximum context length is 9 tokens", PromptTooLongError, "no room"),
    ],
)
def test_other_4xx_are_not_retried(server, status, message, error, shown):
    with connect(server, "greedy") as agent:
        server.calls, server.fault = [], on_completions((status, {"error": {"message": message}}, {}))
        with pytest.raises(error, match=shown):
            agent.solve(QUESTION)
    assert completions(server) == 1


def test_retry_after_is_honoured_and_backoff_grows(server, monkeypatch):
    pauses = []
    monkeypatch.setattr("demur.backends.remote.client.pause", pauses.append)
    headers = [{"Retry-After": 7}, {"Retry-After": formatdate(time.time() + 100, usegmt=True)}, {}, {}]
    faults = iter([(429, "wait", each) for each in headers])
    with connect(server, "greedy", backoff=0.1) as agent:
        server.fault = on_completions(lambda: next(faults, None))
        assert agent.solve(QUESTION).answer == "7"
        server.fault = on_completions((429, "quota", {"Retry-After": 3600}))
        with pytest.raises(ModelError, match="asks to wait 3600 s"):
            agent.solve(QUESTION)
    assert pauses[0] == 7
    assert 30 < pauses[1] <= 100
    assert 0.4 < pauses[2] <= 0.5 < 0.8 < pauses[3] <= 0.9


def test_a_stalled_server_holds_up_no_deadline_and_times_out(server):
    go_on = threading.Event()
    with connect(server, "greedy") as patient, connect(server, "greedy", timeout=1, retries=0) as hasty:
        server.fault = on_completions(lambda: go_on.wait(60) and None)
        with pytest.raises(DeadlineError):
            patient.solve(QUESTION, timeout=0.1)
        with pytest.raises(ModelError, match="timed out"):
            hasty.solve(QUESTION)
        go_on.set()


def test_a_request_that_is_called_off_closes_its_connection_and_frees_its_slot(server):
    arrived = threading.Semaphore(0)
    with closing(open_backend(server.url, ModelOptions(backend_options={"concurrency": 2}))) as backend:
        prompt = backend.encode(QUESTION)
        server.fault = on_completions(lambda: arrived.release() or "hang")
        for problem in "ab":
            backend.submit(Decode(problem, prompt, 4))
        backend.advance()
        assert all(arrived.acquire(timeout=30) for _ in "ab")
        server.fault = on_completions(None)
        backend.release("a")
        assert server.hung_up.acquire(timeout=30)
        assert tiny.step(backend, prompt, 4).token_ids
        assert not server.hung_up.acquire(blocking=False)
    assert server.hung_up.acquire(timeout=30)  # closing the backend ends the other


def test_calls_at_once_reach_the_bound_and_never_pass_it(server):
    inside, counts, pair = [], [], threading.Barrier(2)

    def watch():
        inside.append(None)
        counts.append(len(inside))
        if len(counts) <= 2:
            pair.wait(30)
        time.sleep(0.01)
        inside.pop()

    with connect(server, "majority:n=6", concurrency=2) as agent:
        server.fault = on_completions(watch)
        agent.solve(QUESTION)
    assert max(counts) == 2


def test_a_reply_of_the_wrong_shape_is_named(server):
    with connect(server) as agent:
        server.fault = on_completions((200, {"choices": []}, {}))
        with pytest.raises(ModelError, match="unknown shape"):
            agent.solve(QUESTION)


def test_no_key_or_password_reaches_a_log_or_an_error(server, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused-secret")
    monkeypatch.setenv("DEMUR_BACKEND_KEY", "sk-first-secret\n")
    with_password = server.url.replace("//", "//me:second-secret@")
    for url, sent in (
        (server.url, "Bearer sk-first-secret"),
        (with_password, "Basic bWU6c2Vjb25kLXNlY3JldA=="),
    ):
        server.fault = on_completions(None)
        with Agent(url, log_dir=tmp_path) as agent:
            server.fault = on_completions((401, {"error": f"No such key: {sent}"}, {}))
            with pytest.raises(ModelError, match="No such key") as caught:
                agent.solve(QUESTION)
        told = (
            f"{caught.value} {agent.info} {caplog.text} {[f.read_text() for f in tmp_path.glob('*.jsonl')]}"
        )
        assert server.authorization == sent
        assert "secret" not in told
        assert sent.split()[1] not in told
    for url in (f"{server.url}?key=secret", "ftp://me:secret@127.0.0.1", "http://me:sec/secret@127.0.0.1"):
        with pytest.raises(InputError) as caught:
            Agent(url)
        assert "secret" not in str(caught.value)
