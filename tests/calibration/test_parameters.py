"""Fitting the default policy's parameters by replay."""

import re

import pytest
from opinionated import Opinionated

from demur import Agent, InputError, calibrate
from demur.datasets import Problem


def number(question):
    return int(re.search(r"\d+", question)[0])


def slips(question):
    """The higher the number, the less sure the model is. From 30 on it is wrong."""
    return number(question) + (number(question) >= 30)


def model(**answers):
    answers = {"first": slips, "thought": number, "sample": slips} | answers
    return Opinionated(lambda question: number(question) / 40, **answers)


PROBLEMS = [Problem(str(n), f"Take {n}. How many?", str(n)) for n in range(40)]
ONLY_POLICY = {"fit": "policy", "calibration": "none", "task": "math"}


def test_it_finds_the_opinion_that_helps_and_a_threshold_that_reaches_the_errors():
    made = calibrate(PROBLEMS, backend=model(prompt=number), **ONLY_POLICY)
    chosen = made.calibration.policy_parameters
    assert "prompt" in chosen["opinions"].split("+")
    assert made.candidates[0].accuracy == 0.75
    with Agent(backend=model(prompt=number), calibration=made) as agent:
        results = agent.solve_many([problem.question for problem in PROBLEMS])
    assert [result.answer for result in results] == [problem.answer for problem in PROBLEMS]
    assert sum(result.reason == "low-risk" for result in results) == 20


def test_where_nothing_helps_it_spends_the_least():
    made = calibrate(PROBLEMS, backend=model(), **ONLY_POLICY)
    cheapest = min(made.candidates[1:], key=lambda candidate: candidate.tokens).parameters
    assert {**made.calibration.policy_parameters, "early_risk": 1} == cheapest


def test_it_doubts_no_further_once_more_doubt_has_not_paid():
    made = calibrate(PROBLEMS, backend=model(), **ONLY_POLICY)
    assert len({candidate.parameters["low_risk"] for candidate in made.candidates[1:]}) == 2


def test_a_parameter_that_is_given_is_the_one_that_is_stored():
    policy = "self-correct:opinions=restate+sample"
    made = calibrate(PROBLEMS, backend=model(prompt=number), policy=policy, **ONLY_POLICY)
    assert made.calibration.policy_parameters["opinions"] == "restate+sample"
    assert {candidate.parameters["opinions"] for candidate in made.candidates[1:]} == {"restate+sample"}


def test_rows_that_chose_the_parameters_cannot_certify_them():
    made = calibrate(PROBLEMS, backend=model(prompt=number), **ONLY_POLICY)
    with pytest.raises(InputError, match="the policy was fitted on 20 of the rows"):
        calibrate(PROBLEMS, backend=model(), calibration=made, coverage=0.5, certify_rows="21-40")


def test_another_policy_has_none_to_fit():
    with pytest.raises(InputError, match="No parameters could be fitted"):
        calibrate(PROBLEMS, backend=model(), policy="greedy", **ONLY_POLICY)


def test_a_calibration_never_says_where_questions_are_sent():
    made = calibrate(PROBLEMS, backend=model(prompt=number), **ONLY_POLICY).calibration
    made.fingerprint.setup.settings["escalate_to"] = "somewhere"
    with Agent(backend=model(), calibration=made) as agent:
        assert agent.solve("Take 1.").trajectory.stronger_model is None


def test_a_certificate_is_refused_with_a_stronger_model_that_it_was_not_made_with():
    with pytest.raises(InputError, match="escalate_to was None and is now other"):
        Agent(backend=model(), calibration="word-problems", escalate_to="other")


def test_damaged_parameters_are_named():
    made = calibrate(PROBLEMS, backend=model(), **ONLY_POLICY).calibration
    with pytest.raises(InputError, match=r"policy parameters.*lead"):
        Agent(backend=model(), calibration=made.model_copy(update={"policy_parameters": {"lead": 0}}))
