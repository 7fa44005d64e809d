"""Making a calibration, from problems and from run folders."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import sums
from runs import demur as command
from scripted import Scripted, solve_with
from sweeps import run

import demur
from demur import Agent, DemurError, InputError, Task, load_trajectories
from demur.calibration.splits import question_hash
from demur.core.risk_rule import step_risk

SPLIT = {"fit_rows": "1-100", "certify_rows": "101-200", "max_error": 0.2}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    data, backend = sums.write(folder, sums.questions(200)), sums.model()
    return folder, sums.calibrate(data, folder / "c.json", backend=backend, **SPLIT), backend


def solve(calibration, rows, **settings):
    with Agent(backend=sums.model(), calibration=calibration, **settings) as agent:
        return agent.solve_many([question for question, _ in rows])


def test_the_certificate_counts_what_the_agent_does_on_the_second_split(made):
    folder, calibrated, _ = made
    rows, certificate = sums.questions(100, start=100), calibrated.calibration.certificate
    results = solve(folder / "c.json", rows)
    answers = [(r.answer, answer) for r, (_, answer) in zip(results, rows, strict=True) if r.answer]
    assert (len(answers), sum(a != b for a, b in answers)) == (certificate.answered, certificate.wrong)
    stated = {"max_error": 0.2, "level": 0.95, "coverage": len(answers) / 100, "rows": 100}
    assert all(result.certificate == stated for result in results)
    assert calibrated.held_out.auroc > 0.75
    assert set(calibrated.calibration.step_risk.problems) == {
        question_hash(q) for q, _ in sums.questions(100)
    }


def test_signals_are_weighed_against_their_cost(tmp_path):
    settings = {"backend": sums.model(), "policy": "self-correct:perturb=first", "fit": "step-risk"}
    made = sums.calibrate(sums.write(tmp_path, sums.questions(100)), tmp_path / "c.json", **settings)
    worth = {w.source: w for w in made.step_risk.signals}
    assert worth["entropy"].alone > 0.8 > 0.6 > worth["adversarial"].alone
    greedy = solve("none", sums.questions(100), policy="greedy", scorers="adversarial")
    assert worth["adversarial"].tokens == pytest.approx(np.mean([r.usage.scoring_tokens for r in greedy]))
    assert worth["entropy"].tokens == 0


def test_fitted_risk_keeps_the_unfitted_rules_scale(made):
    (plain,) = (made[0] / "c.json.runs").glob("rollouts-*")
    paths = [t.path(s.id) for t in load_trajectories(plain) for s in t.steps if s.branch == 0]
    fitted = [made[1].calibration.step_risk.of(path) for path in paths]
    rule = [step_risk(path[-1].signals) for path in paths]
    assert fitted != pytest.approx(rule, abs=0.02)
    levels = np.linspace(0.1, 0.9, 9)
    assert np.quantile(fitted, levels) == pytest.approx(np.quantile(rule, levels), abs=0.02)


def test_no_step_is_drawn_twice_and_a_second_go_needs_no_model(made, tmp_path):
    folder, _, backend = made
    drawn = [(j.prefix, j.seed * bool(j.temperature), j.banned) for j in backend.jobs if hasattr(j, "prefix")]
    assert len(drawn) == len(set(drawn)) and backend.closed
    again = sums.model()
    sums.calibrate(
        folder / "sums.jsonl", tmp_path / "c.json", runs=folder / "c.json.runs", backend=again, **SPLIT
    )
    assert not again.jobs
    assert (tmp_path / "c.json").read_bytes() == (folder / "c.json").read_bytes()


def test_a_run_folder_keeps_the_step_risk_that_steered_it(made, tmp_path):
    folder, calibrated, _ = made
    (ran,) = (folder / "c.json.runs").glob("policy-*")
    flags = ["--fit-rows", "1-100", "--certify-rows", "101-200", "--max-error", 0.2]
    done = command("calibrate", ran, "--out", tmp_path / "c.json", *flags)
    assert (tmp_path / "c.json").read_bytes() == (folder / "c.json").read_bytes()
    for words in (
        "AUROC",
        "calibration error",
        "Risk against coverage",
        "votes",
        "Certified at the 95% level",
    ):
        assert words in done.stdout
    shown = json.loads(command("calibrate", ran, "--out", tmp_path / "c.json", "--json", *flags).stdout)
    assert shown["certificate"] == calibrated.certificate
    for more, words in [
        (["--fit", "both"], "other than the one that ran"),
        (["--temperature", 1], "calibrated as it ran"),
        (["--policy", "greedy"], "It holds: self-correct on math"),
        (["--certify-rows", "91-200", "--max-error", 0.2], "was fitted on 10 of the rows"),
    ]:
        refused = command("calibrate", ran, "--out", tmp_path / "d.json", *more)
        assert (refused.exit_code, words in refused.stderr) == (2, True)
    assert not (tmp_path / "d.json").exists()


def test_a_run_takes_its_settings_from_a_calibration_and_holds_to_it(made, tmp_path):
    folder, _, _ = made
    (ran,) = (folder / "c.json.runs").glob("policy-*")
    flags = ["--out", tmp_path / "run", "--replay", ran, "--limit", 30]
    assert command("run", folder / "sums.jsonl", *flags, "--calibration", folder / "c.json").exit_code == 0
    assert all(t.certificate and t.settings["task"] == "math" for t in load_trajectories(tmp_path / "run"))
    assert "another calibration" in command("run", folder / "sums.jsonl", *flags, "--task", "math").stderr
    assert "under a threshold" in command("calibrate", tmp_path / "run", "--out", tmp_path / "c.json").stderr


def test_a_run_without_fingerprints_and_with_several_seeds(tmp_path):
    data = sums.write(tmp_path, sums.questions(40))
    run(data, tmp_path / "run", sums.model, policy=["greedy", "majority:n=2"], task="math", seed=[0, 1])
    file = tmp_path / "run" / "run.json"
    manifest = json.loads(file.read_text())
    file.write_text(json.dumps({k: v for k, v in manifest.items() if k not in ("frozen", "numbers")}))
    with pytest.raises(InputError, match="Choose one with --policy"):
        demur.calibrate(tmp_path / "run")
    with pytest.warns(UserWarning, match="repeated under 2 seeds"):
        calibrated = demur.calibrate(tmp_path / "run", policy="majority:n=2")
    assert calibrated.out_of_fold.problems == 40
    assert len(solve(calibrated, sums.questions(1))[0].trajectory.finished) == 2


def test_without_answers_only_step_risk_is_fitted(tmp_path):
    data = sums.write(tmp_path, [(question, None) for question, _ in sums.questions(60)])
    calibrated = sums.calibrate(data, None, samples=4)
    assert not calibrated.step_risk.labelled
    rows = sums.questions(80, start=500)
    results = solve(calibrated, rows, policy="greedy", scorers="profile")
    risks = np.array([r.trajectory.steps[0].risk for r in results])
    wrong = np.array([r.answer != answer for r, (_, answer) in zip(results, rows, strict=True)])
    assert risks[wrong].mean() > risks[~wrong].mean() + 0.05
    assert all((r.confidence, r.certificate, r.notes) == (None, None, []) for r in results)
    with pytest.raises(InputError, match="need answers"):
        sums.calibrate(data, None, max_error=0.1)


def test_cannot_certify_is_a_result_that_advises_only_new_rows(tmp_path):
    data = sums.write(tmp_path, [*sums.questions(60), ("add 100  and 4.", "104")])
    with pytest.warns(UserWarning, match=r"1 rows repeat an earlier question \(id 61"):
        calibrated = sums.calibrate(data, None, policy="greedy", max_error=0.1)
    assert calibrated.summary.startswith("Cannot certify an error of at most 10.0%")
    assert "would void the guarantee" in calibrated.summary
    assert f"about {30 + calibrated.shortfall.more_rows:,} new labelled rows" in calibrated.summary
    assert "--coverage" not in calibrated.summary
    (result,) = solve(calibrated, sums.questions(1))
    assert result.certificate is None and result.confidence and "could not be certified" in result.notes[0]


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        (40, ["--certify-rows", "21-40"], "there are 20 to certify on. It takes 29 answered with no error"),
        (60, ["--certify-rows", "31-60", "--level", 0.99], "It takes 44"),
        (90, ["--fit-rows", "1-70"], "there are 20 to certify on"),
    ],
)
def test_too_few_rows_to_certify_are_refused_before_the_model_loads(
    tmp_path, monkeypatch, rows, flags, words
):
    monkeypatch.setattr("demur.experiments.runner.open_backend", lambda *_: pytest.fail("it was loaded"))
    data = sums.write(tmp_path, sums.questions(rows))
    refused = command("calibrate", data, "--out", tmp_path / "c.json", "--max-error", 0.1, *flags)
    assert refused.exit_code == 2
    assert words in " ".join(refused.stderr.split())


def test_no_rows_are_set_aside_for_a_certificate_that_cannot_pass(tmp_path):
    data = sums.write(tmp_path, sums.questions(57))
    with pytest.warns(UserWarning, match="give at least 58"):
        calibrated = sums.calibrate(data, None, policy="greedy", max_error=0.1)
    assert (calibrated.out_of_fold.problems, calibrated.held_out, calibrated.certificate) == (57, None, None)


def test_with_a_fallback_too_few_rows_are_a_warning_that_comes_first(tmp_path):
    data = sums.write(tmp_path, sums.questions(50))
    settings = {"policy": "greedy", "max_error": 0.1, "coverage": 0.5}
    backend = sums.model()
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=r"It takes 36.*--coverage"),
    ):
        sums.calibrate(data, None, backend=backend, **settings)
    assert not backend.jobs
    with pytest.warns(UserWarning, match="Too few rows") as said:
        assert sums.calibrate(data, None, **settings).certificate["max_error"] > 0.1
    assert len(said) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"limit": 10}, "Too few problems: 10"),
        ({"max_error": 10}, "write 0.1 for 10%"),
        ({"fit_rows": "1-30", "certify_rows": "30-40"}, "overlap"),
        ({"fit_rows": "1-50"}, "which are 1 to 40"),
        ({"fit_rows": "half"}, "as in 1-400"),
        ({"fit_rows": "1-40", "max_error": 0.1}, "No rows are left"),
        ({"seed": [0, 1]}, "one of each"),
        ({"colour": 1}, "colour: no such setting"),
        ({"out": "missing/c.json"}, "there is no folder"),
    ],
)
def test_bad_input_is_refused_before_the_model_runs(tmp_path, settings, words):
    data, backend = sums.write(tmp_path, sums.questions(40)), sums.model()
    with pytest.raises(InputError, match=words):
        sums.calibrate(data, **{"out": None, "backend": backend} | settings)
    assert not backend.jobs


def test_one_class_only_is_refused_and_the_runs_are_kept(tmp_path):
    data = sums.write(tmp_path, [(f"Is {n} even?", "1") for n in range(24)])
    with pytest.raises(InputError, match=r"24 right and 0 wrong.*harder problems"):
        sums.calibrate(
            data, tmp_path / "c.json", policy="greedy", backend=Scripted(lambda *_: "The answer is 1.")
        )
    assert len(load_trajectories(next((tmp_path / "c.json.runs").iterdir()))) == 24


def test_a_replay_that_lacks_steps_says_so(made, tmp_path):
    (rollouts,) = (made[0] / "c.json.runs").glob("rollouts-*")
    with pytest.raises(DemurError, match="Give --model"):
        sums.calibrate(
            made[0] / "sums.jsonl", None, backend=None, replay=rollouts, policy="majority:n=3", limit=30
        )


def test_a_backend_with_only_top_log_probs_has_its_own_calibration(tmp_path):
    def server():
        return sums.model(provides={"text", "top-log-probs"})

    calibrated = sums.calibrate(sums.write(tmp_path, sums.questions(40)), None, backend=server())
    with Agent(backend=server(), calibration=calibrated) as agent:
        assert solve_with(agent, "Add 100 and 4.", seed=1).confidence
    with pytest.raises(InputError, match=r"lacks was .*logits and is now none"):
        solve(calibrated, [])


def test_code_is_never_taken_from_the_file(tmp_path):
    policy = shutil.copy(Path(__file__).parents[2] / "examples" / "policy.py", tmp_path)
    own = {"task": Task(extract=lambda reply: reply.split()[-1].strip(".")), "policy": f"{policy}:TwoAgree"}
    problems = demur.load_problems(sums.write(tmp_path, sums.questions(60)))
    calibrated = sums.calibrate(problems, None, **own)
    assert solve(calibrated, sums.questions(1), **own)[0].confidence
    for left_out, words in (("task", "Pass that Task too"), ("policy", "Give that policy too")):
        with pytest.raises(InputError, match=words):
            solve(calibrated, [], **own | {left_out: None})
    Path(policy).write_text(Path(policy).read_text().replace("== 4", "== 5"))
    with pytest.raises(InputError, match="policy was TwoAgree"):
        solve(calibrated, [], **own)
