"""Run folders for the report's tests: from the scripted backend, or from trees written by hand."""

import hashlib
import json

import pytest
from scripted import Scripted
from typer.testing import CliRunner

from demur import Agent
from demur.cli.main import app
from demur.core.trajectory import Decision, Step, Trajectory, Trial, Usage
from demur.runtime.log import LogWriter

HOSTILE = "</script><script>window.hit=1</script><img src=x onerror=hit=1> [/red] \x1b[31m {{ x }} $x^$"


def demur(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def graded(t, problem, reference, policy="greedy", *, task="math", budget=None, seed=0):
    right = [tip.id for tip in t.finished if tip.answer is not None and tip.answer == reference]
    correct = None if reference is None else t.best_guess == reference
    t.trial = Trial(str(problem), policy, task, budget, seed, reference, correct, right)
    return t


def tree(steps, tip=0, status="answered", question="What is it?", tokens=10, **fields):
    """`steps` are keyword arguments of `Step`; one with an answer ends its branch."""
    made = []
    for place, given in enumerate(steps):
        text = given.get("text", f"Step {place}.")
        end = "stop" if "answer" in given else None
        made.append(
            Step(place, **{"text": text, "tokens": list(text), "end": end, "temperature": 0.7, **given})
        )
    guess = None if tip is None else made[tip].answer
    t = Trajectory(model="m", messages=[{"role": "user", "content": question}], steps=made, **fields)
    t.status, t.tip, t.best_guess = status, tip, guess
    t.usage = Usage(prompt_tokens=5, discarded_tokens=tokens, scoring_tokens=2, seconds=tokens / 10)
    if status == "answered":
        t.answer = guess
        t.decisions.append(Decision("answer", tip, "vote", tip))
        for step in t.path(tip):
            step.kept = True
    return t


def samples(problem, answers, policy="greedy", *, pick=0, reference="1", seed=0, budget=None, **fields):
    """Independent one-step branches, one for each character of `answers`."""
    t = tree([{"answer": answer} for answer in answers], pick, **fields)
    return graded(t, problem, reference, policy, seed=seed, budget=budget)


def solved(policy, problems=12, **settings):
    """What the real controller makes of some sums."""
    with Agent(backend=Scripted(), policy=policy, task="math", **settings) as agent:
        for n in range(problems):
            t = agent.solve(f"Ada has {n} apples and buys {n + 3} more. How many has she now?").trajectory
            budget, seed = settings.get("max_tokens"), settings.get("seed", 0)
            yield graded(t, n, str(2 * n + 3), policy, budget=budget, seed=seed)


def write_run(folder, trajectories, *, text=True, **manifest):
    trajectories = list(trajectories)
    trials = [t.trial for t in trajectories if t.trial]
    folder.mkdir(parents=True)
    defaults = {
        "format": 1,
        "model": "scripted",
        "revision": "r1",
        "dtype": "float32",
        "data": "sums.csv",
        "data_hash": "d",
        "rows": {trial.problem: hashlib.sha256(trial.problem.encode()).hexdigest() for trial in trials},
        "settings": {"temperature": 0.7},
        "policies": {trial.policy: "p" for trial in trials},
        "tasks": {trial.task: "t" for trial in trials},
        "packages": {"demur": "0.1.0"},
    }
    (folder / "run.json").write_text(json.dumps(defaults | manifest))
    writer = LogWriter(folder, text=text)
    for t in trajectories:
        writer.write(t)
    return folder


def arm(policy, answers, **fields):
    """A problem for each character of `answers`. "1" is right."""
    return [samples(problem, answer, policy, **fields) for problem, answer in enumerate(answers)]


def report(*arguments):
    result = demur("report", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def logged(folder, *trajectories, text=True):
    writer = LogWriter(folder / "log", text=text)
    for t in trajectories:
        writer.write(t)
    return writer.folder
