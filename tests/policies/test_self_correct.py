"""Version 2: its verdicts on trees built by hand, and whole searches on scripts."""

import pytest
from scripted import Say, Scripted, solve

from demur import Agent, Task
from demur.core.trajectory import Decision, Step, Trajectory, Usage
from demur.policies import Abstain, Answer, Continue, Reflect
from demur.policies.consensus import consensus
from demur.policies.opinions import REASONS
from demur.policies.self_correct import Phase, SelfCorrect, phase_of
from demur.policies.whole_replies import WholeReplies

SURE, UNSURE = 0.05, 0.45


def attempts(*answers, risks=(), spent=True):
    """Independent two-step attempts, every kind of opinion asked. With `spent`, the effort allows no more."""
    t = Trajectory(messages=[{"role": "user", "content": "What is the total?"}], expects_answer=True, round=9)
    for number, answer in enumerate(answers):
        risk = dict(enumerate(risks)).get(number, UNSURE)
        first = add(t, None, f"Way {number}.\n", risk=risk)
        add(t, first.id, f"It is {answer}.", risk=risk, answer=answer, end="stop")
    t.decisions = [Decision("continue", reason=reason) for reason in REASONS.values()]
    t.usage = Usage(discarded_tokens=999 if spent else 0)
    return t


def add(t, parent, text, **fields):
    t.steps.append(Step(len(t.steps), parent, text, token_ids=[1], **{"temperature": 0.7} | fields))
    return t.steps[-1]


@pytest.mark.parametrize("policy", [SelfCorrect(), WholeReplies()])
@pytest.mark.parametrize(
    "answers",
    [tuple("12345678"), (None,) * 7 + ("43",), ("12", "yes", "2", *"34567"), ("7", "7", *[None] * 6)],
)
def test_one_voice_or_a_few_among_many_is_no_answer(policy, answers):
    t = attempts(*answers, risks=[SURE if answer in ("1", "43", "2") else UNSURE for answer in answers])
    assert isinstance(policy.decide(t), Abstain)


def test_a_sure_attempt_does_not_end_the_search_against_others():
    moves = SelfCorrect().decide(attempts("12", "yes", "2", risks=[UNSURE, UNSURE, SURE], spent=False))
    assert isinstance(moves, list)


def test_two_independent_attempts_agree():
    verdict = SelfCorrect().decide(attempts("7", "7", risks=[0.3, 0.25], spent=False))
    assert verdict == Answer(3, reason="agreement")


def test_risk_orders_answers_with_as_many_voices():
    t = attempts("7", "7", "8", "8", risks=[UNSURE, UNSURE, SURE, UNSURE])
    t.max_tokens = t.usage.generated_tokens
    assert SelfCorrect().decide(t) == Abstain("8", reason="disagreement")


def test_most_of_the_voices_outweigh_one_sure_voice():
    verdict = SelfCorrect().decide(attempts("9", "7", "7", "7", risks=[SURE]))
    assert (verdict.tip, verdict.reason) == (3, "agreement")


def test_a_fork_is_no_second_voice():
    t = attempts("7", risks=[0.3], spent=False)
    add(t, 0, "So it is 7.", answer="7", end="stop", risk=SURE)
    assert consensus(t).voices == {"7": 1}
    assert [move.tip for move in SelfCorrect().decide(t)] == [None]


@pytest.mark.parametrize(("temperature", "voices"), [(0, 1), (0.7, 2)])
def test_greedy_traces_that_say_the_same_are_one_voice(temperature, voices):
    t = Trajectory()
    add(t, None, "It was 1980.", answer="1980", end="stop", temperature=0)
    hint = {"preface": 'The question is: "When?"\n', "preface_kind": "hint"}
    add(t, None, "It was  1980.", answer="1980", end="stop", temperature=temperature, **hint)
    assert consensus(t).voices == {"1980": voices}


def test_a_branch_with_a_fault_counts_against():
    t = attempts("7", "7", "7")
    t.steps[2].fault = t.steps[4].fault = "no"
    votes = consensus(t)
    assert (votes.voices, votes.silent, votes.agreed) == ({"7": 1}, 2, False)


def test_an_even_split_is_reflected_on_once():
    t = attempts("7", "7", "8", "8")
    assert phase_of(t, 0) is Phase.FIRST_ATTEMPT
    assert phase_of(t, t.round) is Phase.SECOND_OPINIONS
    (move,) = SelfCorrect().decide(t)
    assert isinstance(move, Reflect)
    add(t, move.tip, "I cannot tell.", origin="reflect", end="stop")
    assert phase_of(t, t.round) is Phase.REFLECTION
    assert SelfCorrect().decide(t) == Abstain("7", reason="disagreement")


def test_a_search_starts_with_one_greedy_trace():
    assert SelfCorrect().decide(Trajectory()) == [Continue(None, temperature=0)]


def test_an_easy_problem_costs_one_trace():
    result = solve(lambda question, lines, job: "The answer is 7." if lines else "3 + 4 = 7\n")
    assert (result.answer, result.reason, result.usage.discarded_tokens) == ("7", "low-risk", 0)
    assert not any("version 1" in note for note in result.notes)


def doubtful(question, lines, job):
    if any("question is" in line for line in lines):
        return "The answer is 7." if len(lines) > 1 else "Together they make 7.\n"
    return Say("The answer is 7.", 0.6) if lines else Say(f"Way {job.seed % 97}.\n", 0.9, 0.004)


def test_the_restated_question_stays_out_of_the_reply():
    result = solve(doubtful, "Take 3 and 4. How many?", policy="self-correct:opinions=restate")
    assert (result.reason, result.text) == ("agreement", "Together they make 7.\nThe answer is 7.")
    assert result.trajectory.path(result.trajectory.tip)[0].preface == 'The question is: "How many?"\n'


@pytest.mark.parametrize("effort", ["low", "medium"])
def test_a_follow_up_is_never_quoted_alone(effort):
    turns = ["3 notebooks cost 6. How much is one?", "The answer is 2.", "And if I had bought 5 instead?"]
    roles = ["user", "assistant", "user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=True)]
    result = solve(doubtful, messages, effort=effort, policy="self-correct:opinions=restate")
    assert not any(step.preface for step in result.trajectory.steps)


def mended(*after):
    """A model that writes a false product, and after the mend says each of `after` in turn."""
    replies = iter(after)

    def script(question, lines, job):
        if not lines:
            return "6 * 7 = 43\n"
        return next(replies) if chr(job.prefix[-1]) != "\n" else "The answer is 42."

    return script


@pytest.mark.parametrize(
    ("after", "line"),
    [
        (["0\n", " pens.\n"], "6 * 7 = 42 pens."),
        ([",000\n", ".5\n"], "6 * 7 = 42."),
        ([".00\n"], "6 * 7 = 42.00"),
    ],
)
def test_a_mended_number_stands(after, line):
    assert solve(mended(*after), "Take 6 and 7.", effort="low").text == f"{line}\nThe answer is 42."


def test_the_users_own_equation_is_not_rewritten():
    line = "3 x 10.00 = 35.00"
    assert solve(lambda *_: line, f"Copy the invoice line exactly: {line}").text == line


def test_the_arithmetic_check_has_a_switch():
    script = lambda *_: "So 6 * 7 = 43"  # noqa: E731
    assert solve(script, scorers=["arithmetic:check=false"]).text == "So 6 * 7 = 43"
    assert solve(script).trajectory.steps[0].fault


@pytest.fixture
def rejecting(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from demur.scorers import PathScorer, Reading\n"
        "SCORER = PathScorer('polite', lambda path: Reading({}, 'it is rude' if path[-1].end else None))\n"
    )
    return [f"{tmp_path / 'mine.py'}:SCORER"]


@pytest.mark.parametrize("policy", ["self-correct", "self-correct:version=1", "greedy", "best-of-n:n=2"])
@pytest.mark.parametrize(
    ("reply", "task"), [("The answer is 7.", "math"), ("Hello.", "general"), ("a", Task(choices=["a", "b"]))]
)
def test_what_a_users_scorer_rejects_is_never_answered(rejecting, policy, reply, task):
    result = solve(lambda *_: reply, task=task, policy=policy, scorers=rejecting)
    assert (result.status, result.reason) == ("abstained", "fault")
    assert "polite rejected my work (it is rude)" in result.text
    assert result.trajectory.steps[0].risk == 1


@pytest.mark.parametrize("task", ["general", "math"])
def test_small_talk_just_gets_a_reply(task):
    result = solve(lambda *_: Say("Hello there!", 2.5, 0.05), "Hi", task=task)
    assert (result.status, result.text, result.usage.discarded_tokens) == ("answered", "Hello there!", 0)


def test_the_task_says_what_is_working():
    class Logic(Task):
        def is_working(self, text):
            return "implies" in text

    def script(question, lines, job):
        return "Done." if lines else "A implies C.\n" if job.temperature else Say("A implies B.\n", 2.5, 0.05)

    asked = "What is it that A implies?"
    wary = "self-correct:high_risk=0.65"
    assert solve(script, asked, task=Logic(), policy=wary).text == "A implies C.\nDone."
    assert solve(script, asked, task=Task(), policy=wary).text == "A implies B.\nDone."


@pytest.mark.parametrize("policy", ["self-correct", "greedy", "majority:n=2"])
def test_a_story_that_is_cut_off_is_kept_and_marked(policy):
    script = lambda question, lines, job: f"Line {'abcdefgh'[len(lines)]} of it.\n"  # noqa: E731
    result = solve(script, "Tell a story.", policy=policy, max_branch_tokens=20)
    assert (result.status, result.reason) == ("abstained", "budget")
    assert result.text == "Line a of it.\nLine b\n\n[Cut off: the limit on tokens was reached.]"


def test_a_bare_number_does_not_join_two_units_in_one_vote():
    replies = iter(["3", "3 hours", "3 days"])
    with Agent(
        backend=Scripted(lambda *_: f"The answer is {next(replies)}."), policy="majority:n=3"
    ) as agent:
        finished = agent.solve("How long?").trajectory.finished
    assert [tip.answer for tip in finished] == ["3", "3", "3 days"]
