"""Side questions about a branch."""

import math

import pytest
import tiny
from mock_server import MockServer
from plays import Plays
from stand_ins import reciting

from demur import Agent, PolicyError, Task
from demur.policies import ROOT, Answer, Backtrack, Continue, Drop, Way
from demur.search.asides import YES_BY_WORD
from demur.testing import Scripted

QUESTION = "Add 3 and 4."
REPLY = "We add the two numbers.\nThe answer is 7."
VERDICTS = {"No, that is not right at all.\nThe answer is 8.": 0.6, "Yes.": 0.2, "Perhaps.": 0.2}
START = [Continue(ROOT, temperature=0)]


def solve(*rounds, backend=None, **settings):
    backend = backend or Scripted(lambda asked: REPLY if asked == QUESTION else VERDICTS)
    with Agent(backend=backend, policy=Plays(*rounds), **settings) as agent:
        return agent.solve(QUESTION).trajectory


def test_the_whole_reply_comes_in_one_round_and_leaves_the_branch_as_it_was():
    seen = []

    def look(t):
        seen.extend([t.asides(0), t.open, t.finished])
        return [Continue(0, temperature=0), Continue(0, aside="Still?")]

    t = solve(START, [Continue(0, aside="Is it right?")], look, task="math")
    (aside,), still_open, finished = seen
    assert (aside.preface, aside.text, aside.answer) == ("Is it right?", next(iter(VERDICTS)), None)
    assert aside.yes == pytest.approx(0.2 / 0.8)
    assert (still_open, finished) == ([t.steps[0]], [])
    assert [(tip.answer, tip.branch) for tip in t.tips] == [("7", 0)]
    assert t.text == REPLY


def test_a_finished_branch_can_be_asked_about_and_no_check_sees_the_reply():
    seen = []
    task = Task(checks=[lambda attempt: seen.append(attempt.text)])
    t = solve(START, [Continue(0)], [Continue(1, aside="Is it right?", n=2)], task=task)
    assert len(t.asides(1)) == 2
    assert (t.answer, t.finished, seen) == ("7", [t.steps[1]], [REPLY])


def test_its_tokens_are_discarded_and_the_two_words_are_scoring():
    plain = solve(START).usage
    t = solve(START, [Continue(0, aside="Is it right?")])
    assert t.usage.kept_tokens == plain.kept_tokens
    assert t.usage.discarded_tokens == len(t.asides(0)[0].token_ids)
    assert t.usage.scoring_tokens == 2


def test_it_changes_no_seed_of_a_step():
    asked = solve(START, [Continue(0, aside="Is it right?", temperature=0.7)], [Continue(0)])
    assert asked.tips[0].seed == solve(START, [Continue(0)]).tips[0].seed


def test_the_choices_of_its_way_limit_the_reply():
    judge = Way("judge", Task("You grade sums.", choices=["Yes", "No"]))
    (aside,) = solve(START, [Continue(0, aside="Is it right?", way=judge)]).asides(0)
    assert (aside.way, aside.text) == ("judge", "No")


@pytest.mark.parametrize("cap", [7, 9, 16, 22])
def test_the_budget_is_never_overdrawn(cap):
    t = solve(START, [Continue(0, aside="Is it right?", n=3)], max_tokens=cap)
    assert sum(len(step.token_ids) for step in t.steps) == cap
    assert all(step.end for step in t.asides(0))
    assert t.reason == "budget"


@pytest.mark.parametrize("move", [Continue(1), Continue(1, aside="Why?"), Backtrack(1, 1), Drop(1)], ids=str)
def test_no_move_takes_an_aside(move):
    with pytest.raises(PolicyError, match="is an aside"):
        solve(START, [Continue(0, aside="Is it right?")], [move])


def test_an_aside_is_never_answered():
    with pytest.raises(PolicyError, match="is an aside"):
        solve(START, [Continue(0, aside="Is it right?")], Answer(1))


@pytest.mark.parametrize(
    "given",
    [
        {"aside": " "},
        {"aside": True},
        {"preface": "So"},
        {"conclude": True},
        {"way": Way("w", thinking=True)},
    ],
    ids=str,
)
def test_a_misused_aside_is_refused(given):
    with pytest.raises(PolicyError, match=r": (aside is|an aside takes)"):
        solve(START, [Continue(0, **{"aside": "Is it right?", **given})])


@pytest.mark.model
def test_yes_and_the_prompt_count_are_those_of_a_fresh_pass():
    t = solve(START, [Continue(0, aside="Right?")], backend=tiny.engine(), max_branch_tokens=6)
    first, aside = t.steps
    prompt = aside.prompt_ids
    assert tiny.tokenizer().decode(prompt).endswith("user\nRight?<|im_end|>\n<|im_start|>assistant\n")

    def chance(word):
        ids = tiny.tokenizer().encode(word, add_special_tokens=False)
        log_probs = tiny.fresh_log_probs(tiny.model("llama"), prompt + ids)[len(prompt) - 1 :]
        return [math.exp(row[token]) for row, token in zip(log_probs, ids, strict=False)]

    yes, no = (math.prod(max(map(chance, words))) for words in (["Yes", "yes"], ["No", "no"]))
    assert aside.yes == pytest.approx(yes / (yes + no), rel=1e-3)
    shared = [a == b for a, b in zip(prompt, [*t.prompt_ids, *first.token_ids, None], strict=False)].index(
        False
    )
    assert t.usage.prompt_tokens == len(t.prompt_ids) + len(prompt) - shared


@pytest.mark.model
def test_a_server_of_whole_replies_is_asked_in_a_further_turn():
    policy = Plays([Continue(ROOT, aside="Is it hard?")], START, [Continue(1, aside="Right?")])
    with MockServer("chat", reciting(lambda _: {"Yes, 7.": 1})) as server:
        with Agent(server.url, task=Task(), policy=policy) as agent:
            t = agent.solve(QUESTION).trajectory
        chats = [[turn["content"] for turn in body["messages"]] for _, body in server.calls[-3:]]
    assert chats == [[f"{QUESTION}\n\nIs it hard?"], [QUESTION], [QUESTION, "Yes, 7.", "Right?"]]
    assert [step.yes for step in t.steps] == [1, None, 1]
    assert t.notes == [YES_BY_WORD]
