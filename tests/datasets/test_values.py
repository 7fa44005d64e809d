import json

import pytest
from user_files import write, write_rows

from demur import InputError, load_problems


def test_a_row_is_plain_data_as_the_file_has_it(tmp_path):
    row = {
        "question": {"stem": "Pick.", "choices": ["a", "b"]},
        "answer": "['a']",
        "tests": ["x == 1", {"deep": [1, 2.5, 3.0, None, True]}],
    }
    (problem,) = load_problems(write_rows(tmp_path, [row]))
    assert json.dumps(problem.row) == json.dumps(row)


@pytest.mark.parametrize("value", [{"text": "a #### b", "n": [1.5, None]}, ["Oslo", "Bergen"], []])
def test_a_typed_answer_is_one_value_in_json_and_in_a_table(tmp_path, value):
    files = [write_rows(tmp_path, [{"question": "Q", "answer": value}] * 2)]
    for name, text in (("json.csv", json.dumps(value)), ("pandas.csv", repr(value))):
        files.append(write(tmp_path, name, 'question,answer\nQ,"{}"\n'.format(text.replace('"', '""'))))
    assert [load_problems(file, typed=True)[0].references for file in files] == [(json.dumps(value),)] * 3


def test_other_answers_are_read_as_usual_and_a_program_is_kept_whole(tmp_path):
    program = "x = 1\n" * 30 + "x"
    rows = [{"question": "Q", "solution": text} for text in ("So.\n#### 7", program, None)]
    assert [p.answer for p in load_problems(write_rows(tmp_path, rows), typed=True)] == ["7", program, None]


def test_an_object_without_a_type_names_the_flag(tmp_path):
    with pytest.raises(InputError, match=r"line 1: 'answer' holds an object.*--schema"):
        load_problems(write_rows(tmp_path, [{"question": "Q", "answer": {"a": 1}}]))
