import random

import pytest
from scipy.stats import beta
from scripted import Say, solve, word_problem

from demur import InputError, PolicyError, Step, Trajectory
from demur.policies import Abstain, Answer
from demur.policies.adaptive_majority import certainty
from demur.policies.majority import Majority
from demur.policies.registry import BUILT_IN


def in_turn(*says):
    says = iter(says)
    return lambda *_: next(says)


def answers(*values):
    return in_turn(*(f"The answer is {value}." for value in values))


def test_a_tie_is_no_pick_and_a_cut_sample_has_no_vote():
    tips = [Step(i, end="stop", answer=answer) for i, answer in enumerate("abcd")]
    assert Majority().decide(Trajectory(steps=tips)) == Abstain("a", reason="disagreement")
    cut = [Step(0, end="budget"), Step(1, end="budget"), Step(2, end="stop", answer="7")]
    assert Majority().decide(Trajectory(steps=cut)) == Answer(2, reason="vote")


def test_the_stopping_rule_is_the_beta_tail():
    for a in range(12):
        assert [certainty(a, b) for b in range(5)] == pytest.approx(
            [beta.sf(0.5, a + 1, b + 1) for b in range(5)]
        )


@pytest.mark.parametrize(
    ("given", "drawn"), [("1111", 4), ("1211111", 7), ("1221111111", 10), ("12" * 6, 12)]
)
def test_adaptive_majority_draws_no_more_than_it_needs(given, drawn):
    assert len(solve(answers(*given), policy="adaptive-majority:n=12").trajectory.finished) == drawn


@pytest.mark.parametrize("signal", ["nll", "self-certainty", "margin"])
def test_best_of_n_picks_the_least_risky_whichever_way_the_signal_points(signal):
    says = [Say(f"The answer is {i}.", entropy) for i, entropy in enumerate([float("nan"), 0.9, 0.2, 0.5])]
    assert solve(in_turn(*says), policy=f"best-of-n:n=4,signal={signal}").answer == "2"


def test_beam_grows_only_its_best_branches():
    t = solve(policy="beam:k=2,n=3").trajectory
    first = sorted((s for s in t.steps if s.round == 0), key=lambda step: step.signals["nll"])
    assert [step.dropped for step in first] == [False] * 2 + [True] * 4
    assert {step.parent for step in t.steps if step.round == 1} == {first[0].id, first[1].id}
    assert len(t.finished) == 6


def test_deepconf_stops_a_trace_that_dips_below_the_warm_up():
    warm = [Say("The answer is 1.", 0.2), Say("The answer is 2.", 0.4)]
    script = in_turn(
        *warm, Say("A shaky start.\n", 3.0), Say("A sound start.\n", 0.1), Say("The answer is 2.", 0.1)
    )
    result = solve(script, policy="deepconf:n=4,warmup=2,window=4,keep=1")
    assert [step.text for step in result.trajectory.steps if step.dropped] == ["A shaky start.\n"]
    assert result.answer == "2"


def test_early_stop_resamples_a_bad_start_but_lets_the_last_try_finish():
    def script(question, lines, job):
        return "The answer is 1." if lines else Say("A very shaky start indeed.\n", 3.0)

    result = solve(script, policy="early-stop:tries=3")
    assert (sum(step.dropped for step in result.trajectory.steps), result.answer) == (2, "1")
    assert solve(script, policy="early-stop:threshold=1").usage.discarded_tokens == 0


def test_always_reflect_takes_the_second_answer_if_there_is_one():
    assert solve(answers(1, 2), policy="always-reflect").answer == "2"
    assert solve(in_turn("The answer is 1.", "Hmm."), policy="always-reflect").answer == "1"


@pytest.mark.parametrize("policy", BUILT_IN)
def test_every_policy_reaches_a_verdict_on_erratic_models_at_any_budget(policy):
    def erratic(question, lines, job):
        odd = ["", "1 + 1 = 3\n", "Again.\n", "No idea.", Say("", end="empty"), Say("Hm.\n", float("nan"))]
        rng = random.Random(job.seed)
        return rng.choice(odd) if rng.random() < 0.4 else word_problem(question, lines, job)

    for seed in range(25):
        budget = random.Random(seed).choice([5, 70, 200, 3000])
        result = solve(erratic, policy=policy, seed=seed, max_tokens=budget)
        assert result.usage.generated_tokens <= budget
        assert result.answer is None or result.trajectory.steps[result.trajectory.tip].end == "stop"


POLICY_FILE = """
from dataclasses import dataclass
from demur.policies import *

@dataclass
class Shy:
    guess: int = 0
    def decide(self, t):
        return Abstain(str(10 // self.guess), reason="shy")
"""


def test_a_users_policy_loads_from_a_file_with_its_parameters(tmp_path):
    (file := tmp_path / "mine.py").write_text(POLICY_FILE, "utf-8-sig", newline="\r\n")
    result = solve(policy=f"{file}:Shy:guess=2")
    assert (result.best_guess, result.reason) == ("5", "shy")
    with pytest.raises(PolicyError, match=r"ZeroDivisionError.*mine\.py, line 9"):
        solve(policy=f"{file}:Shy")


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("def broken(:", ":P", "SyntaxError.*line 1"),
        ("\nimport no_such_module", ":P", "no_such_module.*line 2"),
        ("raise SystemExit", ":P", "failed to load"),
        ("class Q: pass", ":P", "defines no 'P'. It defines: Q"),
        ("class P: pass", ":P", "not a policy"),
        ("class P: pass", "", "Say which policy"),
        (None, ":P", "There is no file"),
    ],
)
def test_a_broken_policy_file_is_named_with_its_fault(tmp_path, source, name, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        solve(policy=f"{tmp_path}/mine.py{name}")
