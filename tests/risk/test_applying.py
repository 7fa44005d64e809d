"""Solving with a calibration. The fixture was made on the scripted sums, under majority:n=3."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import sums
from runs import demur as command
from scripted import solve_with

from demur import Agent, InputError, Step
from demur.core.defaults import DEFAULT_MODEL
from demur.core.risk_rule import step_risk
from demur.experiments.sweep import Sweep
from demur.planning.plan import UNFITTED, make_plan
from demur.planning.spec import make_spec
from demur.risk import calibration as file
from demur.risk.calibration import load_calibration

FIXTURE = Path(__file__).parents[1] / "fixtures" / "calibration-format-1.json"
STORED = json.loads(FIXTURE.read_text())


def backend(**changes):
    made = sums.model()
    made.info = replace(made.info, **changes)
    return made


def edited(folder, name="c", **changes):
    (path := folder / f"{name}.json").write_text(json.dumps(STORED | changes))
    return path


@pytest.fixture
def agent():
    with Agent(backend=backend(), calibration=FIXTURE) as agent:
        yield agent


def test_format_1_abstains_exactly_below_its_threshold(agent):
    results = agent.solve_many([question for question, _ in sums.questions(60, start=500)])
    threshold = STORED["certificate"]["threshold"]
    withheld = [r for r in results if r.reason == "low-confidence"]
    assert withheld and all(r.confidence < threshold and r.answer is None for r in withheld)
    assert all(r.best_guess in r.text and r.usage.kept_tokens == 0 for r in withheld)
    answered = [r for r in results if r.status == "answered"]
    assert answered and all(r.confidence >= threshold for r in answered)
    assert all(len(r.trajectory.finished) == 3 and not r.notes for r in results)


def test_confidence_is_the_formula_on_the_files_numbers(tmp_path):
    term = {"scale": 2.0, "centre": 0.5, "spread": 0.25, "weight": -0.7}
    model = {"bias": 0.3, "terms": {"votes:branches": term, "tcb:mean": term}}
    with Agent(backend=backend(), calibration=edited(tmp_path, confidence={"model": model})) as agent:
        confidence = agent.solve("Add 100 and 4.").confidence
    assert confidence == pytest.approx(1 / (1 + math.exp(0.3 - 0.7 * (math.asinh(3 / 2) - 0.5) / 0.25)))


@pytest.mark.parametrize("found", [{"fault": "anything"}, {"signals": {"entropy": math.nan}}])
def test_a_fault_or_nan_stays_risk_1(found):
    plan = make_plan(make_spec(calibration=FIXTURE), backend())
    assert plan.risk([Step(0, signals={"entropy": 0.1})]) < 1 == plan.risk([Step(0, **found)])


def test_history_has_no_certificate_and_small_talk_no_confidence(tmp_path):
    record = json.loads(FIXTURE.read_text())
    record["fingerprint"]["setup"]["task"]["extract"] = None
    record["certificate"]["threshold"] = 1
    with Agent(backend=backend(), calibration=edited(tmp_path, **record)) as agent:
        chat = agent.solve("Hello!")
        turns = [("user", "Hello!"), ("assistant", chat.text), ("user", "Add 100 and 4.")]
        later = agent.solve([{"role": role, "content": text} for role, text in turns])
    assert (chat.status, chat.confidence, chat.certificate, chat.notes) == ("answered", None, None, [])
    assert (later.reason, later.certificate) == ("low-confidence", None)
    assert "single questions" in later.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"task": "general"}, "task was math and is now general"),
        ({"policy": "majority"}, r"policy was Majority\(n=3\) and is now Majority\(n=8\)"),
        ({"temperature": 0.5}, "temperature was 0.7 and is now 0.5"),
        ({"max_tokens": 100}, "max_tokens was 65536"),
        ({"scorers": "nll"}, "signals was profile and is now nll, profile"),
        ({"backend": backend(dtype="int8")}, "precision was unquantised and is now int8"),
        ({"backend": backend(revision="r2")}, "revision was r1"),
        ({"backend": backend(model="other", revision=None)}, "model was scripted and is now other"),
        ({"backend": backend(backend="openai")}, "backend was scripted"),
        (
            {"backend": backend(provides=frozenset({"text", "top-log-probs"}))},
            "lacks was none and is now logits",
        ),
    ],
)
def test_a_mismatch_is_refused_by_name(settings, words):
    with pytest.raises(InputError, match=words):
        Agent(**{"backend": backend(), "calibration": FIXTURE} | settings)


def test_rounding_the_seed_and_a_moved_folder_are_no_mismatch():
    moved = backend(dtype="bfloat16", model="elsewhere/scripted")
    with Agent(backend=moved, calibration=FIXTURE, seed=7, policy="majority:n = 3", temperature=0.7) as agent:
        assert agent.solve("Add 100 and 4.").certificate


def test_an_override_cannot_break_the_fingerprint(agent):
    assert solve_with(agent, "Add 100 and 4.", seed=3, temperature=0.7).certificate
    for name, value in (("temperature", 0.0), ("max_tokens", 50), ("effort", "low")):
        with pytest.raises(InputError, match=f"{name} was"):
            solve_with(agent, "Add 100 and 4.", **{name: value})


def test_drift(agent):
    assert "This question is far" in agent.solve("Add 100 and 4." + " Take your time." * 20).notes[0]
    notes = [r.notes for r in agent.solve_many([f"Now add {n} and 4." for n in range(200, 225)])]
    assert not notes[0] and "Recent questions have drifted from the calibration's, in length" in notes[-1][0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not JSON"),
        ("[1]", "not a calibration"),
        (json.dumps(STORED | {"format": 2}), "has format 2"),
        (json.dumps(STORED | {"confidence": None}), "confidence is missing"),
        (json.dumps(STORED | {"certificate": STORED["certificate"] | {"threshold": math.nan}}), "threshold"),
        (json.dumps(STORED | {"step_risk": STORED["step_risk"] | {"knots": []}}), "knots"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_refused(tmp_path, text, words):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=words):
        Agent(calibration=tmp_path / "c.json")


def test_shipped_step_risk_steers_its_own_model(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "SHIPPED", tmp_path)
    edited(tmp_path, "steps", confidence=None, certificate=None)
    edited(tmp_path, "sums")

    def first_step(**settings):
        with Agent(**{"backend": backend()} | settings) as agent:
            result = solve_with(agent, "Add 100 and 4.", temperature=0.9)
        step = result.trajectory.steps[0]
        return step.risk == step_risk(step.signals), result.notes, result.confidence

    assert first_step() == (False, [], None)
    assert first_step(backend=backend(dtype="int8")) == (True, [UNFITTED], None)
    assert first_step(calibration="none") == (True, [], None)
    assert make_spec(calibration="sums").policy_name == "majority:n=3"
    with pytest.raises(InputError, match="one of: steps, sums, none"):
        Agent(calibration="sum")


@pytest.fixture
def two_models(tmp_path, monkeypatch):
    """`sums` ships for the scripted model and for another; `places` for the other alone."""
    monkeypatch.setattr(file, "SHIPPED", tmp_path)
    edited(tmp_path, "sums", notes=["the first"])
    record = json.loads(FIXTURE.read_text())
    record["fingerprint"]["model"] |= {"model": "maker/large", "revision": "r2"}
    (tmp_path / "large").mkdir()
    for name in ("sums", "places"):
        edited(tmp_path / "large", name, fingerprint=record["fingerprint"], notes=[f"{name}, large"])


@pytest.mark.parametrize(
    ("name", "model", "note"),
    [
        ("sums", None, "the first"),
        ("sums", "maker/large", "sums, large"),
        ("sums", "/models/large/", "sums, large"),
        ("sums", "maker/another", "the first"),
        ("places", None, "places, large"),
    ],
)
def test_a_shipped_name_resolves_by_model(two_models, name, model, note):
    assert load_calibration(name, model).notes == [note]


def test_agents_and_runs_resolve_a_shipped_name_by_their_model(two_models):
    with Agent(backend=backend(model="maker/large", revision="r2"), calibration="sums") as agent:
        assert "sums, large" in agent.solve("Add 100 and 4.").notes
    (arm,) = Sweep.make("rows.jsonl", {"model": "maker/large", "calibration": "sums"}).arms()
    assert arm.calibration.notes == ["sums, large"]


def test_every_shipped_calibration_still_matches_its_policy_and_task():
    for path in file.shipped_files():
        setup = load_calibration(path).fingerprint.setup
        assert make_spec(setup.task.name, calibration=path).binding
    assert make_spec("math", calibration=FIXTURE).binding


def test_word_problems_was_certified_under_the_step_risk_that_ships():
    certified, steering = map(file.load_calibration, ("word-problems", "step-risk"))
    assert certified.step_risk == steering.step_risk
    assert certified.certificate.rows == 400


def test_the_default_model_has_its_own_word_problems():
    model = "HuggingFaceTB/SmolLM3-3B"
    certified = load_calibration("word-problems", model)
    assert certified.fingerprint.model.model == model
    assert (certified.certificate.max_error, certified.certificate.rows) == (0.1, 300)
    assert load_calibration("word-problems").fingerprint.model.model == "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def test_the_commands_take_a_calibration(tmp_path, monkeypatch):
    record = json.loads(FIXTURE.read_text())
    record["fingerprint"]["setup"]["settings"]["effort"] = "low"
    record["fingerprint"]["model"]["backend"] = "local"
    opened = []
    monkeypatch.setattr(
        "demur.runtime.opening.open_backend", lambda *given: opened.append(given) or backend(backend="local")
    )
    flags = ["--calibration", edited(tmp_path, **record)]
    shown = json.loads(command("solve", "Add 100 and 4.", "--json", *flags).stdout)
    assert (opened[0][0], opened[0][1].revision) == ("scripted", "r1")
    assert shown["certificate"].keys() == {"max_error", "level", "coverage", "rows"}
    monkeypatch.setattr("demur.cli.line_editor.lines", lambda _: ["Add 100 and 4."])
    assert f"({min(shown['confidence'], 0.99):.0%} confidence)" in command("chat", *flags).stdout
    assert command("solve", "Add 100 and 4.", "--task", "general", *flags).exit_code == 2


def test_applying_loads_no_fitting_library():
    code = f"import sys, demur.planning.spec as s; s.make_spec(calibration={str(FIXTURE)!r})"
    code += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"sklearn", "demur.calibration"} & set(loaded.split())


def test_the_rule_takes_the_default_models_larger_perturbation_as_typical_of_it():
    def risk(model, **settings):
        info = replace(backend().info, model=model)
        return make_plan(make_spec(**settings), info).risk([Step(0, signals={"adversarial": 0.008})])

    assert risk(DEFAULT_MODEL) < 0.35 < risk("another") == risk(DEFAULT_MODEL, rule_version=1)


@pytest.mark.parametrize("precision", ["unquantised", "int8"])
def test_a_calibration_supplies_its_precision_even_for_the_default_model(precision):
    fitted = load_calibration("word-problems")
    model = fitted.fingerprint.model.model_copy(update={"model": DEFAULT_MODEL, "precision": precision})
    fitted = fitted.model_copy(update={"fingerprint": fitted.fingerprint.model_copy(update={"model": model})})
    for given in (None, DEFAULT_MODEL):
        assert fitted.model_to_load(given, {"dtype": "auto"})[1]["dtype"] == precision


def test_a_calibration_made_with_no_known_revision_holds_for_the_model_of_its_name():
    now = load_calibration("word-problems").fingerprint.model
    made = now.model_copy(update={"revision": None})
    assert made.differences(now, signals=True) == []
    assert made.differences(now.model_copy(update={"model": "another"}), signals=True)
    assert now.differences(now.model_copy(update={"revision": "other"}), signals=True)


@pytest.mark.parametrize("policy", ["mcts", "deepconf", "beam", "best-of-n", "particle-filter", "early-stop"])
def test_only_a_policy_that_reads_risk_is_told_that_it_is_unfitted(policy):
    plan = make_plan(make_spec(policy=policy), backend().info)
    assert (UNFITTED in plan.notes) == (policy == "early-stop")
