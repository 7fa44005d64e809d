"""The code of the README and the tutorials, run in order, with a scripted backend in the model's place."""

import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted import Scripted
from typer.testing import CliRunner

from demur import Agent, load_trajectories, testing
from demur.cli.main import app
from demur.core.jobs import Study

ROOT = Path(__file__).parents[1]
REPLIES = {
    "73 rows": "73 * 47 - 48 = 3383\nThe answer is 3383.",
    "marbles": "71 - 29 = 42\nThe answer is 42.",
    "charged": "billing",
    "error 500": "bug",
    "laptops": "3 * 700 = 2100\nThe answer is 2100.",
    "baker": "The answer is 17.",
    "pears": "The answer is 12.",
    "carp": "12 + 6 = 18\nThe answer is 18.",
    "Is that answer right?": "Yes",
}


def script(question, lines, job):
    reply = next((reply for cue, reply in REPLIES.items() if cue in question), "The answer is 1.")
    return reply.splitlines(keepends=True)[min(len(lines), reply.count("\n"))]


class WithStates(Scripted):
    """It also has hidden states, which turn by a right angle at each token."""

    def __init__(self):
        super().__init__(script, provides={"text", "logits", "weights", "embeddings", "gradients"})

    def _probe(self, job):
        if not isinstance(job, Study):
            return super()._probe(job)
        import torch

        states = [torch.eye(len(step.token_ids)) for step in job.trace.scored]
        return job.scorer.compute(job.trace, SimpleNamespace(hidden_states=lambda trace, layer: states))


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Runs a page's blocks. Returns what each printed, and the names that its Python defined."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run(page, backend=lambda: Scripted(script)):
        for user in ("runtime.opening", "experiments.runner"):
            monkeypatch.setattr(f"demur.{user}.open_backend", lambda *_: backend())
        printed, names = [], {}
        for language, code in re.findall(
            r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M
        ):
            if language == "python":
                exec(code, names)
                printed.append(capsys.readouterr().out)
            for command in re.findall(r"^(?:scripts/)?demur (.*)", code, re.M):
                ran = CliRunner().invoke(app, shlex.split(command), input="How many marbles, of 71 and 29?\n")
                assert ran.exit_code == 0, ran.output
                printed.append(ran.stdout)
        return printed, names

    return run


def test_the_readme(follow):
    (solved, printed), _ = follow("README.md")
    assert solved.endswith("Answer: 3383\n")
    assert printed == "answered 42 low-risk\n"


def test_the_chat_tutorial(follow):
    (chat, continued, solved, shown), _ = follow("docs/guide/chat.md")
    assert solved.endswith("Answer: 3383\n")
    assert "73 * 47 - 48 = 3383" in shown
    assert chat.endswith("Answer: 42\n") and continued.endswith("Answer: 42\n")


def test_the_apps_tutorial(follow):
    (solved, labels, rejected), _ = follow("docs/guide/apps.md")
    assert solved == "71 - 29 = 42\nThe answer is 42.\nanswered 42 low-risk\n"
    assert labels == "billing\nbug\n"
    assert rejected == "abstained check ['A refund is at most 1000.']\n"


def test_the_experiments_tutorial(follow):
    (_, ran, report, listed), names = follow("docs/guide/experiments.md")
    assert "demur report runs/first" in ran
    assert "TwoAgree" in report
    assert listed.splitlines()[:2] == ["1 ['17', '17'] True", "2 ['1', '1'] False"]

    def decisions(policy):
        with Agent(backend=Scripted(), policy=policy) as agent:
            return [agent.solve(f"Add {n} and 4.").trajectory.decisions for n in range(8)]

    assert decisions(names["TwoAgree"]) == decisions(runpy.run_path("examples/policy.py")["TwoAgree"])


@pytest.mark.model
def test_the_tutorial_on_own_parts(follow):
    page = "docs/guide/own-parts.md"
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    Path("parts.py").write_text("\n".join(blocks))
    (*_, report), _ = follow(page, WithStates)
    assert "Judged" in report
    assert Path("parts.png").read_bytes().startswith(b"\x89PNG")
    judged = {t.trial.problem: t for t in load_trajectories("runs/parts") if t.trial.policy.endswith("n=4")}
    assert [judged[row].trial.correct for row in "123"] == [False, True, False]  # the third shows no sum
    t = judged["2"]
    assert [len(t.asides(tip.id)) for tip in t.finished] == [1] * 4
    tokens = len(t.steps[0].token_ids)
    assert t.steps[0].signals["swing"] == pytest.approx(2**0.5 * (tokens - 1) / tokens)


@pytest.mark.parametrize(("policy", "ways"), [("ThinkIfSplit", {None, "algebra"}), ("Vetted", {None})])
def test_the_policies_of_the_reference(policy, ways):
    names = {}
    for code in re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/reference/policies.md").read_text(), re.S | re.M
    ):
        exec(code, names)
    backend = testing.Scripted(lambda asked: "Yes." if "right?" in asked else "The answer is 7.")
    with Agent(backend=backend, policy=names[policy]) as agent:
        result = agent.solve("Add 3 and 4.")
    assert result.answer == "7"
    assert {step.way for step in result.trajectory.steps} == ways
