"""On SmolLM2-135M-Instruct, which is downloaded on first use."""

import pytest
import torch
from tiny import REAL_MODEL, int8_noise
from transformers import AutoModelForCausalLM, AutoTokenizer

from demur import Agent

pytestmark = pytest.mark.model

QUESTIONS = [
    "A baker has 14 rolls and sells 5. Then she bakes 8 more. How many rolls does she have?",
    "Tickets cost $3.50 each. What do 4 tickets cost?",
]


@pytest.fixture(scope="module")
def reference():
    return AutoModelForCausalLM.from_pretrained(REAL_MODEL, dtype=torch.float32)


def test_greedy_in_float32_gives_the_tokens_of_generate(reference):
    with Agent(
        REAL_MODEL, task="math", policy="greedy", device="cpu", dtype="float32", max_tokens=60
    ) as agent:
        results = agent.solve_many(QUESTIONS)
    for t in (result.trajectory for result in results):
        expected = reference.generate(torch.tensor([t.prompt_ids]), max_new_tokens=60, do_sample=False)
        assert len(t.steps) > 1
        assert [token for step in t.steps for token in step.token_ids] == expected[
            0, len(t.prompt_ids) :
        ].tolist()


def test_every_step_of_the_first_trace_can_be_perturbed(reference):
    tokenizer = AutoTokenizer.from_pretrained(REAL_MODEL)
    settings = {"task": "math", "policy": "self-correct:perturb=first", "max_tokens": 200}
    with Agent.from_transformers(reference, tokenizer, **settings) as agent:
        t = agent.solve(QUESTIONS[0]).trajectory
    first = [step for step in t.steps if step.branch == 0]
    assert all({"adversarial", "profile-entropy-slope"} <= step.signals.keys() for step in first)
    assert sum(step.signals["adversarial"] for step in first) > 0
    assert t.usage.reprefilled_tokens == 0


def test_a_downloaded_model_loads_without_asking_the_hub(monkeypatch):
    with Agent(REAL_MODEL) as first:
        revision = first.info.revision
    monkeypatch.setattr("socket.socket.send", lambda *_: pytest.fail("the network was used"))
    monkeypatch.setattr("ssl.SSLSocket.send", lambda *_: pytest.fail("the network was used"))
    with Agent(REAL_MODEL) as again:
        assert again.info.revision == revision


def step_signals(dtype):
    reasoning = "She has 14 - 5 = 9 rolls left.\nShe bakes 8 more, so she has 9 + 8 = 18.\nThe answer is 18."
    names = ["nll", "tcb", "adversarial"]
    with Agent(REAL_MODEL, task="math", device="cpu", dtype=dtype) as agent:
        steps = agent.score(QUESTIONS[0], reasoning, signals=names).steps
    return {name: [step.signals[name] for step in steps] for name in names}


@pytest.fixture(scope="module")
def exact_signals():
    return step_signals("float32")


@pytest.mark.parametrize("stock", [False, True])
def test_int8_keeps_the_signals_of_float32(monkeypatch, exact_signals, stock):
    if stock:
        monkeypatch.setattr("demur.backends.local.hardware.works", lambda *_: False)
    for name, values in step_signals("int8").items():
        assert values == pytest.approx(exact_signals[name], rel=0.25 * (1 if stock else int8_noise())), name
