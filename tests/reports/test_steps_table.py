import csv
import math

import pytest
from pyarrow.parquet import read_table
from runs import graded, report, samples, tree, write_run

from demur.reports.thoughts import thoughts


@pytest.fixture
def run(tmp_path):
    steps = [
        {"text": "=1+1", "risk": 0.25, "signals": {"entropy": 0.5, "risk": 7}, "token_ids": [4, 5]},
        {"parent": 0, "answer": "2", "retracted": True, "signals": {"entropy": math.nan}},
        {"parent": 0, "answer": "1", "origin": "backtrack", "replaces": 1, "risk_measured": False},
    ]
    repeated = samples("b", "22", reference=None)
    trajectories = [graded(tree(steps, 2), "a", "1"), samples("b", "3", reference=None), repeated]
    return write_run(tmp_path / "run", trajectories)


def test_parquet_has_a_typed_row_for_each_counted_step(run, tmp_path):
    report(run, "--steps", tmp_path / "steps.parquet")
    table = read_table(tmp_path / "steps.parquet").to_pydict()
    assert table["problem"] == ["a", "a", "a", "b"]
    assert (table["parent"], table["depth"]) == ([None, 0, 0, None], [0, 1, 1, 0])
    assert (table["correct"], table["leads_to_right"]) == (
        [True, True, True, None],
        [True, False, True, None],
    )
    assert (table["risk"], table["signal_risk"]) == ([0.25, 0, None, 0], [7, None, None, None])
    assert table["signal_entropy"] == pytest.approx([0.5, math.nan, None, None], nan_ok=True)
    assert (table["text"][0], table["tokens"][0], table["replaces"][2]) == ("=1+1", 2, 1)


def test_csv_has_the_same_columns_and_runs_no_formula(run, tmp_path):
    for name in ("steps.csv", "steps.parquet"):
        report(run, "--steps", tmp_path / name)
    with (tmp_path / "steps.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == read_table(tmp_path / "steps.parquet").column_names
    assert [row["signal_entropy"] for row in rows] == ["0.5", "nan", "", ""]
    assert rows[0]["text"] == "'=1+1"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([{"text": "<think>a"}, {"text": "b</think>"}, {"text": "c"}], [True, True, False]),
        ([{"text": "a"}, {"text": "b</think>"}, {"text": "c"}], [True, True, False]),
        ([{"text": "a"}, {"preface": "Enough.</think>", "forced": True}], [True, False]),
        ([{"text": "a"}, {"text": "b"}], [False, False]),
        ([{"text": "", "thinking": True}, {"text": ""}, {"text": ""}], [True, True, False]),
        ([{"thinking": True}, {"aside": True}], [True, False]),
    ],
    ids=["written", "opened by the prompt", "forced", "none", "without text", "aside"],
)
def test_thoughts(steps, expected):
    chain = [{**step, "parent": place - 1 if place else None} for place, step in enumerate(steps)]
    assert thoughts(tree(chain)) == expected
