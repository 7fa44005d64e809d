import json
import random
from dataclasses import replace

import pytest
from typer.testing import CliRunner
from user_files import ORDERS, order, order_rows, write, write_rows

import demur
from demur.cli.main import app
from demur.risk.calibration import load_calibration
from demur.risk.features import log_odds, verdict_features
from demur.tasks.loading import load_task
from demur.testing import Scripted

TARGETS = {"coverage": 0.5, "effort": "low"}


def wavers(question):
    """It is wrong only where it is unsure of the count."""
    count = int(question.split()[0])
    rng = random.Random(count)
    unsure = rng.random() < 0.4
    first, second = (count + 100, count) if unsure and rng.random() < 0.8 else (count, count + 100)
    chance = rng.uniform(0.55, 0.65) if unsure else rng.uniform(0.9, 0.99)
    return {order(first): chance, order(second): 1 - chance}


def writes_code(question):
    return {f"def f():\n    return {json.loads(reply)['count']}": p for reply, p in wavers(question).items()}


def returns_the_count(row, result):
    return result.text.endswith(f" {row['wanted'][0]}")


def is_code(attempt):
    return attempt.text.startswith("def ")


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extractor")
    code = write(folder, "orders.py", ORDERS)
    flags = {"schema": f"{code}:Order", "check": f"{code}:positive", "system": "Take orders."}
    data = write_rows(folder, order_rows(60))
    made = demur.calibrate(data, folder / "made.json", backend=Scripted(wavers), **flags, **TARGETS)
    return folder, flags, made


def test_an_extractor_is_certified_on_its_fields(extractor):
    _, _, made = extractor
    assert made.calibration.step_risk is None
    assert next(worth.alone for worth in made.signals if worth.source == "fields") > 0.7
    assert made.calibration.certificate.wrong == 0 < 1 - made.held_out.accuracy


def test_solve_applies_it_given_the_same_flags_and_names_a_missing_check(extractor, monkeypatch):
    folder, flags, made = extractor
    monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: Scripted(wavers))

    def solve(question, **flags):
        flags["model"] = "scripted"
        given = [word for name, value in flags.items() for word in (f"--{name}", value)]
        return CliRunner().invoke(
            app, ["solve", question, "--json", "--calibration", str(folder / "made.json"), *given]
        )

    ran = [t for run in (folder / "made.json.runs").iterdir() for t in demur.load_trajectories(run)]
    for t in (min(ran, key=lambda t: t.risk), max(ran, key=lambda t: t.risk)):
        record = json.loads(solve(t.question, **flags).stdout)
        assert record["confidence"] == pytest.approx(made.calibration.confidence.of(t, t.steps[t.tip]))
        unweighed = replace(t, risk=None)  # as it is when the confidence is asked for
        assert verdict_features(unweighed, t.steps[t.tip])["fields:risk"] == log_odds(t.risk)
        assert record["status"] == ("answered" if t.risk < 0.2 else "abstained")
    assert "check=positive" in solve("1 pen", schema=flags["schema"]).stderr


def test_a_calibration_of_short_answers_stores_nothing_of_whole_replies(extractor):
    assert "whole_replies" not in (extractor[0] / "made.json").read_text()


def test_code_is_certified_by_a_grader_that_reads_the_given_rows(tmp_path):
    rows = [{"question": row["question"], "wanted": row["wanted"]} for row in order_rows(60)]
    with pytest.warns(match="no answer column"):
        problems = demur.load_problems(write_rows(tmp_path, rows))
    settings = {"backend": Scripted(writes_code), "checks": [is_code], **TARGETS}
    made = demur.calibrate(problems, tmp_path / "made.json", grader=returns_the_count, **settings)
    assert made.calibration.certificate.wrong == 0 < 1 - made.held_out.accuracy
    assert load_calibration(tmp_path / "made.json").confidence.whole_replies
    task = load_task("general").asking(checks=is_code)
    with demur.Agent(backend=Scripted(writes_code), task=task, calibration=made) as agent:
        results = agent.solve_many(row["question"] for row in rows)
    given = [(row, result) for row, result in zip(rows, results, strict=True) if result.status == "answered"]
    assert given and all(result.certificate and returns_the_count(row, result) for row, result in given)
    withheld = [result for result in results if result.reason == "low-confidence"]
    assert withheld and all(result.best_guess.startswith("def f") for result in withheld)


def test_a_fault_in_the_grader_stops_it_and_leaves_out_no_rows(tmp_path):
    def grader(row, result):
        return 1 / (row["wanted"][0] - 7) > 0

    data = write_rows(tmp_path, order_rows(20))
    with (
        pytest.raises(demur.DemurError, match=r"Problem 7: .*grader raised Zero"),
        pytest.warns(match="Problem 7"),
    ):
        demur.calibrate(
            data, tmp_path / "made.json", backend=Scripted(writes_code), checks=is_code, grader=grader
        )
    assert not (tmp_path / "made.json").exists()
