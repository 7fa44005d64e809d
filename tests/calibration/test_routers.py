"""Calibrating a task with labels: what the rows supply, few rows, and a threshold of one's own."""

import json
import random

import numpy as np
import pytest
import sums
import tiny
from runs import demur as command
from scipy.special import expit
from scripted import Say, Scripted

import demur
from demur import Agent, InputError, Task, load_trajectories
from demur.calibration.platt import fit_platt
from demur.calibration.splits import question_hash
from demur.errors import PromptTooLongError
from demur.risk.calibration import UNCERTIFIED
from demur.risk.features import LABEL, log_odds

TEAMS = ["billing", "bug", "other"]


def tickets(count):
    return [(f"Ticket {n}.", TEAMS[0 if n % 5 > 1 else n % 5 + 1]) for n in range(count)]


def sorter():
    """It gives no probabilities, and is quick. Where it doubts, it is often wrong."""

    def script(question, lines, job):
        doubt = random.Random(question).random()
        return Say("bug" if doubt > 0.7 else dict(tickets(200))[question], entropy=doubt)

    return Scripted(script, provides={"text", "top-log-probs", "logits"})


def calibrate(folder, rows, **settings):
    defaults = {"backend": sorter(), "policy": "greedy", "labels": True}
    return demur.calibrate(sums.write(folder, rows), folder / "c.json", **defaults | settings)


def asked(folder):
    return {t.question for run in (folder / "c.json.runs").iterdir() for t in load_trajectories(run)}


def test_examples_cover_the_labels_and_are_neither_fitted_nor_certified_on(tmp_path):
    rows = tickets(100)
    made = calibrate(tmp_path, rows, examples=6, coverage=0.5)
    task = made.calibration.wording
    shown = {question for question, _ in task.examples}
    assert list(task.choices) == TEAMS
    assert set(task.examples) <= set(rows)
    assert sorted(label for _, label in task.examples) == sorted(TEAMS * 2)
    assert asked(tmp_path) == dict(rows).keys() - shown
    assert (made.out_of_fold.problems, made.certificate["rows"]) == (44, 50)
    assert not shown & set(sorted(dict(rows), key=question_hash)[:50])

    later = demur.calibrate(tmp_path / "sums.jsonl", backend=sorter(), calibration=tmp_path / "c.json")
    assert later.out_of_fold.problems == 94


def test_a_task_that_is_given_again_gets_what_the_rows_added(tmp_path):
    task = Task("Sort it.", checks=[lambda attempt: None])
    made = calibrate(tmp_path, tickets(40), task=task, examples=3)
    backend = sorter()
    with Agent(backend=backend, task=task, calibration=made) as agent:
        assert agent.solve("Ticket 150.").confidence is not None
    assert len(backend.chats[0]) == 1 + 2 * 3 + 1
    with pytest.raises(InputError, match="in its choices"):
        Agent(
            backend=sorter(), task=Task("Sort it.", choices=["a", "b"], checks=task.checks), calibration=made
        )


@pytest.mark.parametrize(
    ("rows", "settings", "words"),
    [
        (tickets(40), {"examples": 21}, "leave 19 rows to fit on"),
        (tickets(40), {"examples": 41}, "40 of the rows to fit on"),
        (tickets(40), {"examples": -1}, "examples"),
        (tickets(40), {"examples": 3, "labels": False, "task": "math"}, "Give --labels"),
        (tickets(40), {"output": int}, "cannot have a schema"),
        ([(q, "bug") for q, _ in tickets(40)], {}, "has 1 different labels"),
        ([(q, f"{q} " * 20) for q, _ in tickets(40)], {}, "is no label"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_a_router_is_refused_before_the_model_runs(tmp_path, rows, settings, words):
    backend = sorter()
    with pytest.raises(InputError, match=words):
        calibrate(tmp_path, rows, backend=backend, **settings)
    assert not backend.jobs


def test_answers_that_look_like_labels_are_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="See --labels"), pytest.raises(InputError, match="Too few problems"):
        calibrate(tmp_path, tickets(12), labels=False)


def test_a_prompt_that_does_not_fit_is_refused_before_any_row(tmp_path):
    with pytest.raises(PromptTooLongError, match=r"3 labels and 30 examples.*Lower --examples"):
        calibrate(tmp_path, tickets(60), backend=tiny.engine(), examples=30)
    assert not (tmp_path / "c.json.runs").exists()


def test_forty_rows_all_go_to_a_confidence_from_the_labels_probability(tmp_path):
    with pytest.warns(UserWarning, match="All the rows go to fitting"):
        made = calibrate(tmp_path, tickets(40), backend=tiny.engine(), policy=None, max_error=0.1)
    assert (made.out_of_fold.problems, made.held_out, made.certificate) == (40, None, None)
    assert "cross-validated on 40 rows" in made.summary and "give at least 58" in made.summary
    assert list(made.calibration.confidence.model.terms) == [LABEL]
    (run,) = (tmp_path / "c.json.runs").iterdir()
    assert all(len(t.steps) == 1 for t in load_trajectories(run))
    with Agent(backend=tiny.engine(), calibration=tmp_path / "c.json") as agent:
        free, strict = agent.solve("Ticket 50."), agent.solve("Ticket 50.", min_confidence=0.99)
    assert (free.status, free.notes) == ("answered", [UNCERTIFIED])
    assert (strict.reason, strict.best_guess, strict.notes) == ("low-confidence", free.answer, [])


def test_many_rows_are_fitted_on_the_probabilities_beside_the_other_signals(tmp_path):
    with Agent(backend=tiny.engine(), task=Task(choices=TEAMS)) as agent:
        results = agent.solve_many(question for question, _ in tickets(100))
    tops = [max(result.probabilities.values()) for result in results]
    rows = [
        (r.trajectory.question, list(r.probabilities)[0 if top > np.median(tops) else 1])
        for r, top in zip(results, tops, strict=True)
    ]
    task = Task(choices=TEAMS)
    made = calibrate(
        tmp_path, rows, backend=tiny.engine(), policy=None, labels=False, task=task, scorers="nll"
    )
    worths = {worth.source: worth for worth in made.signals}
    assert worths["labels"].alone > 0.95 and "nll" in worths


def test_platt_scaling_corrects_an_overconfident_model():
    rng = np.random.default_rng(0)
    stated = rng.normal(4, 4, 2000)
    truth = expit(stated / 3 - 0.5)
    _, held_out = fit_platt(stated, rng.random(2000) > truth)
    assert np.abs(expit(-held_out) - truth).mean() < 0.04 < np.abs(expit(stated) - truth).mean()


def test_out_of_fold_confidence_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(12):
        errors = rng.random(40) < 0.5
        _, held_out = fit_platt(rng.normal(2, 3, 40), errors)
        gains.append(errors.var() - np.mean((expit(held_out) - errors) ** 2))
    assert np.mean(gains) < 0


def test_rows_that_are_all_right_promise_no_certainty_and_vouch_for_no_doubtful_label():
    model, _ = fit_platt(np.linspace(3, 10, 40), [False] * 40)
    sure, doubtful = (expit(-model.log_odds({LABEL: log_odds(p)})) for p in (0.999, 0.3))
    assert doubtful < 0.7 < 0.9 < sure < 0.99


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    return calibrate(tmp_path_factory.mktemp("certified"), tickets(100), coverage=0.8)


def test_min_confidence_withholds_just_what_is_below_it_and_gives_up_the_certificate(certified):
    questions = [question for question, _ in tickets(200)[100:]]
    with Agent(backend=sorter(), calibration=certified) as agent:
        plain = agent.solve_many(questions)
    least = float(np.median([result.confidence for result in plain]))
    assert least > certified.calibration.certificate.threshold
    with Agent(backend=sorter(), calibration=certified, min_confidence=least) as agent:
        strict = agent.solve_many(questions)
        lax = agent.solve_many(questions, min_confidence=0)
        *_, streamed = agent.stream(questions[0], min_confidence=1)
    assert [r.status == "answered" for r in strict] == [r.confidence >= least for r in plain]
    assert all(r.certificate is None and "higher min_confidence" in r.notes[0] for r in strict)
    assert [(r.answer, r.certificate) for r in lax] == [(r.answer, r.certificate) for r in plain]
    assert (streamed.reason, streamed.trajectory.settings["min_confidence"]) == ("low-confidence", 1)


@pytest.mark.parametrize("calibration", [None, "none", "step-risk"])
def test_min_confidence_without_confidence_is_refused_before_a_model_loads(calibration):
    with pytest.raises(InputError, match="demur calibrate"):
        Agent("no/such-model", calibration=calibration, min_confidence=0.9)


def test_min_confidence_is_refused_on_a_call_and_as_a_flag():
    with Agent(backend=Scripted()) as agent, pytest.raises(InputError, match="demur calibrate"):
        agent.solve("Ticket 1.", min_confidence=0.9)
    refused = command("solve", "Ticket 1.", "--model", "no/such-model", "--min-confidence", 0.9)
    assert (refused.exit_code, "needs a calibration" in refused.stderr) == (2, True)


@pytest.mark.parametrize("least", [90, -0.1, float("nan"), "0.9", True])
def test_min_confidence_is_a_share(certified, least):
    with pytest.raises(InputError, match=r"write 0\.9 for 90%"):
        Agent(backend=sorter(), calibration=certified, min_confidence=least)


def test_additions_that_are_unset_stay_out_of_the_file(tmp_path):
    calibrate(tmp_path, tickets(40), labels=False, task=Task(choices=TEAMS))
    stored = json.loads((tmp_path / "c.json").read_text())
    assert "from_rows" not in stored and "other" not in stored["fingerprint"]["setup"]["task"]
