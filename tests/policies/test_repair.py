import pytest

from demur import Agent, Check, Reject, checks
from demur.testing import Scripted


def letter(greeting="Dear", day="Monday"):
    return (
        f"{greeting} Sam, here is the news.\nThe shop is shut on {day} this week.\nWith all good wishes, Jo"
    )


def solve(replies, check, **settings):
    with Agent(backend=Scripted(replies), **settings) as agent:
        return agent.solve("Write to Sam.", checks=[check])


def moves(result):
    """What was done after each failure."""
    steps = result.trajectory.steps
    named = []
    for step in steps[1:]:
        if step.origin == "backtrack":
            named.append("mend" if step.rewritten else f"fork {len(result.trajectory.path(step.id))}")
        elif step.parent is None:
            named.append("afresh" if step.retries is None else "message")
    return named


def friday(attempt):
    return "Friday" in attempt.text or Reject(
        "wrong day", at="The shop is shut on " + attempt.text.split()[11]
    )


def test_a_fix_is_written_in_place():
    result = solve(letter(), lambda a: "Friday" in a.text or Reject("wrong day", at="Monday", fix="Friday"))
    assert (result.text, moves(result)) == (letter(day="Friday"), ["mend"])


def test_the_failing_choice_is_ruled_out_and_what_came_before_is_not_generated_again():
    result = solve([letter(), letter(day="Sunday"), letter(day="Friday")], friday)
    assert (result.text, moves(result)) == (letter(day="Friday"), ["fork 2", "fork 2"])
    t = result.trajectory
    assert ["".join(step.tokens[: step.reused]) for step in t.steps if step.reused] == [
        "The shop is shut on"
    ] * 2
    assert result.usage.generated_tokens == sum(len(step.token_ids) - step.reused for step in t.steps)
    assert result.usage.kept_tokens == sum(len(step.token_ids) for step in t.path(t.tip))


def test_with_nothing_left_at_the_failing_place_it_goes_further_back():
    result = solve([letter(), letter("Hello", "Friday")], friday)
    assert (result.text, moves(result)) == (letter("Hello", "Friday"), ["fork 1"])


def test_the_whole_ladder_and_then_an_abstention():
    replies = {letter(f"Hi{i}", f"day{j}"): 1 for i in range(6) for j in range(6)}
    result = solve(replies, friday)
    assert moves(result) == ["fork 2", "fork 2", "fork 1", "afresh", "fork 2", "message"]
    assert (result.reason, result.failed_checks) == ("check", ["wrong day"])
    assert len(moves(solve(replies, friday, effort="high"))) == 23


def test_a_failure_with_no_place_is_shown_to_the_model():
    replies = {letter(f"Hi{i}", f"day{j}"): 1 for i in range(6) for j in range(6)}
    assert moves(solve(replies, lambda attempt: "too curt"))[2:] == ["message", "afresh", "message"]


def test_low_effort_never_starts_again():
    result = solve({letter(f"Hi{i}", f"day{j}"): 1 for i in range(6) for j in range(6)}, friday, effort="low")
    assert all(move.startswith("fork") for move in moves(result))
    assert result.reason == "check"


def test_each_failing_step_that_is_got_past_earns_a_new_ladder():
    def lines(bad):
        return (
            "".join(f"This is line {n}, which is {'bad' if n >= bad else 'good'}.\n" for n in range(12))
            + "End"
        )

    result = solve([lines(bad) for bad in range(13)], Check(lambda a: "bad" not in a.step.text, "step"))
    assert result.text == lines(12)
    assert len(moves(result)) == 12


def test_fixes_that_never_satisfy_their_check_come_to_an_end():
    numbers = iter(range(1000))
    result = solve(letter(), lambda a: Reject("no", at="news", fix=f"news {next(numbers)}"))
    assert (moves(result)[:3], result.reason) == (["mend"] * 3, "check")
    assert moves(result)[3] != "mend"


def test_fixes_that_each_get_further_are_all_taken():
    with Agent(backend=Scripted('["ana", "li", "bo", "AND", "jo"]')) as agent:
        result = agent.solve("Ana, Li, Bo and Jo", output=list[str], checks=checks.quotes())
    assert (result.value, moves(result)) == (["Ana", "Li", "Bo", "and", "Jo"], ["mend"] * 5)


def test_a_fix_can_delete_the_opening_of_a_step():
    result = solve(f"Sure! {letter()}", lambda a: "Sure" not in a.text or Reject("no", at="Sure! ", fix=""))
    assert (result.text, moves(result)) == (letter(), ["mend"])


def test_a_fix_is_taken_again_on_a_fresh_attempt_and_the_furthest_attempt_is_the_best():
    def check(attempt):
        if "Dear" in attempt.text:
            return Reject("too formal", at="Dear", fix="Hi")
        return "Monday" not in attempt.text

    result = solve(letter(), Check(check, on="step"))
    assert moves(result)[:3] == ["mend", "afresh", "mend"]
    assert result.best_guess == "\n".join(letter("Hi").splitlines()[:2])


def test_a_field_that_keeps_failing_is_taken_back_to_where_it_could_be_null():
    replies = {f'{{"day": "day{number}"}}': 1 for number in range(9)} | {'{"day": null}': 0.01}
    with Agent(backend=Scripted(replies)) as agent:
        result = agent.solve("Any time.", output=dict[str, str | None], checks=checks.quotes())
    assert (result.value, moves(result)) == ({"day": None}, ["fork 1"] * 3)


@pytest.mark.parametrize(("policy", "move"), [("resample", "afresh"), ("retry", "message")])
def test_the_baselines_write_whole_replies(policy, move):
    result = solve({letter(): 0.6, letter(day="Friday"): 0.4}, friday, policy=policy)
    assert (result.text, set(moves(result))) == (letter(day="Friday"), {move})
    failed = solve(letter(), friday, policy=f"{policy}:n=3")
    assert (failed.reason, moves(failed)) == ("check", [move, move])


def test_a_retry_shows_the_reply_and_the_message_as_turns():
    backend = Scripted([letter(), letter(day="Friday")])
    chats = []
    encode = backend.encode_chat
    backend.encode_chat = lambda messages, thinking: chats.append(messages) or encode(messages, thinking)
    with Agent(backend=backend, policy="retry") as agent:
        agent.solve("Write to Sam.", checks=[friday])
    asked, failed, told = chats[-1][-3:]
    assert (asked["content"], failed) == ("Write to Sam.", {"role": "assistant", "content": letter()})
    assert told["role"] == "user" and "wrong day" in told["content"]


def test_a_short_answer_that_passes_is_not_outvoted_by_those_that_failed():
    replies = {
        f"We add them, way {n}.\nThe answer is {7 if n == 2 else 10 + n}.": 1 - n / 10 for n in range(5)
    }
    with Agent(backend=Scripted(replies), task="math") as agent:
        assert agent.solve("Add 3 and 4.", checks=lambda attempt: attempt.answer == "7").answer == "7"
