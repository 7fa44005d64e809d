import json
import pickle

import pytest
from user_files import ORDERS, write

from demur import InputError, Task
from demur.tasks.loading import load_recipes, load_task
from demur.tasks.recipe import Additions
from demur.tasks.user_code import UserCode

SCHEMA = {"type": "object", "properties": {"café": {"type": "integer"}}, "required": ["café"]}
READING = "def last(reply): return reply.split()[-1]\nalike = lambda a, b: a[0] == b[0]\nLIMIT = 3\n"


@pytest.fixture
def task_file(tmp_path):
    """In a folder of its own, so that its paths cannot be read from the working folder."""
    write(tmp_path, "tasks/orders.py", ORDERS)
    write(tmp_path, "tasks/reading.py", READING)
    write(tmp_path, "tasks/schema.json", json.dumps(SCHEMA))
    return lambda text: write(tmp_path, "tasks/task.toml", text)


@pytest.mark.parametrize(
    "output", ['"schema.json"', '{type = "object", properties."café".type = "integer", required = ["café"]}']
)
def test_an_output_is_a_file_or_a_table(task_file, output):
    assert load_task(task_file(f"output = {output}")).output == SCHEMA


def test_checks_are_functions_lists_and_built_in_names(task_file):
    task = load_task(task_file('output = "orders.py:Order"\nchecks = ["orders.py:both", "quotes", "quotes"]'))
    assert [(c.name, c.on) for c in task.checks] == [
        ("in_stock", "reply"),
        ("both", "reply"),
        ("quotes", "field"),
    ]
    assert task.checks[0].fn.__globals__["Order"] is task.output


def test_an_answer_that_is_a_table_is_shown_as_the_model_must_write_it(task_file):
    text = 'output = "orders.py:Order"\n[[examples]]\nquestion = "2 é"\nanswer = {count = 2, item = "é"}'
    assert load_task(task_file(text)).examples == (("2 é", '{"item": "é", "count": 2, "note": null}'),)


def test_extract_and_equivalent_come_from_a_file(task_file):
    task = load_task(
        task_file('instructions = "x"\nextract = "reading.py:last"\nequivalent = "reading.py:alike"')
    )
    assert task.answer_in("It is teal", "") == "teal"
    assert (task.same("teal", "tan"), task.same("teal", "red")) == (True, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('output = "gone.json"', "Cannot read the schema .*gone.json"),
        ('output = "orders.py"', "Write it as orders.py:name"),
        ('output = "orders.py:Ordre"', "defines no 'Ordre'. It defines: Order"),
        ('output = "reading.py:LIMIT"', "reading.py:LIMIT: The output cannot be 3"),
        ('output = {type = "integr"}', "not a valid JSON Schema"),
        ('checks = ["python"]', "Unknown check 'python'"),
        ('checks = "reading.py:LIMIT"', "is no check"),
        ('checks = ["gone.py:f"]', "Cannot read the check .*gone.py"),
        ('equivalent = "reading.py:LIMIT"', "is no function"),
        ('equivalent = "casefold"', "equivalent"),
        ('output = "schema.json"\nchoices = ["a", "b"]', "choices or an output"),
        (
            'output = "orders.py:Order"\nexamples = [{question = "q", answer = {item = "a"}}]',
            "example 1 .*count",
        ),
    ],
)
def test_a_broken_part_is_named_with_its_task_file(task_file, content, message):
    with pytest.raises(InputError, match=f"task.toml.*{message}"):
        load_task(task_file(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "s.json").write_text(
        json.dumps(SCHEMA, indent=2, ensure_ascii=False), encoding, newline="\r\n"
    )
    assert Additions.find(path, None, None).output == SCHEMA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'type': 1}", "is not JSON"),
        ('{"name": "Ada"}', "not a JSON Schema"),
        (" " * 2_000_001, "limit of 2 MB"),
    ],
    ids=["quotes", "example", "size"],
)
def test_a_file_that_is_no_schema_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Additions.find(write(tmp_path, "s.json", text), None, None)


def test_system_text_follows_the_instructions_and_a_schema_drops_the_built_in_wording():
    math = load_task("math")
    assert (
        load_task("math", Additions(system="Be brief.")).instructions == f"{math.instructions}\n\nBe brief."
    )
    typed = load_task("math@spacing", Additions(SCHEMA, system="Be brief."))
    assert (typed.instructions, typed.examples, typed.reasoning) == ("Be brief.", (), True)


def test_a_recipe_makes_its_task_where_the_files_are_not(task_file, tmp_path):
    path = str(task_file('output = "orders.py:Order"\nchecks = "orders.py:positive"'))
    sent = pickle.dumps(load_recipes([path])[path]).replace(b"orders.py", b"absent.py")
    task = pickle.loads(sent).task()
    assert not (tmp_path / "tasks" / "absent.py").exists()
    assert task.checks[0].fn.__code__.co_filename.endswith("absent.py")
    assert (task.output.__name__, [check.name for check in task.checks]) == ("Order", ["positive"])


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("return 1", "return 2", True),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("SEEN.append(1)", "SEEN.append(2)", True),
        ("size: int", "size: str", True),
        ("return 0", "import re; return 5", False),
        ("import os", "import os\nimport re  # a comment", False),
    ],
)
def test_an_object_is_known_by_the_code_that_it_reaches(tmp_path, old, new, changed):
    source = (
        "import os\nLIMIT = 3\nSEEN = []\nSEEN.append(1)\nclass Part:\n    size: int\n"
        "def helper(): return 1\ndef check(a: 'Part'): return helper() < LIMIT\ndef other(): return 0\n"
    )
    before, after = (
        UserCode(tmp_path, "check", text.encode()) for text in (source, source.replace(old, new))
    )
    assert (before.used_code() != after.used_code()) is changed


@pytest.mark.parametrize(
    ("output", "answer", "reference", "right"),
    [
        (dict, '{"a":1.0,"b":null}', '{ "a": 1 }', True),
        (dict, '{"a":true}', '{"a": 1}', False),
        (dict, '{"a":"Ada"}', '{"a": "ada"}', False),
        (list[int], "[1,2]", "[2, 1]", False),
        (list[int], "[1,2]", '["1", "2"]', True),
        (str, '"42"', "42", True),
        (str, '"007"', "7", False),
        (int, "1250", "1,250", True),
        (bool, "true", "TRUE", True),
    ],
)
def test_a_typed_reference_is_compared_as_data(output, answer, reference, right):
    assert Task(output=output).is_right(answer, reference, "") is right
