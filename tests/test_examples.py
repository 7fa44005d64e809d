"""Each example is run as a user runs it, with a scripted backend in the model's place unless it is marked."""

import json
import math
import re
import runpy
import tomllib
from pathlib import Path

import pytest
from scripted import Say, Scripted, solve

from demur import Step, load_problems, testing
from demur.core.defaults import DEFAULT_MODEL

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def printed_by(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def playing(monkeypatch):
    """Makes any model that is opened play a script. Returns the backend, and the names asked for."""

    def install(script):
        backend = Scripted(script)
        opened = []

        def open_backend(model, options):
            opened.append(model)
            return backend

        monkeypatch.setattr("demur.runtime.opening.open_backend", open_backend)
        return backend, opened

    return install


def test_library_prints_the_reasoning_with_a_false_product_mended(playing, printed_by):
    def script(question, lines, job):
        if not lines:
            return "23 * 17 = 381\n"
        if chr(job.prefix[-1]) != "\n":
            return "\n"
        chairs = int(re.findall(r"\d+", lines[-1])[-1])
        return f"{chairs} - 48 = {chairs - 48}\n" if len(lines) == 1 else f"The answer is {chairs}."

    backend, opened = playing(script)
    *reasoning, last = printed_by("library.py")
    assert reasoning == ["23 * 17 = 391", "391 - 48 = 343", "The answer is 343."]
    assert re.fullmatch(r"answered after \d+ tokens", last)
    assert (opened, backend.closed) == ([DEFAULT_MODEL], True)


def test_library_says_why_it_has_no_answer(playing, printed_by):
    _, opened = playing(lambda *_: Say("", end="empty"))
    said, last = printed_by("library.py", "some/model")
    assert re.fullmatch(r"No answer \([a-z-]+\); the best guess was None\.", said)
    assert last.startswith("abstained")
    assert opened == ["some/model"]


def test_classifier_gives_each_ticket_its_own_label_and_passes_on_an_unclear_one(playing, printed_by):
    def script(question, lines, job):
        if "charged" in question:
            return "billing"
        return "bug" if "error 500" in question else Say("", end="empty")

    backend, _ = playing(script)
    assert printed_by("classifier.py") == [
        "billing: I was charged twice this month.",
        "bug: Export fails with error 500.",
        "ask a person: Please add a dark mode.",
    ]
    instructions = backend.chats[0][0]["content"]
    assert "Sort the support ticket." in instructions and "feature request" in instructions


@pytest.mark.model
def test_calibrated_classifier_withholds_just_the_labels_below_its_threshold(
    printed_by, tmp_path, monkeypatch
):
    from tiny import REAL_MODEL

    monkeypatch.chdir(tmp_path)
    summary, *lines = printed_by("calibrated_classifier.py", REAL_MODEL)
    assert "Certified at the 95% level" in summary
    stored = json.loads((tmp_path / "tickets.json").read_text())
    assert "layer-msp" in stored["confidence"]["probe"]["terms"]
    assert len(lines) == 3
    teams = {problem.answer for problem in tickets()}
    for line in lines:
        label, percent = re.match(r"(.+) \((\d+)%\): ", line).groups()
        margin = int(percent) - 100 * stored["certificate"]["threshold"]
        if label == "ask a person":
            assert margin <= 0.5
        else:
            assert label in teams and margin >= -0.5


def tickets():
    return load_problems(EXAMPLES / "tickets.csv", question_column="ticket", answer_column="team")


def test_the_tickets_have_the_labels_that_their_task_allows_and_none_is_one_of_its_examples():
    task = tomllib.loads((EXAMPLES / "tickets.toml").read_text())
    problems = tickets()
    assert {problem.answer for problem in problems} == set(task["choices"])
    assert not {problem.question for problem in problems} & {pair["question"] for pair in task["examples"]}


@pytest.mark.parametrize(
    ("given", "ending", "traces"),
    [
        ("11", ("1", "1", "agreement"), 2),
        ("1232", ("2", "2", "agreement"), 4),
        ("12345", (None, "1", "disagreement"), 4),
    ],
)
def test_policy(given, ending, traces):
    answers = iter(given)
    result = solve(lambda *_: f"The answer is {next(answers)}.", policy=f"{EXAMPLES}/policy.py:TwoAgree")
    assert (result.answer, result.best_guess, result.reason) == ending
    assert len(result.trajectory.finished) == traces


def test_the_hedges_scorer_counts_in_the_last_step_alone():
    hedges = runpy.run_path(str(EXAMPLES / "scorer.py"))["HEDGES"]
    path = [Step(0, text="Perhaps 3."), Step(1, 0, "I think 4, or maybe 5.")]
    assert hedges.compute(path).values == {"hedges": 2}


@pytest.mark.model
def test_the_regret_scorer_is_the_gap_to_the_likeliest_token():
    import torch

    regret = runpy.run_path(str(EXAMPLES / "scorer.py"))["REGRET"]
    log_probs = torch.tensor([[0.6, 0.3, 0.1], [0.6, 0.3, 0.1]]).log()
    assert regret.compute(log_probs, torch.tensor([0, 1])).tolist() == pytest.approx([0, math.log(2)])


@pytest.fixture
def replying(monkeypatch):
    def install(replies):
        monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: testing.Scripted(replies))

    return install


def test_invoice_gives_the_whole_one_a_value_and_refuses_a_total_that_is_not_the_sum(replying, printed_by):
    def invoice(vendor, prices, total):
        lines = [{"item": item, "price": price} for item, price in prices.items()]
        return json.dumps({"vendor": vendor, "lines": lines, "total": total})

    whole = invoice("harbour chandlery", {"Rope": 34.0, "Brass shackle": 8.5}, 42.5)
    torn = invoice("Mill Lane Bakery", {"Rye loaves": 18.0, "Seed cake": 9.25}, 77)
    replying(lambda question: whole if "Harbour" in question else torn)
    first, second, *_ = printed_by("invoice.py")
    assert first.startswith("Invoice(vendor='Harbour Chandlery'") and "total=42.5" in first
    assert second.startswith("Ask a person (check).")


def test_function_goes_back_to_the_line_that_fails_its_test(replying, printed_by):
    code = "```python\ndef common(a, b):\n    both = sorted(set(a) & set(b))\n    return {}\n```"
    replying([code.format("both"), code.format("tuple(both)")])
    went_back, *reply = printed_by("function.py")
    assert went_back.startswith("Went back:")
    assert "\n".join(reply).endswith(code.format("tuple(both)"))


def test_text_to_sql_runs_the_query_that_names_real_columns(replying, printed_by):
    query = "SELECT {} FROM members JOIN loans ON member = id GROUP BY id ORDER BY COUNT(*) DESC LIMIT 1"
    replying([json.dumps({"answer": query.format(column)}) for column in ("name", "full_name")])
    assert printed_by("text_to_sql.py") == [query.format("full_name"), "[('Member Two',)]"]
