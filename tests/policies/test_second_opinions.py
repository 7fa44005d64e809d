"""The default policy in doubt: unlike attempts in one batch, then thought."""

from dataclasses import replace
from hashlib import sha256

import pytest
from opinionated import DOUBT, Opinionated
from scripted import Say

from demur import Agent, InputError, Task
from demur.core.trajectory import Step
from demur.policies import opinions
from demur.policies.self_correct import SelfCorrect, first_attempt

QUESTION = "Take 3 and 4. How many?"
LATE = "self-correct:opinions=noise+prompt,lead=2,early_risk=1"


def solve(policy=LATE, question=QUESTION, *, model=None, **answers):
    settings = {
        name: answers.pop(name) for name in ("effort", "thinking", "thinking_budget") if name in answers
    }
    backend = model or Opinionated(**answers)
    with Agent(backend=backend, policy=policy, **settings) as agent:
        return agent.solve(question)


def starts(result):
    return [(step.way, step.round) for step in result.trajectory.steps if step.parent is None]


def test_a_calm_attempt_gets_no_opinion():
    result = solve(first=7, entropy=0.05)
    assert (result.reason, starts(result)) == ("low-risk", [(None, 0)])


def test_opinions_start_together_and_their_agreement_ends_the_search():
    result = solve(first=7)
    assert (result.answer, result.reason) == ("7", "agreement")
    assert starts(result) == [(None, 0), ("question with noise 0.5", 2), ("another prompt", 2)]


def test_opinions_start_beside_an_attempt_that_already_looks_bad():
    result = solve("self-correct:opinions=noise+prompt,early_risk=0.3", first=7)
    assert [round for _, round in starts(result)] == [0, 1, 1]
    assert result.reason == "agreement"


def test_an_attempt_that_ends_calm_is_answered_without_waiting_for_early_opinions():
    result = solve("self-correct:opinions=prompt,early_risk=0.3,low_risk=0.99", first=7, prompt=8)
    assert (result.answer, result.reason) == ("7", "low-risk")
    assert [tip.way for tip in result.trajectory.open] == ["another prompt"]


class Rambling(Opinionated):
    def _say(self, prompt, lines, job):
        if self._kind(prompt, "\n".join(lines), job) != "first":
            return super()._say(prompt, lines, job)
        return Say(f"Or {sha256(str(lines).encode()).hexdigest()[:40]}?\n", DOUBT)


@pytest.mark.parametrize(("other", "dropped"), [(7, True), (8, False)])
def test_an_attempt_that_runs_on_is_given_up_only_if_the_others_agree(other, dropped):
    model = Rambling(first=7, prompt=other, thought=7)
    with Agent(backend=model, policy="self-correct:early_risk=0", task="math") as agent:
        t = agent.solve(QUESTION).trajectory
    first = first_attempt(t)
    assert (t.answer, t.reason) == ("7", "agreement" if dropped else "thought")
    assert (first.dropped, first.end) == ((True, None) if dropped else (False, "budget"))


def test_low_effort_adds_no_attempt():
    assert starts(solve("self-correct:early_risk=0", first=7, noise=8, effort="low")) == [(None, 0)]


def test_a_steady_thought_that_bears_out_an_attempt_ends_with_no_reply_of_its_own():
    result = solve(first=7, noise=7, prompt=8, thought=8)
    assert (result.answer, result.reason) == ("8", "thought")
    assert result.text.startswith("By prompt")
    thought = [step for step in result.trajectory.steps if step.way == "thinking"]
    assert [(step.provisional, step.thinking) for step in thought] == [("8", True), ("8", True)]


def test_a_thought_with_a_new_answer_is_only_the_best_guess():
    result = solve(first=7, noise=8, prompt=9, thought=10)
    assert (result.status, result.reason, result.best_guess) == ("abstained", "disagreement", "10")


def test_a_thought_that_is_cut_short_is_only_one_voice():
    model = Opinionated(first=7, prompt=8, thought=8, surprise=1.0, turns=50)
    result = solve(model=model, thinking_budget=400)
    thought = [step for step in result.trajectory.steps if step.way == "thinking"]
    assert 200 <= sum(len(step.token_ids) for step in thought if step.thinking) < 300
    assert (result.answer, result.reason) != ("8", "thought")


def test_high_effort_thinks_to_the_end():
    result = solve(first=7, noise=8, prompt=9, thought=9, effort="high")
    thought = [step for step in result.trajectory.steps if step.way == "thinking"]
    assert (result.answer, result.reason) == ("9", "thought")
    assert len(thought) > 6
    assert not any(step.forced or step.provisional for step in thought)


@pytest.mark.parametrize("settings", [{"thinks": False}, {"thinking": False}])
def test_where_thought_is_ruled_out_samples_settle_a_split(settings):
    result = solve(first=7, noise=8, prompt=9, sample=9, **settings)
    assert (result.answer, result.reason) == ("9", "agreement")
    assert not any(step.thinking for step in result.trajectory.steps)


def test_a_sample_stands_in_for_noise_on_a_backend_without_it():
    model = Opinionated(first=7)
    model.info = replace(model.info, takes_noise=False)
    roots = [step for step in solve(model=model).trajectory.steps if step.parent is None]
    assert [(step.way, step.temperature) for step in roots] == [(None, 0), (None, 0.7), ("another prompt", 0)]


def test_without_perturbation_no_question_is_noised():
    steps = solve(f"{LATE},perturb=never", first=7).trajectory.steps
    assert {step.way for step in steps} == {None, "another prompt", "restated question"}


def test_the_other_prompt_keeps_the_users_instructions_and_examples():
    model = Opinionated(first=7)
    with Agent(
        backend=model, policy=LATE, task=Task("In French.", [("Un?", "1")], extract="number")
    ) as agent:
        steps = agent.solve(QUESTION).trajectory.steps
    prompt = "".join(map(chr, next(step for step in steps if step.way == "another prompt").prompt_ids))
    assert prompt.startswith("In French.")
    assert "what is given" in prompt
    assert "|Un?|1|" in prompt


def test_a_fork_that_disagrees_disputes_the_answer():
    result = solve("self-correct:opinions=noise+runner-up,early_risk=1", first=7, fork=8, thought=8)
    assert (result.answer, result.reason) == ("8", "thought")


def test_the_peak_is_a_word_before_the_last_step_by_the_best_signal_there_is():
    signals = {"committal": [0.2, 0.0, 0.1]}
    first = Step(0, tokens=["We", ",", " add"], token_signals=signals)
    last = Step(1, 0, tokens=["7"], token_signals={"committal": [0.25], "adversarial-trace": [9.0]})
    assert opinions.peak([first, last]) == (first, 0)
    signals["adversarial-trace"] = [0.1, 5.0, 0.2]
    assert opinions.peak([first, last]) == (first, 2)


def test_the_users_parameters_win_over_a_calibrations():
    policy = SelfCorrect(lead=3).fitted({"lead": 1, "low_risk": 0.4})
    assert (policy.parameters.lead, policy.parameters.low_risk) == (3, 0.4)


@pytest.mark.parametrize("kinds", ["nois", "noise+noise"])
def test_unknown_opinions_are_refused(kinds):
    with pytest.raises(InputError, match="join any of noise, prompt"):
        Agent(backend=Opinionated(first=7), policy=f"self-correct:opinions={kinds}")
