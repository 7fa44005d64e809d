import csv
import json
import pickle

import pytest
from sweeps import outcomes, run
from user_files import ORDERS, order_model, order_rows, write, write_rows

from demur import DemurError, InputError
from demur.checks import CannotCheck
from demur.experiments.folder import read_manifest
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep
from demur.testing import Scripted

CODE = """
from demur import Attempt, checks
def shown(attempt): return checks.python(attempt.row["shown"])(attempt)
def hidden(row, result): return checks.python(row["hidden"])(Attempt(text=result.text)) is None
"""


def silent_model():
    return Scripted(lambda _: pytest.fail("this was generated before"))


class Shop:
    """Runs the orders, with the user's files at hand to be edited."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "run"
        self.data = write_rows(folder, order_rows(12))
        self.code = write(folder, "orders.py", ORDERS)
        self.grader = f"{self.code}:is_wanted"

    def run(self, **flags):
        usual = {"schema": f"{self.code}:Order", "policy": "greedy", "backend": order_model, "out": self.out}
        return run(self.data, **usual | flags)

    def edit(self, old, new):
        assert old in self.code.read_text()
        self.code.write_text(self.code.read_text().replace(old, new))

    def right(self):
        return sorted(int(t.trial.problem) for t in outcomes(self.out) if t.trial.correct)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_typed_references_are_graded_and_the_table_has_risk(shop):
    shop.run(limit=4)
    assert shop.right() == [1, 3]
    with (shop.out / "results.csv").open(encoding="utf-8-sig") as file:
        first, second, *_ = csv.DictReader(file)
    assert list(first)[-4:] == ["total_tokens", "confidence", "risk", "seconds"]
    assert (first["confidence"], float(first["risk"])) == ("", 0)
    assert float(second["risk"]) == pytest.approx(0.05 / 1.05)
    assert float(second["seconds"]) >= 0


def test_a_check_reads_its_row(shop):
    shop.run(limit=4, check=[f"{shop.code}:in_stock"], policy="self-correct")
    assert shop.right() == [1, 2, 3, 4]


def test_an_arm_reaches_a_worker_without_naming_the_users_module(shop):
    flags = {"schema": f"{shop.code}:Order", "check": f"{shop.code}:both", "task": "general@spacing"}
    (arm,) = Sweep.make(str(shop.data), flags).arms()
    sent = pickle.dumps(arm)
    assert arm.loaded_task.output.__module__.encode() not in sent
    assert pickle.loads(sent).spec().setup() == arm.spec().setup()


def test_a_grader_is_shown_a_best_guess_as_if_it_were_the_answer(shop):
    seen = []

    def grader(row, result):
        seen.append((row["stock"], result.status, result.value.count, result.trajectory.status))
        row["stock"] = None
        return True

    shop.run(skip=1, limit=1, check=[f"{shop.code}:in_stock"], grader=grader)
    (t,) = outcomes(shop.out)
    assert seen == [({"left": 2}, "answered", 3, "abstained")]
    assert (t.reason, t.trial.correct, t.trial.right_tips) == ("check", True, [t.tip])


def test_a_reply_that_is_no_value_is_wrong_without_asking(shop):
    shop.run(limit=2, max_tokens=3, grader=lambda row, result: pytest.fail("there is nothing to grade"))
    assert [t.trial.correct for t in outcomes(shop.out)] == [False, False]


def test_a_grader_that_cannot_check_counts_the_reply_wrong_and_says_so(shop):
    def grader(row, result):
        raise CannotCheck("no sandbox")

    tally = shop.run(limit=1, grader=grader)
    assert (tally.graded, tally.right, tally.failed) == (1, 0, 0)
    assert any("count as wrong" in note for note in tally.notes)


def test_hidden_tests_grade_code_from_a_sweep_file_with_no_answers(tmp_path):
    rows = [
        {"question": f"Write f{n}.", "shown": ["assert f(2) == 4"], "hidden": [f"assert f(3) == {n}"]}
        for n in (6, 9)
    ]
    write_rows(tmp_path, rows)
    write(tmp_path, "code.py", CODE)
    keys = 'data = "rows.jsonl"\nout = "run"\ncheck = "code.py:shown"\ngrader = "code.py:hidden"'
    replies = [f"def f(x):\n    return {body}" for body in ("x + 1", "x + x")]
    run_sweep(Sweep.make(str(write(tmp_path, "sweep.toml", keys)), {}), backend=lambda: Scripted(replies))
    found = [(t.status, t.answer, t.best_guess, t.trial.correct) for t in outcomes(tmp_path / "run")]
    assert found == [("answered", None, replies[1], True), ("answered", None, replies[1], False)]


@pytest.mark.parametrize(
    ("fault", "message", "failures"),
    [
        ('row["wantd"]', r"is_wanted raised KeyError: 'wantd' \(orders.py, line 16\)", 12),
        ('row["wanted"] or None', "is_wanted returned None", 6),
        ('[12 // (12 - row["wanted"][0]) * 0]', "Problem 12: .*is_wanted raised ZeroDivisionError", 1),
    ],
)
def test_a_corrected_grader_grades_everything_with_no_new_tokens(shop, fault, message, failures):
    flags = {"grader": shop.grader, "check": [f"{shop.code}:positive"]}
    shop.edit('row["wanted"]', fault)
    with pytest.raises(DemurError, match=f"^{failures} of 12 .*{message}"), pytest.warns(match=message):
        shop.run(**flags)
    shop.edit(fault, 'row["wanted"]')
    tally = shop.run(**flags, backend=silent_model)
    assert shop.right() == [1, 3, 5, 7, 9, 11]
    assert (tally.done, tally.right, len(outcomes(shop.out))) == (12, 6, 12)


def test_a_fault_in_equivalent_is_no_traceback(shop):
    write(shop.folder, "same.py", "def same(a, b): return a / b")
    task = write(shop.folder, "task.toml", 'instructions = "Order."\nequivalent = "same.py:same"')
    with pytest.raises(DemurError, match=r"TypeError.*same.py, line 1"), pytest.warns(match="Cannot grade"):
        shop.run(task=str(task), limit=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count: int", "count: float", "the schema was edited"),
        ("> 0", "> 1", r"run: in the task general, the check positive was edited\. "),
        ('in row["wanted"]', "> 0", r"run: the grader is_wanted was edited\. .*--replay"),
    ],
)
def test_resuming_names_the_code_that_changed(shop, old, new, message):
    flags = {"grader": shop.grader, "check": [f"{shop.code}:positive"]}
    shop.run(limit=1, **flags)
    shop.edit("class Order", "# a comment\nclass Order")
    assert shop.run(limit=2, **flags).done == 2
    shop.edit(old, new)
    with pytest.raises(InputError, match=message):
        shop.run(**flags)


def test_resuming_names_what_was_added_or_left_out_and_a_changed_column(shop):
    shop.run(limit=1, grader=shop.grader, check=["quotes"])
    with pytest.raises(InputError, match=r"the check arithmetic is new; .*the check quotes is left out"):
        shop.run(grader=shop.grader, check=["arithmetic"])
    with pytest.raises(InputError, match="the grader was is_wanted and is now none"):
        shop.run(check=["quotes"])
    write_rows(shop.folder, [row | {"wanted": []} for row in order_rows(2)])
    with pytest.raises(InputError, match="the data changed"):
        shop.run(grader=shop.grader, check=["quotes"])


def test_another_grader_grades_a_replay_with_no_model(shop):
    shop.run(limit=3, grader=shop.grader)
    shop.edit('in row["wanted"]', "> 0")
    tally = shop.run(limit=3, grader=shop.grader, replay=shop.out, out=shop.folder / "again", backend=None)
    assert tally.right == 3


def test_a_grader_that_is_an_object_grades_again_since_it_may_have_changed(shop):
    for least, right in ((0, [1, 2, 3]), (1, [2, 3])):
        shop.run(limit=3, grader=lambda row, result, least=least: result.value.count > least)
        assert shop.right() == right


def test_a_folder_that_records_no_parts_goes_on(shop):
    shop.run(limit=1)
    stored = read_manifest(shop.out).model_dump(mode="json", exclude={"parts", "grader", "whole_rows"})
    (shop.out / "run.json").write_text(json.dumps(stored))
    assert shop.run(limit=2).done == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("orders.py:in_stock", "two arguments"), ("orders.py:both", "no function"), ("exact", "file.py:name")],
)
def test_a_bad_grader_is_refused_before_the_model_loads(shop, name, message):
    with pytest.raises(InputError, match=message):
        shop.run(grader=str(shop.folder / name), backend=lambda: pytest.fail("it loaded"))
