"""Stepping, falling back and scoring locally, on mocks of servers and of vLLM."""

import math
import os
import sys
from contextlib import closing

import numpy as np
import pytest
import stand_ins
import tiny
import torch
from mock_server import MockServer
from stand_ins import reciting

from demur import Agent, Task
from demur.backends import ModelOptions, open_backend
from demur.backends.remote.signals import FORMULAS, distributions, measure
from demur.backends.remote.source import LogProbs, Token
from demur.backends.remote.table import Table
from demur.core.scorer import TokenScorer
from demur.errors import InputError, PolicyError
from demur.policies import ROOT, Continue
from demur.scorers.registry import NAMES, find_scorers

QUESTION = "Add 3 and 4."
REPLY = "First we take 3.14 and 🦊鬱.\n\nThen Dr. Who adds to it. The answer is 7."


def solve(kind="vllm", replies=None, question=QUESTION, log_probs=True, **settings):
    model = replies and reciting(replies if callable(replies) else lambda prompt: replies)
    with MockServer(kind, model, log_probs=log_probs) as server, Agent(server.url, **settings) as agent:
        server.calls = []
        server.delivered = 0
        return agent.solve(question), server


@pytest.fixture
def vllm(monkeypatch):
    for name, module in stand_ins.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)


@pytest.mark.model
@pytest.mark.parametrize(("kind", "chunk"), [("vllm", 4), ("vllm", 7), ("vllm", 64), ("completions", 5)])
def test_steps_are_those_of_the_local_engine_and_every_token_is_counted(kind, chunk, tiny_folder):
    engine = tiny.engine()
    tiny.Puppet(engine, REPLY)
    with Agent(backend=engine, policy="greedy") as agent:
        expected = agent.solve(QUESTION).trajectory.steps
    copy = tiny_folder if kind == "completions" else None
    options = {"policy": "greedy", "scorers": "nll", "scoring_model": copy}
    result, server = solve(kind, {REPLY: 1}, backend_options={"chunk": chunk}, **options)
    steps = result.trajectory.steps
    assert len(steps) == 3
    assert [(s.token_ids, s.tokens, s.end) for s in steps] == [
        (s.token_ids, s.tokens, s.end) for s in expected
    ]
    assert all(step.signals["nll"] < 1e-3 for step in steps)
    assert result.usage.generated_tokens == server.delivered
    assert result.usage.discarded_tokens < 7  # parts of characters, at the end of a request


def test_tokens_written_ahead_for_a_branch_that_is_dropped_are_counted():
    result, server = solve(policy="beam:k=1,n=2", task="math")
    in_steps = sum(len(step.token_ids) for step in result.trajectory.steps)
    assert in_steps < result.usage.generated_tokens == server.delivered


def test_a_false_equation_is_taken_back_and_not_drawn_again():
    replies = {"So 3 + 4 = 8 here.\nThe answer is 8.": 9, "So 3 + 4 = 7 here.\nThe answer is 7.": 1}
    result, server = solve(replies=replies, task="math", effort="low", temperature=0)
    assert (result.answer, result.usage.generated_tokens) == ("7", server.delivered)
    assert "backtrack" in [decision.action for decision in result.trajectory.decisions]
    assert any("without perturbation" in note for note in result.notes)
    assert any("lower bound" in note for note in result.notes)
    assert result.trajectory.settings["policy"] == "self-correct:perturb=never"


def test_a_reply_is_reflected_on_in_its_own_turn():
    result, server = solve(policy="always-reflect", task="math")
    (step,) = (step for step in result.trajectory.steps if step.origin == "reflect")
    prompts = [stand_ins.decode(body["prompt"]) for path, body in server.calls if "completions" in path]
    assert any(prompt.endswith(f"The answer is {result.answer}.{step.preface}") for prompt in prompts)


def test_a_label_is_chosen_though_the_model_would_rather_talk():
    replies = {"Well, let me see.": 8, "billing is my guess": 2, "bug": 1}
    result, _ = solve(replies=replies, task=Task(choices=["bug", "billing"]), policy="greedy")
    assert (result.answer, result.trajectory.steps[0].text) == ("billing", "billing")


def test_signals_from_the_top_log_probs():
    log_probs = LogProbs.of(math.log(0.2), [(1, math.log(0.2)), (0, math.log(0.7))])
    scorers = find_scorers(["entropy", "margin", "committal"])
    tokens = [Token(1, "a", log_probs), Token(2, "", None), Token(3, "b", LogProbs.of(0.0, []))]
    signals = measure(scorers, tokens)
    for name, value in {"entropy": 0.8018, "margin": 0.5, "committal": 0.16}.items():
        assert signals[name] == pytest.approx([value, value, math.nan], abs=1e-4, nan_ok=True)


def test_each_built_in_signal_of_a_server_has_its_scorers_formula():
    rng = np.random.default_rng(0)
    known = []
    for _ in range(40):
        full = np.log(rng.dirichlet(np.full(60, rng.choice([0.1, 1, 5]))) + 1e-30)
        listed = np.argsort(-full)[: rng.integers(2, 22)]
        known.append(LogProbs.of(rng.choice(full), [(token, full[token]) for token in listed]))
    tensors = [torch.tensor(array) for array in distributions(known)]
    scorers = [s for s in find_scorers(NAMES) if isinstance(s, TokenScorer) and s.needs == "top-log-probs"]
    assert {scorer.name for scorer in scorers} == FORMULAS.keys()
    signals = measure(scorers, [Token(0, "a", log_probs) for log_probs in known])
    for scorer in scorers:
        assert signals[scorer.name] == pytest.approx(scorer.compute(*tensors).tolist(), abs=1e-12)


def test_a_token_scorer_of_ones_own_is_given_tensors():
    own = TokenScorer("best", lambda log_probs, chosen: log_probs.amax(-1).exp(), needs="top-log-probs")
    log_probs = LogProbs.of(math.log(0.2), [(1, math.log(0.2)), (0, math.log(0.7))])
    assert measure([own], [Token(1, "a", log_probs)]) == {"best": [pytest.approx(0.7)]}


def test_a_sentencepiece_reply_gets_its_ids_back():
    table = Table(["</s>", "▁a", "b", "<0xC3>", "<0xA9>", "▁", "<", "/"], {0}, None)
    entries = [{"token": text, "logprob": -1} for text in (" a", "\ufffd", "\ufffd", " ", "b")]
    tokens = table.identify(" aé b", entries, 0)
    assert [(t.id, t.text) for t in tokens] == [(1, " a"), (3, ""), (4, "é"), (5, " "), (2, "b"), (0, "")]


def test_whole_replies_are_voted_on_then_reflected_on_in_a_turn_of_their_own():
    guesses = iter(range(100))
    said = {}

    def never_agrees(path, body):
        said.clear()
        guess = next(guesses)
        musings = ", ".join(f"or {guess + n}" for n in range(40))
        said[f"It could be many things.\nIt is 0, {musings}.\nThe answer is {guess % 3}."] = 1

    with MockServer("chat", reciting(lambda prompt: said), fault=never_agrees, log_probs=False) as server:
        with Agent(server.url, task="math", backend_options={"concurrency": 1}) as agent:
            result = agent.solve(QUESTION)
        turns = server.calls[-1][1]["messages"]
    steps = result.trajectory.steps
    assert (result.status, result.reason, len(steps)) == ("abstained", "disagreement", 9)
    assert [turn["content"] for turn in turns[-3:]] == [QUESTION, steps[0].text, steps[-1].preface.strip()]
    assert any("whole replies" in note for note in result.notes)


@pytest.mark.parametrize(("kind", "log_probs"), [("chat", True), ("chat", False), ("vllm", False)])
def test_the_default_policy_answers_on_the_poorest_servers(kind, log_probs):
    result, server = solve(kind, log_probs=log_probs, task="math")
    assert (result.answer, result.trajectory.settings["policy"]) == ("7", "whole-replies")
    assert result.usage.generated_tokens == server.delivered


def test_fields_that_a_server_turns_down_are_left_out():
    def strict(path, body):
        name = next((name for name in ("logprobs", "seed") if name in (body or ())), None)
        return name and (400, {"error": {"message": f"Unsupported parameter: {name}"}}, {})

    with MockServer("chat", fault=strict) as server, Agent(server.url, policy="greedy") as agent:
        assert not agent.info.gives("top-log-probs")
        assert agent.solve(QUESTION).answer == "7"


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("chat", {"policy": "beam"}, "beam works step by step"),
        ("chat", {"policy": "self-correct:perturb=all"}, "perturb=all works step by step"),
        ("chat", {"thinking": True}, "no common switch"),
        ("vllm", {"policy": "self-correct:perturb=first"}, "adversarial needs gradients.*--scoring-model"),
        ("vllm", {"scorers": "tcb"}, "tcb needs weights"),
        ("vllm", {"served_model": "other"}, "no model 'other'.*tiny"),
        ("vllm", {"backend_options": {"timeot": 3}}, "timeot: no such setting"),
        ("vllm", {"dtype": "int8"}, "dtype applies to a model in this process"),
    ],
)
def test_what_a_server_cannot_do_is_refused_by_name(kind, settings, message):
    with pytest.raises(InputError, match=message):
        solve(kind, **settings)


def test_a_policy_of_ones_own_cannot_continue_a_whole_reply():
    class Onward:
        def decide(self, t):
            for step in t.steps:
                step.end = None
            return [Continue(t.steps[-1].id if t.steps else ROOT)]

    with pytest.raises(PolicyError, match="cannot continue a prefix"):
        solve("chat", policy=Onward())


@pytest.mark.model
def test_a_scoring_model_gives_the_signals_of_the_local_engine(vllm, tiny_folder):
    settings = {"dtype": "float32", "max_tokens": 12, "effort": "low"}
    settings["scorers"] = "tcb,self-certainty,adversarial"
    results = []
    for backend in ("local", "vllm"):
        with Agent(tiny_folder, backend=backend, **settings) as agent:
            results.append(agent.solve(QUESTION))
    local, paired = (result.trajectory.steps[0] for result in results)
    count = len(paired.token_ids)
    assert count >= 5
    assert paired.token_ids == local.token_ids[:count]
    for name in ("entropy", "tcb", "self-certainty"):
        assert paired.token_signals[name] == pytest.approx(local.token_signals[name][:count], rel=1e-3)
    assert len(paired.token_signals["adversarial"]) == count
    assert results[0].notes == results[1].notes
    assert results[1].usage.reprefilled_tokens >= count


@pytest.mark.model
@pytest.mark.parametrize(
    ("kind", "message"), [("vllm", "tokenizers"), ("completions", "tokenizers"), ("chat", "prefix")]
)
def test_a_scoring_model_that_does_not_fit_is_refused(kind, message, tmp_path):
    other = tiny.tokenizer().train_new_from_iterator(["thermodynamics " * 9], tiny.VOCABULARY)
    other.save_pretrained(tmp_path)
    tiny.model().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=message):
        solve(kind, scoring_model=tmp_path)


@pytest.mark.model
def test_vllm_gets_the_engine_settings_and_all_branches_at_once(vllm, tiny_folder):
    options = ModelOptions(backend="vllm", scoring_model="none", backend_options={"tensor_parallel_size": 2})
    backend = open_backend(tiny_folder, options)
    llm = backend.source.llm
    with Agent(backend=backend, policy="majority:n=5", max_branch_tokens=4) as agent:
        agent.solve_many([QUESTION, "Add 1 and 2."])
    assert llm._settings.items() >= {"tensor_parallel_size": 2, "enable_prefix_caching": True}.items()
    assert llm.llm_engine._batches[:2] == [1, 10]  # the trial on connecting, then every branch
    assert (llm._settings["max_model_len"], os.environ["VLLM_NO_USAGE_STATS"]) == (-1, "1")


def test_a_tokenizer_that_reads_no_control_token_from_text_keeps_those_of_its_prompt():
    """Mistral's is one."""

    def literal(path, body):
        if path != "/tokenize" or "prompt" not in body:
            return None
        return 200, {"tokens": [token for letter in body["prompt"] for token in stand_ins.encode(letter)]}, {}

    messages = [{"role": "user", "content": QUESTION}]
    with MockServer(fault=literal) as server, closing(open_backend(server.url, ModelOptions())) as backend:
        assert list(backend.encode_chat(messages, None).ids) == stand_ins.encode(stand_ins.render(messages))
        assert list(backend.encode("a<|im_end|>b", control=True)) == stand_ins.encode("a<|im_end|>b")
        assert stand_ins.STOP not in backend.encode("a<|im_end|>b")


def test_a_missing_vllm_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(InputError, match=r"pip install '\.\[vllm\]'"):
        Agent("any/model", backend="vllm")
