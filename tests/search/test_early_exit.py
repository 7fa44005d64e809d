"""Leaving a thought once its answer is steady, under any policy."""

import math

import pytest
from opinionated import Opinionated

from demur import Agent
from demur.core.steadiness import steady_answer
from demur.core.trajectory import Step
from demur.runtime.log import to_record


def think(model=None, **settings):
    with Agent(backend=model or Opinionated(first=7), policy="greedy", thinking=True, **settings) as agent:
        return agent.solve("Take 3 and 4.").trajectory


def test_a_steady_thought_is_closed_and_the_reply_follows():
    whole, early = think(), think(early_exit=True)
    assert whole.answer == early.answer == "7"
    assert [step.thinking for step in early.steps] == [True, True, False, False]
    assert early.steps[2].preface == "</think>\n\n"
    assert not any(step.provisional or step.forced for step in whole.steps)
    assert early.usage.generated_tokens < whole.usage.generated_tokens / 2


def test_readouts_are_in_the_ledger():
    t = think(early_exit=True)
    assert t.usage.discarded_tokens == 2 * len("7}\0")
    assert t.usage.scoring_tokens == 2 * len("</think>\n\nThe answer is \\boxed{")


def test_an_unsure_thought_runs_to_its_end():
    t = think(Opinionated(first=7, surprise=0.5), early_exit=True)
    assert t.steps[0].provisional_probability == pytest.approx(math.exp(-0.5))
    assert not any(step.forced for step in t.steps)


@pytest.mark.parametrize("budget", range(70, 200, 13))
def test_readouts_never_overdraw_the_budget(budget):
    assert think(early_exit=True, max_tokens=budget).usage.generated_tokens <= budget


@pytest.mark.parametrize(
    ("readouts", "steady"),
    [
        ([("7", 0.99)], None),
        ([("8", 0.99), ("7", 0.99)], None),
        ([("7", 0.5), ("7", 0.99)], None),
        ([("7", 0.99), (None, 0.0), ("7", 0.99)], None),
        ([("7", 0.99), (None, None), ("7", 0.99)], "7"),
    ],
)
def test_steady_takes_two_sure_readouts_in_a_row(readouts, steady):
    path = [Step(0, provisional=answer, provisional_probability=chance) for answer, chance in readouts]
    assert steady_answer(path) == steady


def test_a_log_without_text_has_no_provisional_answer():
    steps = to_record(think(early_exit=True), text=False)["steps"]
    assert [step["provisional"] for step in steps] == [None] * 4
