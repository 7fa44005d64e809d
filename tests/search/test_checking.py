import asyncio
import json
import threading

import numpy as np
import pytest

from demur import (
    Agent,
    Check,
    DeadlineError,
    DemurError,
    InputError,
    Reject,
    Task,
    checks,
    load_trajectories,
)
from demur.planning.spec import make_spec
from demur.policies.registry import BUILT_IN
from demur.testing import Scripted

WRONG = "Dear Sam, here is the news.\nThe shop is shut on Monday.\nWith all good wishes, Jo"
RIGHT = WRONG.replace("Monday", "Friday")


def solve(replies, check, policy=None, **options):
    with Agent(backend=Scripted(replies), policy=policy) as agent:
        return agent.solve("Write to Sam.", checks=[check], **options)


def raising(error):
    def check(attempt):
        raise error

    return check


@pytest.mark.parametrize("outcome", [None, True, np.True_])
def test_a_pass_costs_nothing_more(outcome):
    result = solve([WRONG, RIGHT], lambda attempt: outcome)
    assert (result.text, result.reason, result.usage.discarded_tokens) == (WRONG, "checked", 0)
    assert [(c.name, c.outcome) for c in result.trajectory.steps[-1].checks] == [("<lambda>", "passed")]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda attempt: False, "The check <lambda> failed."),
        (lambda attempt: "", "The check <lambda> failed."),
        (lambda attempt: Reject(""), "The check <lambda> failed."),
        (lambda attempt: "too cold", "too cold"),
        (lambda attempt: Reject("too cold", at="not in the reply", fix="x"), "too cold"),
        (raising(ValueError("too cold")), "too cold"),
        (raising(AssertionError()), "The check check failed."),
    ],
)
def test_each_way_to_reject(check, message):
    result = solve(WRONG, check)
    assert (result.status, result.reason, result.answer) == ("abstained", "check", None)
    assert (result.best_guess, result.failed_checks) == (WRONG, [message])
    assert message in result.text and WRONG in result.text


@pytest.mark.parametrize(
    ("check", "cause"), [(raising(KeyError("total")), "raised KeyError"), (lambda attempt: 3, "returned 3")]
)
def test_a_bug_in_a_check_is_raised_with_its_name(check, cause):
    with pytest.raises(DemurError, match=f"The check tone {cause}") as caught:
        solve(WRONG, Check(check, name="tone"))
    assert caught.value.trajectory.status == "failed"


@pytest.mark.parametrize(
    "policy", [name for name in BUILT_IN if name not in ("best-of-n", "random-backtrack", "record")]
)
def test_no_policy_answers_with_a_reply_that_failed(policy):
    replies = {
        "Three and four make eight.\nThe answer is 8.": 0.7,
        "Three and four make seven.\nThe answer is 7.": 0.3,
    }
    with Agent(backend=Scripted(replies), policy=policy, task="math") as agent:
        result = agent.solve("Add 3 and 4.", checks=[lambda attempt: attempt.answer == "7"])
        assert (result.answer, result.reason == "check") in [("7", False), (None, True)]
        assert agent.solve("Add 3 and 4.", checks=[lambda attempt: False]).reason == "check"


def test_a_check_that_cannot_run_neither_passes_nor_rejects():
    def check(attempt):
        if "Monday" in attempt.text:
            raise checks.CannotCheck("the calendar is down")

    assert solve([WRONG, RIGHT], check).text == RIGHT
    result = solve(WRONG, check)
    assert (result.reason, result.failed_checks) == ("check", ["Could not check: the calendar is down"])
    assert "I could not check" in result.text


def test_a_step_check_stops_a_reply_before_its_end():
    seen = []

    def check(attempt):
        seen.append((attempt.step.text.strip(), attempt.finished))
        return "Monday" not in attempt.step.text

    result = solve([WRONG, RIGHT], Check(check, on="step"))
    first, wrong, last = WRONG.splitlines()
    assert seen == [(first, False), (wrong, False), (RIGHT.splitlines()[1], False), (last, True)]
    assert result.text == RIGHT


def test_no_check_sees_a_thought():
    seen = []
    solve(
        f"<think>\nI might just say Monday.\n\nOr I might not do so.\n</think>\n\n{RIGHT}",
        Check(seen.append, "step"),
    )
    assert seen[-1].text == RIGHT
    assert not any("Monday" in attempt.text for attempt in seen)


def test_no_step_that_a_check_sees_begins_with_the_end_of_a_thought():
    seen = []
    solve(f"<think>I might say Monday</think>{RIGHT}", Check(seen.append, "step"))
    assert "".join(attempt.step.text for attempt in seen) == RIGHT


def test_an_async_check_that_exits_is_a_bug_and_leaves_the_loop_running():
    async def leaves(attempt):
        raise SystemExit(1)

    async def passes(attempt):
        return True

    with pytest.raises(DemurError, match="The check leaves raised SystemExit"):
        solve(RIGHT, leaves, timeout=60)
    assert solve(RIGHT, passes, timeout=60).text == RIGHT


def test_a_calls_checks_add_to_its_tasks():
    task = Task("Write.", checks=[lambda attempt: "own"])
    with Agent(backend=Scripted(RIGHT), task=task, policy="greedy") as agent:
        assert agent.solve("Hi", checks=lambda attempt: "added").failed_checks == ["own", "added"]
        assert agent.solve("Hi").failed_checks == ["own"]
        assert agent.solve("Hi", task="general").text == RIGHT


def test_an_async_check_runs_on_the_callers_loop_or_on_one_that_lasts():
    loops = []

    async def check(attempt):
        loops.append(asyncio.get_running_loop())
        return "Friday" in attempt.text

    async def ask(agent):
        result = await agent.asolve("Hi", checks=[check])
        return result, asyncio.get_running_loop()

    with Agent(backend=Scripted([WRONG, RIGHT])) as agent:
        result, loop = asyncio.run(ask(agent))
        assert (result.text, set(loops)) == (RIGHT, {loop})
        loops.clear()
        assert [agent.solve("Hi", checks=[check]).text for _ in range(2)] == [RIGHT, RIGHT]
        assert len(set(loops)) == 1


def test_a_deadline_cancels_an_async_check():
    cancelled = threading.Event()

    async def endless(attempt):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(DeadlineError):
        solve(RIGHT, endless, timeout=1.5)
    assert cancelled.wait(30)


def test_a_check_that_blocks_holds_up_no_other_problem():
    other_done = threading.Event()

    def check(attempt):
        return other_done.wait(30) if attempt.question == "slow" else other_done.set()

    with Agent(backend=Scripted(RIGHT), policy="greedy") as agent:
        assert [result.text for result in agent.solve_many(["slow", "quick"], checks=[check])] == [RIGHT] * 2


def test_return_exceptions_keeps_the_other_results():
    def check(attempt):
        return {"good": True}[attempt.question]

    with Agent(backend=Scripted(RIGHT)) as agent:
        empty, bad, good = agent.solve_many(["", "bad", "good"], checks=[check], return_exceptions=True)
        assert (type(empty), type(bad), good.text) == (InputError, DemurError, RIGHT)
        with pytest.raises(DemurError, match="KeyError"):
            agent.solve_many(["bad", "good"], checks=[check])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"checks": ["tests.py"]}, "A check is a function"),
        ({"checks": [checks.quotes()]}, "quotes reads fields"),
        ({"checks": [checks.python]}, r"Call it: checks\.python\("),
        ({"max_tokens": 0}, "max_tokens"),
        ({"task": "poetry"}, "Unknown task"),
    ],
)
def test_a_bad_call_is_refused(options, cause):
    with Agent(backend=Scripted(RIGHT)) as agent, pytest.raises(InputError, match=cause):
        agent.solve("Hi", **options)


@pytest.mark.parametrize("text", [True, False])
def test_the_log_has_the_checks_and_without_text_none_of_their_words(tmp_path, text):
    def check(attempt):
        return Reject("SECRET message", at="SECRETKEY", fix="SECRET fix")

    with Agent(backend=Scripted('{"SECRETKEY": "SECRET value"}'), log_dir=tmp_path, log_text=text) as agent:
        result = agent.solve("Hi", output=dict[str, str], checks=[check])
    (logged,) = load_trajectories(tmp_path)
    assert [c.outcome for c in logged.steps[0].checks] == ["rejected", "passed"]
    assert logged.steps == result.trajectory.steps if text else "SECRET" not in json.dumps(repr(logged))


def test_the_output_and_the_checks_names_are_in_the_fingerprint():
    def setup(**fields):
        return make_spec(Task("Read.", **fields)).setup()

    plain = setup()
    assert "output" not in plain.task.model_dump()
    assert "output" in plain.differences(setup(output={"type": "integer"}), search=True)[0]
    assert "functions" in plain.differences(setup(checks=[checks.arithmetic()]), search=True)[0]
    assert setup(output={"type": "integer"}).task.task().output == {"type": "integer"}
