"""Attempts under other prompts and with thinking, in one trajectory."""

import json

import pytest
import sweeps
import tiny
from mock_server import MockServer
from plays import Plays
from scripted import REPLY, Scripted

from demur import Agent, InputError, PolicyError, Task, load_trajectories, testing
from demur.core.backend import Prompt
from demur.policies import ROOT, Backtrack, Continue, Reflect, Way

TERSE = Way("terse", Task("Be terse.", extract=lambda reply: reply.rpartition("=>")[2]))
SLOW = Way("slow", thinking=True)
QUESTION = "Add 3 and 4."


class Instructed(Scripted):
    """Its prompt holds the system message, and it can think."""

    def encode_chat(self, messages, thinking):
        text = "|".join(message["content"] for message in messages)
        return Prompt(self.encode(text + REPLY), thought_format="think", switchable=True)


def by_prompt(prompt, lines, job):
    if job.thinking:
        return f"Hmm, {len(lines)}.\n"
    if any("</think>" in line for line in lines):
        return "The answer is 7."
    if "terse" in prompt:
        return "=>7.0" if lines else f"Sum {job.seed}.\n"
    return "The answer is 7." if lines else f"We add, {job.seed}.\n"


def solve(*rounds, backend=None, call=None, **settings):
    settings = {"task": Task("Be kind.", extract="number"), **settings}
    with Agent(backend=backend or Instructed(by_prompt), policy=Plays(*rounds), **settings) as agent:
        return agent.solve(QUESTION, **call or {}).trajectory


def text(ids):
    return "".join(map(chr, ids))


def test_a_way_has_its_own_prompt_and_reading_and_shares_the_vote():
    backend = Instructed(by_prompt)
    t = solve([Continue(ROOT), Continue(ROOT, way=TERSE)], backend=backend)
    assert [(step.way, step.parent) for step in t.steps] == [
        (None, None),
        ("terse", None),
        (None, 0),
        ("terse", 1),
    ]
    assert [text(job.prefix).partition("|")[0] for job in backend.jobs] == ["Be kind.", "Be terse."] * 2
    assert text(t.steps[1].prompt_ids) == f"Be terse.|{QUESTION}{REPLY}"
    assert [(tip.text, tip.answer) for tip in t.finished] == [("The answer is 7.", "7"), ("=>7.0", "7")]


def test_each_token_of_each_prompt_is_counted_once():
    kind, terse = (len(f"Be {word}.|{QUESTION}{REPLY}") for word in ("kind", "terse"))
    both = solve([Continue(ROOT, way=TERSE, n=2)], [Continue(ROOT), Continue(ROOT, way=TERSE)])
    assert both.usage.prompt_tokens == kind + terse - len("Be ")
    assert both.usage.generated_tokens == sum(len(step.token_ids) for step in both.steps)
    assert solve([Continue(ROOT, way=TERSE)]).usage.prompt_tokens == terse


@pytest.mark.model
@pytest.mark.parametrize("kind", ["llama", "mamba"])
def test_the_ledger_is_what_the_model_read(kind):
    """One token is drawn from each prompt in turn, and is never read."""
    backend = tiny.engine(kind)
    backend.draft_width = 0
    tiny.step(backend, [9, 9], limit=1)  # the engine first tries out the cache
    read = []
    embedding = backend.network.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, ids, rows: read.append(ids[0].numel()))
    rounds = [Continue(ROOT, way=TERSE)], [Continue(ROOT)], [Continue(ROOT, way=SLOW, conclude=True)]
    t = solve(*rounds, backend=backend, max_branch_tokens=1)
    assert t.usage.generated_tokens == 3
    assert t.usage.prompt_tokens + t.usage.reprefilled_tokens == sum(read)


def test_a_way_changes_no_seed_of_another():
    alone = solve([Continue(ROOT, n=2)])
    mixed = solve([Continue(ROOT, way=TERSE), Continue(ROOT, n=2)])
    assert [step.seed for step in mixed.steps if step.way is None] == [step.seed for step in alone.steps]
    assert len({step.seed for step in mixed.steps}) == len(mixed.steps)


@pytest.mark.parametrize("move", [Backtrack(0, 0), Backtrack(0, 0, token=2), Reflect(0)], ids=str)
def test_going_back_keeps_the_way(move):
    backend = Instructed(by_prompt)
    t = solve([Continue(ROOT, way=TERSE)], [move], backend=backend)
    assert {step.way for step in t.steps} == {"terse"}
    assert all(text(job.prefix).startswith("Be terse.") for job in backend.jobs)


def test_a_thought_is_concluded_when_the_policy_says():
    t = solve(
        [Continue(ROOT), Continue(ROOT, way=SLOW)], [Continue(0), Continue(1)], [Continue(3, conclude=True)]
    )
    slow = t.path(t.tip)
    assert text(slow[0].prompt_ids).endswith("<think>\n")
    assert [(step.thinking, step.forced) for step in slow] == [(True, False), (True, False), (False, True)]
    assert (t.answer, t.text) == ("7", "The answer is 7.")
    assert not t.steps[0].thinking


def test_concluding_outside_a_thought_only_continues():
    assert solve([Continue(ROOT)], [Continue(0, conclude=True)]).steps == solve([Continue(ROOT)]).steps


def test_a_thought_that_was_cut_off_is_not_shown_as_a_reply():
    t = solve([Continue(ROOT, way=SLOW)], task="general", max_tokens=20)
    assert t.reason == "budget"
    assert "Hmm" not in t.text


def test_the_output_and_checks_of_the_call_hold_for_a_way():
    call = {"output": int, "checks": [lambda attempt: attempt.value > 0]}
    rounds = [Continue(ROOT, temperature=0, way=Way("plain", Task("Be terse.")))]
    assert solve(rounds, backend=testing.Scripted("5"), call=call).answer == "5"
    assert solve(rounds, backend=testing.Scripted("-5"), call=call).reason == "check"
    assert solve(rounds, backend=testing.Scripted('"five"'), call=call).reason == "check"


def test_a_way_takes_the_agents_choices_and_may_think_before_it_chooses():
    backend = Instructed(lambda prompt, lines, job: "Hmm.</think>It is a bug." if job.thinking else "bug")
    moves = [Continue(ROOT, way=Way("other", Task("Sort it."))), Continue(ROOT, way=SLOW)]
    t = solve(moves, backend=backend, task=Task(choices=["bug", "billing"]))
    assert [(bool(job.options), job.thinking) for job in backend.jobs] == [(True, False), (False, True)]
    assert [tip.answer for tip in t.finished] == ["bug", "bug"]
    assert t.text == "bug"


def test_a_prompt_that_is_too_long_ends_only_its_own_attempt():
    t = solve([Continue(ROOT, way=Way("long", Task("x" * 5000))), Continue(ROOT)])
    assert ([tip.end for tip in t.finished], t.answer) == (["budget", "stop"], "7")
    assert t.usage.prompt_tokens == len(t.prompt_ids)
    assert "'long' leaves no room" in t.notes[0]


@pytest.mark.parametrize(
    ("rounds", "complaint"),
    [
        ([[Continue(ROOT, way="terse")]], "Give a Way"),
        ([[Continue(ROOT)], [Continue(0, way=TERSE)]], "starts at ROOT"),
        ([[Continue(ROOT, way=TERSE), Continue(ROOT, way=Way("terse"))]], "two ways named 'terse'"),
        ([[Continue(ROOT, way=Way("w", "maths"))]], "way 'w'.*Unknown task"),
        ([[Continue(ROOT, way=Way("w", 3))]], "way 'w'"),
        ([[Continue(ROOT, way=Way("w", Task(output=int)))]], "Give those to the agent"),
    ],
)
def test_a_misused_way_is_refused(rounds, complaint):
    with pytest.raises(PolicyError, match=complaint):
        solve(*rounds)


def test_other_choices_and_a_missing_name_are_refused():
    with pytest.raises(PolicyError, match="other choices"):
        solve([Continue(ROOT, way=Way("w", Task(choices=["a", "c"])))], task=Task(choices=["a", "b"]))
    with pytest.raises(InputError, match="its name"):
        Way(Task("Be terse."))


@pytest.mark.model
def test_a_server_of_whole_replies_takes_another_prompt_and_refuses_thinking():
    with MockServer("chat") as server:
        with Agent(server.url, policy=Plays([Continue(ROOT, way=Way("terse", Task("Be terse.")))])) as agent:
            assert agent.solve(QUESTION).trajectory.steps[0].way == "terse"
        assert server.calls[-1][1]["messages"][0] == {"role": "system", "content": "Be terse."}
        with pytest.raises(PolicyError, match="'slow' sets thinking"):
            solve([Continue(ROOT, way=SLOW)], backend="auto", model=server.url)


POLICY = """
from plays import Plays
from demur import Task
from demur.policies import ROOT, Continue, Way

POLICY = Plays(
    [Continue(ROOT, way=Way("terse", Task("Be terse."))), Continue(ROOT, way=Way("slow", thinking=True))],
    [Continue(1, conclude=True), Continue(0, aside="Sure?")],
)
"""


def test_ways_and_asides_replay_with_no_model(tmp_path):
    data = sweeps.write_problems(tmp_path, 2)
    (tmp_path / "mine.py").write_text(POLICY)
    policy = f"{tmp_path / 'mine.py'}:POLICY"
    sweeps.run(data, tmp_path / "live", lambda: Instructed(by_prompt), policy=policy)
    sweeps.run(data, tmp_path / "again", None, policy=policy, replay=tmp_path / "live")
    live = sweeps.outcomes(tmp_path / "live")
    assert [(t.status, {step.way for step in t.steps}) for t in live] == [
        ("answered", {None, "terse", "slow"})
    ] * 2
    assert sweeps.outcomes(tmp_path / "again") == live


def test_a_log_without_text_holds_no_word_of_a_way_or_an_aside(tmp_path):
    rounds = [Continue(ROOT, way=TERSE)], [Continue(0, aside="Is the secret safe?")]
    solve(*rounds, log_dir=tmp_path, log_text=False)
    (line,) = [file.read_text() for file in tmp_path.iterdir()]
    assert not [word for word in ("secret", "Be terse", "Sum", "=>") if word in line]
    assert not any(step[key] for step in json.loads(line)["steps"] for key in step if key.endswith("_ids"))
    (t,) = load_trajectories(tmp_path)
    assert [(step.way, step.aside) for step in t.steps] == [("terse", False), (None, True), ("terse", False)]
