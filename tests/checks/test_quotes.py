import datetime
from typing import Literal

import pytest
from pydantic import BaseModel

from demur import Agent, Attempt, checks
from demur.testing import Scripted

SOURCE = "A table for 12 at 7pm,\nunder  Ana O’Neil (窓側の席), for René."


@pytest.mark.parametrize("value", ["12", "7", "7pm", "Ana O’Neil (", "窓側", "", None, 99])
def test_a_quotation_or_a_value_that_is_no_text_passes(value):
    assert checks.quotes()(Attempt(SOURCE, field="a", field_value=value)) is None


@pytest.mark.parametrize(
    ("value", "fix"),
    [
        ("1", None),
        ("An", None),
        ("Ren", None),
        ("19:00", None),
        (".*", None),
        ("ana o'neil", "Ana O’Neil"),
        ("under Ana", "under  Ana"),
    ],
)
def test_other_text_is_rejected_and_mended_if_it_is_near(value, fix):
    rejection = checks.quotes(SOURCE)(Attempt("Another question", field="a", field_value=value))
    assert (rejection.at, rejection.fix) == ("a", fix)


def test_labels_and_dates_are_not_quotations():
    class Booking(BaseModel):
        name: str
        size: Literal["small", "large"]
        day: datetime.date | None

    with Agent(backend=Scripted('{"name": "ana", "size": "large", "day": "2031-01-02"}')) as agent:
        result = agent.solve(SOURCE, output=Booking, checks=[checks.quotes()])
    assert result.value == Booking(name="Ana", size="large", day=datetime.date(2031, 1, 2))


def test_the_arithmetic_check_holds_any_policy_to_true_sums():
    reply = "There are 17 * 3 = 41 chairs.\nThat is all of them."
    with Agent(backend=Scripted(reply), policy="greedy") as agent:
        assert agent.solve("How many?").status == "answered"
        failed = agent.solve("How many?", checks=[checks.arithmetic()])
    assert failed.failed_checks == ["17 * 3 = 41 is false: it makes 51"]
