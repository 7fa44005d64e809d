import json
import re
import runpy
from pathlib import Path

import pytest
from scripted import solve
from tiny import REAL_MODEL

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def printed_by(monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr("sys.argv", [name, REAL_MODEL])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out.splitlines()

    return run


def test_library(printed_by):
    assert re.fullmatch(r"(answered|abstained) after \d{3,} tokens", printed_by("library.py")[-1])


def test_classifier(printed_by):
    labels = [line.partition(":")[0] for line in printed_by("classifier.py")]
    assert len(labels) == 3
    assert set(labels) <= {"billing", "bug", "feature request", "ask a person"}


def test_calibrated_classifier(printed_by, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    summary, *lines = printed_by("calibrated_classifier.py")
    assert "Certified at the 95% level" in summary
    stored = json.loads((tmp_path / "tickets.json").read_text())
    assert "layer-msp" in stored["confidence"]["probe"]["terms"]
    assert len(lines) == 3
    for line in lines:
        label, percent = re.match(r"(.+) \((\d+)%\): ", line).groups()
        margin = int(percent) - 100 * stored["certificate"]["threshold"]
        assert margin <= 0.5 if label == "ask a person" else margin >= -0.5


@pytest.mark.parametrize(("given", "answer", "traces"), [("1232", "2", 4), ("12345", None, 4)])
def test_policy(given, answer, traces):
    answers = iter(given)
    result = solve(lambda *_: f"The answer is {next(answers)}.", policy=f"{EXAMPLES}/policy.py:TwoAgree")
    assert (result.answer, len(result.trajectory.finished)) == (answer, traces)
