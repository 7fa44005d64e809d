import math

import pytest

from demur import Step, Trajectory
from demur.policies import ROOT, Abstain, Continue
from demur.policies.mcts import Mcts


def search(rewards, **parameters):
    """Runs it on a tree whose steps are named by their paths. Returns those expanded, and the verdict.

    A leaf is an answer. A reward of None is a fault.
    """
    t = Trajectory(expects_answer=True)
    policy = Mcts(signal="prm", k=2, **parameters)
    expanded = []
    while isinstance(choice := policy.decide(t), list):
        (move,) = choice
        name = "" if move.tip is ROOT else t.steps[move.tip].text
        expanded.append(name)
        for child in (each for each in rewards if each[:-1] == name):
            step = Step(len(t.steps), move.tip, child, signals={"prm": rewards[child] or 0})
            step.fault = "false" if rewards[child] is None else None
            if not any(each[:-1] == child for each in rewards):
                step.end, step.answer = "stop", child
            t.steps.append(step)
    return expanded, choice if isinstance(choice, Abstain) else t.steps[choice.tip].answer


TRAP = {"a": 0.9, "b": 0.4, "aa": 0.1, "ab": 0.3, "ba": 0.2, "bb": 1.0}
"""The better first step leads to the worse answers."""


def test_an_expansion_draws_k_steps():
    assert Mcts(k=4).decide(Trajectory()) == [Continue(ROOT, n=4)]


def test_one_iteration_is_greedy():
    assert search(TRAP, n=1) == (["", "a"], "ab")


def test_it_explores_when_the_bound_says():
    """After N visits a has 0.6 + √(ln N / N), and b has 0.4 + √(ln N): b leads from N = 2."""
    assert search(TRAP, n=2) == (["", "a"], "ab")
    assert search(TRAP, n=3) == (["", "a", "b"], "bb")
    assert search(TRAP, n=50, exploration=0) == (["", "a"], "ab")


def test_a_poor_return_sends_it_elsewhere_without_exploration():
    assert search(TRAP | {"b": 0.7}, n=2, exploration=0) == (["", "a", "b"], "bb")


@pytest.mark.parametrize(("total", "answer"), [("mean", "a"), ("sum", "ba")])
def test_a_sum_of_rewards_favours_length(total, answer):
    assert search({"a": 0.8, "b": 0.6, "ba": 0.6}, total=total)[1] == answer


def test_faults_and_undefined_rewards_are_dead_ends():
    assert search(TRAP | {"aa": None, "ab": math.nan}, n=2, exploration=0) == (["", "a", "b"], "bb")
    assert search({"a": None, "b": None}) == ([""], Abstain("a", reason="fault"))


def test_draws_that_say_the_same_are_one_child_and_lower_nll_is_better():
    steps = [
        Step(i, text=text, signals={"nll": nll})
        for i, (text, nll) in enumerate([("x", 1), ("x", 1), ("y", 1.5)])
    ]
    t = Trajectory(steps=steps)
    assert Mcts().decide(t) == [Continue(0, n=3)]
    t.steps.append(Step(3, 0, "z", signals={"nll": 9}, end="stop", answer="7"))
    assert Mcts().decide(t) == [Continue(2, n=3)]


def test_with_no_tokens_left_it_answers_with_what_it_has():
    steps = [
        Step(0, text="x", signals={"nll": 0}),
        Step(1, text="y", signals={"nll": 5}, end="stop", answer="7"),
    ]
    assert Mcts().decide(Trajectory(steps=steps, max_tokens=0)).tip == 1
