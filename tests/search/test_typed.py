from dataclasses import replace

import pytest
from pydantic import BaseModel, field_validator, model_validator

from demur import Agent, Check, DemurError, Reject, Task, checks
from demur.testing import Scripted


class Invoice(BaseModel):
    vendor: str
    prices: list[float]
    total: float
    note: str | None = None


def invoice(total=5, vendor="Acme", note="null"):
    return f'{{"vendor": "{vendor}", "prices": [2, 3], "total": {total}, "note": {note}}}'


def backend(replies, kind="fields"):
    made = Scripted(replies)
    made.info = replace(made.info, constrains=kind == "fields")
    if kind == "no log-probs":
        made.info = replace(made.info, provides=frozenset({"text"}))
    return made


def solve(replies, output=Invoice, kind="fields", settings=None, **options):
    with Agent(backend=backend(replies, kind), **settings or {}) as agent:
        return agent.solve("An invoice.", output=output, **options)


KINDS = pytest.mark.parametrize("kind", ["fields", "free", "no log-probs"])


@KINDS
def test_a_sure_value(kind):
    result = solve(invoice(), kind=kind)
    assert result.value == Invoice(vendor="Acme", prices=[2, 3], total=5)
    assert result.answer == '{"vendor":"Acme","prices":[2.0,3.0],"total":5.0,"note":null}'
    assert (result.doubtful, result.risk) == ([], 0)
    assert any("validated and retried" in note for note in result.notes) == (kind != "fields")
    assert len(result.trajectory.finished) == (3 if kind == "no log-probs" else 1)


@KINDS
def test_a_validator_is_a_check_and_runs_once_on_the_value_given(kind):
    class InCents(Invoice):
        @field_validator("total")
        @classmethod
        def cents(cls, total):
            return total * 100

        @model_validator(mode="after")
        def adds_up(self):
            assert self.total == 100 * sum(self.prices), "the total is wrong"
            return self

    assert solve([invoice(6), invoice(5)], InCents, kind).value.total == 500
    failed = solve(invoice(6), InCents, kind)
    assert (failed.reason, failed.value) == ("check", None)
    assert failed.failed_checks[0].startswith("the total is wrong")


def test_a_bug_in_a_validator_is_raised():
    class Broken(Invoice):
        @model_validator(mode="after")
        def oops(self):
            return self.totl

    with pytest.raises(DemurError, match="A validator of the output raised AttributeError"):
        solve(invoice(), Broken)


@pytest.mark.parametrize("kind", ["free", "no log-probs"])
def test_with_no_grammar_a_reply_that_is_not_json_is_tried_again(kind):
    result = solve(["I am sorry, there is no JSON here.", f"Here:\n```json\n{invoice()}\n```"], kind=kind)
    assert result.value.total == 5


@pytest.mark.parametrize("kind", ["fields", "free"])
@pytest.mark.parametrize("fix", [12.5, "12.5"])
def test_a_fix_for_a_field(kind, fix):
    result = solve(
        invoice(6), kind=kind, checks=lambda a: a.value.total == 12.5 or Reject("no", "total", fix)
    )
    assert (result.value.total, result.doubtful) == (12.5, [])


def test_a_field_check_sees_each_field_and_the_data_so_far():
    seen = []
    solve(invoice(), checks=Check(lambda attempt: seen.append((attempt.field, attempt.value)), on="field"))
    assert [path for path, _ in seen] == ["vendor", "prices.0", "prices.1", "total", "note"]
    assert seen[1][1] == {"vendor": "Acme", "prices": [2]}


def test_a_likely_but_unsure_field_is_named_and_costs_nothing():
    result = solve({invoice(5): 0.6, invoice(6): 0.4})
    assert (result.value.total, result.doubtful, result.usage.discarded_tokens) == (5, ["total"], 0)
    assert result.risk == pytest.approx(0.4)


@KINDS
def test_a_required_field_that_the_attempts_scatter_on_is_an_abstention(kind):
    result = solve({invoice(total): 1 for total in range(100, 140)}, kind=kind)
    assert (result.reason, result.value, result.doubtful) == ("disagreement", None, ["total"])


def test_second_opinions_grow_from_the_doubtful_field_in_one_batch():
    t = solve({invoice(total): 1 for total in range(100, 140)}).trajectory
    totals = [step for step in t.steps if "total" in step.text]
    assert len(totals) == 5
    assert len({step.parent for step in totals}) == len({step.round for step in totals[1:]}) == 1


def test_an_optional_field_that_they_scatter_on_is_only_doubtful():
    result = solve({invoice(note=f'"n{number}"'): 1 for number in range(40)})
    assert (result.status, result.doubtful) == ("answered", ["note"])


def test_prose_is_not_compared():
    result = solve({invoice(vendor=f"The one of number {n} in the high street"): 1 for n in range(40)})
    assert (result.status, result.doubtful, len(result.trajectory.finished)) == ("answered", [], 1)


def test_low_effort_draws_no_second_opinion():
    result = solve({invoice(total): 1 for total in range(100, 140)}, effort="low")
    assert (result.status, result.doubtful, len(result.trajectory.finished)) == ("answered", ["total"], 1)


def test_a_required_value_that_the_model_would_leave_null_is_not_invented(monkeypatch):
    from demur.backends.remote.steps import PendingStep

    outcome = PendingStep.outcome

    def wanting_null(self):
        decoded = outcome(self)
        decoded.signals["grammar-null"] = [0.9 * (token == " 5") for token in decoded.tokens]
        return decoded

    monkeypatch.setattr(PendingStep, "outcome", wanting_null)
    result = solve(invoice(5))
    assert (result.reason, result.value, result.doubtful) == ("unanswerable", None, ["total"])
    assert result.text == "I don't know: I found no value for total."


def test_reasoning_comes_first_and_its_false_sum_is_mended():
    reply = f"The prices are two and three.\nSo the total is 2 + 3 = 6 in all.\n{invoice()}"
    result = solve(reply, task=Task("Read it.", reasoning=True))
    assert result.text == reply.replace("= 6", "= 5")
    assert result.value.total == 5


def test_data_may_repeat_itself_quote_a_false_sum_or_speak_of_thoughts():
    words = ["2 + 3 = 6 he said"] * 4 + ["<think> and </think>", "<think>"]
    reply = "[" + ", ".join(f'"{word}"' for word in words) + "]"
    result = solve(reply, list[str])
    assert (result.value, result.text) == (words, reply)


def test_a_number_that_the_budget_cut_is_no_value():
    result = solve('{"answer": 12.5}', float, max_tokens=6)
    assert (result.reason, result.value, result.best_guess) == ("budget", None, None)


def test_null_can_be_the_answer():
    result = solve('{"answer": null}', int | None)
    assert (result.status, result.answer, result.value) == ("answered", "null", None)


@KINDS
def test_a_bare_value_is_unwrapped_and_can_be_mended(kind):
    assert solve('{"answer": 51}', int, kind).answer == "51"
    if kind != "no log-probs":
        mended = solve('{"answer": 51}', int, kind, checks=lambda a: a.value == 7 or Reject("no", "", 7))
        assert mended.value == 7


@pytest.mark.parametrize("kind", ["free", "no log-probs"])
def test_with_no_grammar_a_null_for_a_required_value_is_not_tried_again(kind):
    result = solve([invoice("null"), invoice(5)], kind=kind)
    assert (result.reason, result.text) == ("unanswerable", "I don't know: I found no value for total.")


def test_a_validator_that_rejects_with_no_words_has_rejected():
    class Silent(Invoice):
        @model_validator(mode="after")
        def never(self):
            raise ValueError

    result = solve(invoice(), Silent)
    assert (result.reason, result.failed_checks) == ("check", ["A validator of the output failed."])


def test_a_validator_may_be_unable_to_check():
    class Remote(Invoice):
        @model_validator(mode="after")
        def known(self):
            raise checks.CannotCheck("the register is down")

    assert solve(invoice(), Remote).failed_checks == ["Could not check: the register is down"]


def test_what_a_check_changes_reaches_neither_the_answer_nor_another_check():
    def meddles(attempt):
        attempt.value.prices.append("x")
        attempt.step.text = ""

    result = solve(invoice(), checks=[meddles, lambda attempt: attempt.value.prices == [2, 3]])
    assert (result.value.prices, result.text) == ([2, 3], invoice())


@KINDS
def test_space_around_a_wrapped_value_does_not_count(kind):
    assert solve('\n {"answer": 51}\n', int, kind).value == 51


@KINDS
def test_half_a_surrogate_pair_is_no_value(kind):
    result = solve([r'["\ud83d"]', r'["\ud83d\ude42"]'], {"type": "array"}, kind)
    assert result.value == ["🙂"]


@pytest.mark.parametrize("other", [{}, {"const": None}, {"enum": [1, None]}])
def test_a_null_that_the_schema_allows_is_a_value(other):
    field = {"anyOf": [{"type": "string"}, other]}
    schema = {"type": "object", "properties": {"a": field}, "required": ["a"]}
    assert solve('{"a": null}', schema).value == {"a": None}
