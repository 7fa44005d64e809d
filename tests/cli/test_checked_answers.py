import json

import pytest
from typer.testing import CliRunner
from user_files import ORDERS, order, order_model, order_rows, write, write_rows

from demur.cli.main import app
from demur.testing import Scripted

CODE = "def f(x):\n    if x:\n\t\treturn {}\n    return 0"


def demur(*arguments, stdin=None, terminal=False, **runner):
    env = {"TTY_COMPATIBLE": str(int(terminal)), "TTY_INTERACTIVE": "0", "TERM": "dumb"}
    return CliRunner(**runner).invoke(app, list(map(str, arguments)), stdin, env, catch_exceptions=False)


@pytest.fixture(autouse=True)
def user_folder(tmp_path, monkeypatch):
    write(tmp_path, "orders.py", ORDERS)
    write(
        tmp_path,
        "mine.py",
        "from demur import Reject\nno_y = lambda a: 'y' not in a.text or Reject('No y.', at='y')",
    )
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def says(monkeypatch):
    def use(replies):
        monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: Scripted(replies))

    return use


def test_a_typed_answer_is_all_of_standard_output_and_its_mend_and_doubt_are_told(says):
    says({order(2, "Pens"): 0.9, order(2): 0.07, order(3): 0.03})
    ran = demur("solve", "2 pens", "--schema", "orders.py:Order", "--check", "quotes")
    assert (ran.exit_code, ran.stdout) == (0, '{"item":"pens","count":2,"note":null}\n')
    told = [
        '[0] ! failed the check quotes: item: "Pens" is not in the text.',
        "[1] (mended)",
        "Unsure of: count",
    ]
    assert [line for line in ran.stderr.splitlines() if line in told] == told
    tree = demur("show").stdout
    for words in (
        "failed the check quotes",
        "mended:",
        "count has probability 0.70",
        "passed: ",
        "Unsure of: count",
    ):
        assert words in tree


@pytest.mark.parametrize("charset", ["utf-8", "ascii"])
def test_a_value_stays_json_and_cannot_act_on_the_terminal(says, charset):
    item = "é😀\x9b2J\u202e " + "long " * 60
    says(order(1, item))
    printed = demur("solve", "Order.", "--schema", "orders.py:Order", charset=charset).stdout
    assert json.loads(printed)["item"] == item
    assert not {"\x9b", "\u202e"} & set(printed)


def test_a_typed_abstention_prints_no_value(says):
    says(order(0))
    command = ["solve", "Order.", "--schema", "orders.py:Order", "--check", "orders.py:positive"]
    ran = demur(*command)
    assert (ran.exit_code, ran.stdout, "no attempt passed the checks" in ran.stderr) == (3, "", True)
    record = json.loads(demur(*command, "--json").stdout)
    assert (record["value"], record["failed_checks"], record["risk"]) == (
        None,
        ["The check positive failed."],
        1,
    )


def test_json_has_the_value_and_its_doubtful_fields(says):
    says({order(2): 0.7, order(3): 0.3})
    record = json.loads(demur("solve", "Order.", "--schema", "orders.py:Order", "--json").stdout)
    assert (record["value"], record["doubtful"]) == ({"item": "pens", "count": 2, "note": None}, ["count"])
    assert record["risk"] == pytest.approx(0.3)


@pytest.mark.parametrize("terminal", [False, True])
def test_code_keeps_its_indentation_and_a_fork_says_where_it_parted(says, terminal):
    says([CODE.format("y"), CODE.format("x")])
    ran = demur("solve", "Write f.", "--check", "mine.py:no_y", terminal=terminal)
    assert ran.stdout == CODE.format("x") + "\n"
    assert "redrawn after “def f(x): if x: return”" in ran.stderr
    assert "[0]     if x:" in ran.stderr
    assert ran.stderr.count("No y.") == 1


def test_chat_gives_a_value_for_each_turn_under_the_system_text(monkeypatch):
    backend = order_model()
    chats = []
    encode = backend.encode_chat
    monkeypatch.setattr(
        backend, "encode_chat", lambda chat, thinking: chats.append(chat) or encode(chat, thinking)
    )
    monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: backend)
    ran = demur("chat", "--schema", "orders.py:Order", "--system", "Take orders.", stdin="1 pen\n3 pens\n")
    assert [json.loads(line)["count"] for line in ran.stdout.splitlines()] == [1, 3]
    assert all(chat[0]["content"].startswith("Take orders.\n\nReply with JSON") for chat in chats)


def test_run_takes_the_flags_and_warns_of_references_that_do_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("demur.experiments.runner.open_backend", lambda *_: order_model())
    write_rows(tmp_path, [*order_rows(2), order_rows(3)[2] | {"answer": {"count": 3}}])
    command = ["run", "rows.jsonl", "--schema", "orders.py:Order", "--check", "orders.py:both"]
    ran = demur(*command, "--out", "a")
    assert ("accuracy 66.7%" in ran.stdout, "1 of 3 references" in ran.stderr) == (True, True)
    ran = demur(*command, "--out", "b", "--grader", "orders.py:is_wanted")
    assert ("accuracy 100.0%" in ran.stdout, "Warning" in ran.stderr) == (True, False)


@pytest.mark.parametrize(
    "command",
    [["solve", "Hi"], ["chat"], ["run", "x.csv", "--out", "o"], ["calibrate", "x.csv", "--out", "o"]],
)
def test_a_bad_check_is_refused_in_one_line_before_the_model_loads(command):
    ran = demur(*command, "--check", "quote", "--model", "./no/such/model")
    assert (ran.exit_code, len(ran.stderr.splitlines()), "Unknown check 'quote'" in ran.stderr) == (
        2,
        1,
        True,
    )
