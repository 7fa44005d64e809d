"""Rows whose right outcome is an abstention."""

import json
import warnings

import pytest
from scripted import Say, Scripted

from demur import calibrate, load_problems, load_trajectories, testing
from demur.experiments.runner import run_sweep
from demur.experiments.sweep import Sweep
from demur.reports.summary import summarise


@pytest.mark.parametrize(
    ("column", "has", "lacks"),
    [("answerable", "TRUE", "FALSE"), ("Answerable?", "yes", "no"), ("is_impossible", "0", "1")],
)
def test_a_column_of_truth_values_marks_them(tmp_path, column, has, lacks):
    file = tmp_path / "rows.csv"
    file.write_text(f"question,{column},answer\nA?,{has},7\nB?,{lacks},\nC?,,\nD?,{lacks},8\nE?,{has},\n")
    problems = load_problems(file)
    assert [problem.answerable for problem in problems] == [True, False, True, True, True]
    assert [problem.is_labelled for problem in problems] == [True, True, False, True, False]


def model(question, lines, job):
    if "admits" in question:
        return "There is not enough information."
    if "rambles" in question:
        return Say("and so on", end="budget")
    return Say("The answer is 7.", 0.9 if "invents" in question else 0.01)


def write(folder, kinds):
    rows = [
        {"id": f"{kind} {n}", "question": f"Row {n} {kind}.", "answerable": kind == "knows"}
        | {"answer": "7" if kind == "knows" else None}
        for n, kind in enumerate(kinds)
    ]
    (folder / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(folder / "rows.jsonl")


def test_a_run_counts_only_a_real_abstention_as_right(tmp_path):
    data = write(tmp_path, ["knows", "admits", "invents", "rambles"])
    with warnings.catch_warnings(action="error"):
        run_sweep(
            Sweep.make(data, {"out": tmp_path / "run", "task": "math"}), backend=lambda: Scripted(model)
        )
    graded = {t.trial.problem: (t.reason, t.trial.correct) for t in load_trajectories(tmp_path / "run")}
    assert graded["admits 1"] == ("unanswerable", True)
    assert [graded[name][1] for name in ("knows 0", "invents 2", "rambles 3")] == [True, False, False]
    assert summarise([tmp_path / "run"]).policies["self-correct"].accuracy == 0.5


def test_calibration_takes_an_answer_to_one_as_wrong(tmp_path):
    problems = load_problems(write(tmp_path, ["knows", "knows", "invents"] * 20))
    made = calibrate(problems, backend=Scripted(model), task="math", fit="confidence")
    assert made.out_of_fold.problems == 60
    assert made.out_of_fold.accuracy == pytest.approx(2 / 3)
    assert made.out_of_fold.auroc == 1


@pytest.mark.parametrize(("reference", "right"), [("Alexander Graham Bell", True), ("Alexander Bain", False)])
def test_a_recalled_fact_is_graded_by_what_it_claims(tmp_path, reference, right):
    data = tmp_path / "rows.jsonl"
    data.write_text(json.dumps({"question": "Who invented the telephone?", "answer": reference}))
    backend = testing.Scripted("It was Graham Bell.")
    run_sweep(Sweep.make(str(data), {"out": tmp_path / "run"}), backend=lambda: backend)
    (t,) = load_trajectories(tmp_path / "run")
    assert (t.best_guess, t.trial.correct) == ("Graham Bell", right)
