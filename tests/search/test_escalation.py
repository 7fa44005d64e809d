"""A stronger model, on a server of the test's own."""

import json

import pytest
import sweeps
from mock_server import MockServer
from opinionated import Opinionated

from demur import Agent, InputError, load_trajectories
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep
from demur.reports.summary import summarise

QUESTION = "Add 3 and 4."
SPLIT = {"first": 5, "noise": 6, "prompt": 8, "thought": 8}


def solve(url, answers=SPLIT, **settings):
    with Agent(backend=Opinionated(**answers), escalate_to=url, **settings) as agent:
        return agent.solve(QUESTION)


@pytest.mark.parametrize("kind", ["vllm", "chat"])
def test_it_settles_a_split_and_its_tokens_are_counted_apart(kind):
    with MockServer(kind) as server:
        result = solve(server.url)
    t = result.trajectory
    assert (result.answer, result.reason) == ("7", "escalated")
    theirs = [step for step in t.steps if step.model == "tiny"]
    assert t.usage.other_models["tiny"] >= len(theirs[0].prompt_ids) + sum(len(s.token_ids) for s in theirs)
    assert t.usage.other_models["tiny"] < t.usage.total_tokens
    assert not any(step.thinking for step in t.steps)


def test_it_is_not_contacted_while_the_attempts_agree():
    with MockServer() as server:
        assert solve(server.url, {"first": 7}).reason == "agreement"
    assert server.calls == []


@pytest.mark.parametrize(("own", "sent"), [("its-own", "Bearer its-own"), (None, None)])
def test_it_gets_only_its_own_key(monkeypatch, own, sent):
    monkeypatch.setenv("DEMUR_BACKEND_KEY", "the-agents")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    monkeypatch.delenv("DEMUR_ESCALATE_API_KEY", raising=False)
    if own:
        monkeypatch.setenv("DEMUR_ESCALATE_API_KEY", own)
    with MockServer() as server:
        assert solve(f"{server.url}#tiny").reason == "escalated"
    assert server.authorization == sent


@pytest.mark.parametrize("at_once", [True, False])
def test_its_failure_leaves_the_local_result_with_a_note(at_once):
    def fault(path, body):
        fails = at_once or QUESTION in json.dumps(body)
        return (401, {"error": {"message": "No."}}, {}) if fails else None

    with MockServer("chat", fault=fault) as server:
        result = solve(server.url)
    assert (result.answer, result.reason) == ("8", "thought")
    (note,) = [note for note in result.notes if "The other model" in note]
    assert "DEMUR_ESCALATE_API_KEY" in note


@pytest.mark.parametrize("url", ["http://me:secret@127.0.0.1:1", "http://127.0.0.1:1/?key=secret"])
def test_a_url_with_a_secret_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="DEMUR_ESCALATE_API_KEY") as refusal:
        Agent(backend=Opinionated(**SPLIT), escalate_to=url)
    assert "secret" not in str(refusal.value)


def test_a_run_replays_with_neither_model_and_its_flops_count_both(tmp_path):
    data = str(sweeps.write_problems(tmp_path))
    with MockServer() as server:
        flags = {"limit": 2, "escalate_to": server.url}
        run_sweep(Sweep.make(data, flags | {"out": tmp_path / "a"}), backend=lambda: Opinionated(**SPLIT))
        calls = len(server.calls)
        run_sweep(Sweep.make(data, flags | {"out": tmp_path / "b", "replay": tmp_path / "a"}))
        assert len(server.calls) == calls
    live, replayed = (sorted(load_trajectories(tmp_path / name), key=lambda t: t.question) for name in "ab")
    assert [(t.answer, t.reason) for t in replayed] == [(t.answer, "escalated") for t in live]

    report = summarise([tmp_path / "a"], cost="flops", parameters=["scripted=1000", "tiny=1e6"])
    theirs = sum(t.usage.other_models["tiny"] for t in live)
    ours = sum(t.usage.total_tokens for t in live) - theirs
    assert report.policies["self-correct"].flops == pytest.approx(1000 * ours + 1e6 * theirs)
    with pytest.raises(InputError, match="FLOPs need the size of tiny"):
        summarise([tmp_path / "a"], cost="flops", parameters=["scripted=1000"])
    with pytest.raises(InputError, match="escalate_to was"):
        run_sweep(Sweep.make(data, {"out": tmp_path / "a"}), backend=lambda: Opinionated(**SPLIT))
