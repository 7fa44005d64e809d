"""Stop strings end an attempt, and are no part of the reply."""

import pytest
from serving import Held, saying, serving

from demur import load_trajectories

RUNS_ON = "We add three and four.\nThe answer is 7.\n\nQ: And five and six together?\nThe answer is 11."


@pytest.mark.parametrize(
    ("stop", "content", "answer"),
    [
        ("Q:", "We add three and four.\nThe answer is 7.", "7"),
        (["never", "\n\n"], "We add three and four.\nThe answer is 7.", "7"),
        (".\n\nQ", "We add three and four.\nThe answer is 7", "7"),
        (["our", "ree a"], "We add th", None),
        ("(.*)", RUNS_ON, "11"),
    ],
)
def test_the_reply_and_its_answer_end_before_the_first_stop(stop, content, answer, tmp_path):
    with saying(RUNS_ON, policy="greedy", log_dir=tmp_path) as served:
        reply = served.ask(stop=stop)
    choice = reply.choices[0]
    assert (choice.message.content, choice.finish_reason, reply.demur["answer"]) == (content, "stop", answer)
    (t,) = load_trajectories(tmp_path)
    assert any("11" in step.text for step in t.steps) == (answer == "11")


@pytest.mark.parametrize("opening", ["\n", "<think>\nWait.\nNo, stop.\n</think>\n"])
def test_a_stop_does_not_count_before_the_reply_begins(opening):
    with saying(f"{opening}It is seven in all.\nMore.", policy="greedy") as served:
        assert served.ask(stop=["\n", "stop"]).choices[0].message.content == "It is seven in all."


def test_the_backend_is_told_where_it_may_stop():
    with serving(Held(lambda *_: "Fine. END More"), policy="greedy") as served:
        assert served.ask(stop=["END", "\n"]).choices[0].message.content == "Fine."
    assert [job.stop for job in served.backend.jobs] == ["END"]
