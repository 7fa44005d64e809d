import pytest

from demur import Agent, InputError
from demur.testing import Scripted


def test_replies_can_depend_on_the_question():
    with Agent(backend=Scripted(lambda question: f"You said {question}!")) as agent:
        assert [result.text for result in agent.solve_many(["yes", "no"])] == [
            "You said yes!",
            "You said no!",
        ]


def test_samples_follow_the_probabilities():
    replies = {"The answer is 1.": 0.75, "The answer is 2.": 0.25}
    with Agent(backend=Scripted(replies), policy="majority:n=200", temperature=1) as agent:
        answers = [tip.answer for tip in agent.solve("Which?").trajectory.finished]
    assert 130 < answers.count("1") < 170


@pytest.mark.parametrize("replies", [[], 3, [{"total": 5}], {"a": 0}])
def test_bad_replies_are_refused(replies):
    with pytest.raises(InputError, match="Scripted takes"):
        Scripted(replies)
