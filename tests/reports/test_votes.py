"""The count that the viewer shows must be the one that the policy made."""

import pytest
from runs import solved, tree

from demur.core.trajectory import CheckResult
from demur.reports.votes import left_out, vote_of


@pytest.mark.parametrize(
    "policy",
    ["self-correct:low_risk=0", "self-correct:version=1,low_risk=0", "deepconf", "best-of-n", "beam"],
)
def test_every_count_is_found_again(policy):
    counted = [
        t for t in solved(policy, 6) if t.reason in ("agreement", "vote", "disagreement", "least-risky")
    ]
    assert counted
    for t in counted:
        vote = vote_of(t)
        assert vote.rule and vote.candidates[0].answer == t.best_guess


def outweighed(tip=2, policy="self-correct:version=1"):
    steps = [{"answer": "3.5", "risk": 0.46}, {"answer": "3.5", "risk": 0.38}, {"answer": "8", "risk": 0.3}]
    return tree(steps, tip, reason="vote", settings={"policy": policy})


def test_weights_explain_a_winner_with_fewer_branches():
    found = [(each.answer, len(each.tips), each.weight) for each in vote_of(outweighed()).candidates]
    assert found == [("8", 1, pytest.approx(1)), ("3.5", 2, pytest.approx(0.75))]


@pytest.mark.parametrize(
    "t", [outweighed(tip=0), outweighed(policy="mine.py:Mine"), outweighed(policy="beam:k")]
)
def test_weights_that_cannot_be_borne_out_are_not_shown(t):
    vote = vote_of(t)
    assert vote.measure is None and vote.candidates[0].answer == t.best_guess


def test_branches_without_a_vote_have_a_cause():
    rejected = {"answer": "2", "fault": "no", "checks": [CheckResult("odd", "rejected")]}
    t = tree([{"answer": "1"}, rejected, {"dropped": True}, {"end": "budget"}, {"parent": 0, "aside": True}])
    assert left_out(t, vote_of(t)) == {1: "did not pass a check", 2: "dropped", 3: "cut off"}
