import datetime
from decimal import Decimal

import numpy as np
import pytest

from demur import Agent, DemurError, Reject
from demur.core.trajectory import Step
from demur.search.rejections import locate
from demur.search.replies import Reply
from demur.tasks.output import load_output
from demur.testing import Scripted


def reply(*texts):
    path = [Step(number, text=text, tokens=list(text), in_value=True) for number, text in enumerate(texts)]
    path[-1].end = "stop"
    return Reply(path, load_output(dict))


def found(rejection, *texts):
    place, rewrite = locate(rejection, reply(*texts))
    return place.step.id, rewrite


@pytest.mark.parametrize(
    ("fix", "written"),
    [
        (Decimal("12.50"), "12.50"),
        ("12.5", "12.5"),
        (12.0, "12"),
        (np.int64(12), "12"),
        ("true", '"true"'),
        (False, "false"),
        (datetime.date(2031, 1, 2), '"2031-01-02"'),
        ('é"\x7f', r'"é\"\u007f"'),
    ],
)
def test_a_fix_for_a_number_is_written_as_the_grammar_takes_it(fix, written):
    assert found(Reject("no", "b", fix), '{"a": 1,', ' "b": 2}') == (1, f' "b": {written}}}')


def test_a_fix_for_a_list_or_for_the_whole_value_replaces_it():
    texts = '{"a": 1,', ' "b": [1,', " 2],", ' "c": 3}'
    assert found(Reject("no", "b"), *texts) == (1, None)
    assert found(Reject("no", "b", [7]), *texts) == (1, ' "b": [7],')
    assert found(Reject("no", "", {"z": 0}), *texts) == (0, '{"z": 0}')


def test_a_fix_for_a_string_that_spans_steps_is_written_in_the_first():
    assert found(Reject("no", "a", "x"), '{"a": "one', ' two", "b": 1}') == (0, '{"a": "x",')


def test_a_key_with_a_dot_is_not_taken_for_a_field_inside_another():
    assert found(Reject("no", "a", 7), '{"a.b": 1,', ' "a": 2}') == (1, ' "a": 7}')


def test_of_a_repeated_key_the_last_is_meant_unless_the_check_was_shown_another():
    twice = reply('{"a": 1,', ' "a": 2}')
    assert locate(Reject("no", "a"), twice)[0].step.id == 1
    assert locate(Reject("no", "a"), twice, twice.leaves[0])[0].step.id == 0


def test_a_piece_of_a_string_and_its_fix_are_given_as_they_read():
    rejection = Reject("no", 'say "hi"\n', 'say "bye"\n')
    assert found(rejection, r'{"a": "I say \"hi\"\n."}') == (0, r'{"a": "I say \"bye\"\n')


def test_a_fix_that_is_not_data_is_the_checks_bug():
    with Agent(backend=Scripted('{"a": 1}')) as agent, pytest.raises(DemurError, match="<lambda> gave a fix"):
        agent.solve("Hi", output=dict, checks=lambda attempt: Reject("no", "a", object()))
