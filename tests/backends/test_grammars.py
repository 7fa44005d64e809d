"""A model with random weights knows no JSON, so whatever is valid here is the grammar's doing."""

import json
import math
from typing import Literal

import pytest
import tiny
import torch
from pydantic import BaseModel, Field

from demur import Agent, Check, Draft, Reject, Task
from demur.core.jobs import GRAMMAR_NLL, Decode
from demur.tasks.output import load_output

pytestmark = pytest.mark.model


class Part(BaseModel):
    size: int = Field(ge=0, le=99)
    colour: Literal["red", "green", "grey"]


class Order(BaseModel):
    name: str = Field(max_length=4)
    parts: list[Part] = Field(min_length=1, max_length=2)
    urgent: bool


def agent(kind="llama", **settings):
    return Agent(backend=tiny.engine(kind), **settings)


SHORT = {"type": "object", "properties": {"a_long_key_that_is_forced": {"type": "boolean"}}}
SHORT["required"] = list(SHORT["properties"])


@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_every_sample_is_valid_and_has_a_step_for_each_field(kind):
    with agent(kind, policy="majority:n=4", temperature=1.5) as solver:
        t = solver.solve("x", output=Order).trajectory
    assert len({tip.answer for tip in t.finished}) == 4
    for tip in t.finished:
        path = t.path(tip.id)
        order = Order.model_validate_json("".join(step.text for step in path))
        parts = [f"parts.{i}.{name}" for i in range(len(order.parts)) for name in ("size", "colour")]
        assert [[field.path for field in step.fields] for step in path] == [
            [p] for p in ["name", *parts, "urgent"]
        ]


def test_forced_tokens_take_no_pass_of_their_own_and_signals_read_the_raw_logits(monkeypatch):
    from demur.scorers.registry import find_scorer

    backend = tiny.engine()
    prefix = backend.encode("Go: ")
    passes = []
    forward = backend.runner.forward
    monkeypatch.setattr(backend.runner, "forward", lambda wanted: passes.append(1) or forward(wanted))
    job = Decode("p", prefix, 64, grammar=load_output(SHORT).grammar, scorers=(find_scorer("nll"),))
    (step,) = tiny.complete(backend, [job])
    assert list(json.loads("".join(step.tokens))) == SHORT["required"]
    assert (len(passes), step.end) == (1, "stop")

    place = "".join(step.tokens).index(": ") + 2
    raw = tiny.fresh_log_probs(tiny.model(), [*prefix, *step.token_ids[:place]])[-1]
    chosen = raw[step.token_ids[place]]
    among = torch.stack([raw[backend.encode(letter)[0]] for letter in "tf"]).logsumexp(0)
    assert step.signals["nll"][place] == pytest.approx(-float(chosen), abs=1e-3)
    assert sum(step.signals[GRAMMAR_NLL]) == pytest.approx(float(among - chosen), abs=1e-3)


def test_a_failing_field_is_redrawn_on_what_came_before_it():
    refused = []

    def not_the_first_colour(attempt):
        if attempt.field == "parts.0.colour":
            refused[:] = refused or [attempt.field_value]
            return attempt.field_value != refused[0]
        return None

    with agent(effort="low") as solver:
        result = solver.solve("x", output=Order, checks=[Check(not_the_first_colour, on="field")])
    t = result.trajectory
    assert result.value.parts[0].colour != refused[0]
    assert [step.kept for step in t.steps[:4]] == [True, True, False, True]
    assert t.steps[3].text.startswith(' "colour": "') and t.steps[3].reused >= len(' "colour": "')


def test_a_fix_is_written_in_place_and_the_grammar_goes_on_after_it():
    def size(attempt):
        return attempt.value.parts[0].size == 7 or Reject("no", at="parts.0.size", fix=7)

    with agent(effort="low") as solver:
        result = solver.solve("x", output=Order, checks=[size])
    assert result.value.parts[0].size == 7
    assert sum(decision.action == "backtrack" for decision in result.trajectory.decisions) == 1


def test_a_fix_that_breaks_the_schema_is_never_a_value():
    def size(attempt):
        return Reject("no", at="parts.0.size", fix="large")

    with agent(effort="low") as solver:
        result = solver.solve("x", output=Order, checks=[size])
    assert (result.reason, result.value, result.failed_checks) == ("check", None, ["no"])


def test_a_value_cut_off_by_the_budget_is_none():
    with agent() as solver:
        for cap in (1, 9, 30):
            result = solver.solve("x", output=Order, max_tokens=cap)
            assert (result.reason, result.value, result.usage.generated_tokens) == ("budget", None, cap)


def test_the_value_follows_a_thought_that_the_budget_closed():
    with agent(policy="greedy", thinking=True, thinking_budget=8, max_branch_tokens=900) as solver:
        backend = solver._runtime.backend
        submit = backend.submit

        def ends_free_text(job):
            if not (job.grammar or job.thinking):
                object.__setattr__(job, "options", (backend.encode("Right."),))
            submit(job)

        backend.submit = ends_free_text
        result = solver.solve("x", task=Task(output=SHORT))
    assert any(step.forced for step in result.trajectory.steps)
    assert result.text == f"Right.\n{json.dumps(result.value)}"


def test_the_stream_gives_the_value_as_it_grows():
    with agent(policy="greedy") as solver:
        *events, result = solver.stream("x", output=Order)
    values = [event.value for event in events if isinstance(event, Draft) and event.value]
    assert list(values[0]) == ["name"]
    assert values[-1] == result.value.model_dump()


def test_a_real_model_extracts_a_quotation():
    from demur import checks

    class Person(BaseModel):
        city: str

    task = Task(
        "Extract the city.", [("Bo lives in Oslo.", {"city": "Oslo"})], output=Person, checks=checks.quotes()
    )
    with Agent(tiny.REAL_MODEL, task=task, effort="low") as solver:
        assert solver.solve("Ana lives in Lisbon.").value == Person(city="Lisbon")


def test_zeros_at_the_end_of_a_fraction_share_their_probability():
    from dataclasses import replace

    from demur.backends.local.field_rows import FieldRow

    backend = tiny.engine()
    chances = torch.full([tiny.VOCABULARY], 1e-9)
    for piece, chance in {"0": 0.5, "]": 0.4, "7": 0.1}.items():
        chances[backend.encode(piece)[0]] = chance

    def probability(written):
        grammar = replace(load_output(list[float | str]).grammar, written=written)
        row = FieldRow(Decode("p", (0,), 1, grammar=grammar), backend.text, backend._grammars)
        row.take(backend.encode("0")[0], row.restrict(chances.log()))
        row.record({})
        return math.exp(-row.out.signals[GRAMMAR_NLL][0])

    assert [probability(written) for written in ("[8.5", "[85", '["8.5')] == pytest.approx([0.9, 0.5, 0.5])
