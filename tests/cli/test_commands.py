import json
import os
import subprocess
import sys

import pytest
from rich.console import Console
from scripted import Scripted, slips_once
from typer.testing import CliRunner

from demur import Agent, load_trajectories
from demur.cli.main import app
from demur.cli.transcript import Transcript

HOSTILE = "[/red] \x1b[2J\x1b]0;title\x07 :smile: {{ x }}"


def corrects_itself(question, lines, job):
    if "hello" in question:
        return f"Hi! {HOSTILE}"
    return slips_once(question, lines, job)


@pytest.fixture
def backend(monkeypatch):
    backend = Scripted(corrects_itself)
    monkeypatch.setattr("demur.runtime.opening.open_backend", lambda *_: backend)
    return backend


def demur(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def test_solve_puts_the_result_on_stdout_and_the_retraction_on_stderr(backend):
    ran = demur("solve", "-", stdin="Add 3 and 4.\r\n".encode("utf-16"))
    assert (ran.exit_code, ran.stdout) == (0, "3 + 4 = 7\nThe answer is 7.\nAnswer: 7\n")
    assert "took that back: 3 + 4 = 8 is false" in ran.stderr
    assert backend.chats[0][-1]["content"] == "Add 3 and 4."


def test_json_has_the_fixed_fields(backend):
    record = json.loads(demur("solve", "Add 3 and 4.", "--json").stdout)
    fields = "id status answer best_guess text reason confidence certificate usage steps decisions"
    assert set(fields.split()) <= record.keys()
    assert {"id", "parent", "text", "kept", "risk", "signals"} <= record["steps"][0].keys()
    assert {"action", "step", "reason"} <= record["decisions"][0].keys()
    total, _ = record["usage"].pop("total_tokens"), record["usage"].pop("seconds")
    assert (total, len(record["usage"])) == (sum(record["usage"].values()), 5)


def test_an_abstention_exits_with_3(backend):
    ran = demur("solve", "Add 3 and 4.", "--max-tokens", 3)
    assert (ran.exit_code, ran.stdout) == (3, "3 +\n\n[Cut off: the limit on tokens was reached.]\n")
    ran = demur("solve", "Add 3 and 4.", "--max-tokens", 3, "--task", "math")
    assert (ran.exit_code, ran.stdout.startswith("I don't know: I ran out")) == (3, True)


def test_a_crash_exits_with_1_and_is_logged(backend, tmp_path):
    backend.script = lambda *_: 1 / 0
    ran = demur("solve", "Add 3 and 4.", "--log-dir", tmp_path)
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert load_trajectories(tmp_path)[0].status == "failed"


def test_an_unwritable_log_folder_is_reported_and_the_answer_still_printed(backend, tmp_path):
    (tmp_path / "file").touch()
    ran = demur("solve", "Add 3 and 4.", "--log-dir", tmp_path / "file" / "logs")
    assert (ran.exit_code, ran.stdout.endswith("Answer: 7\n")) == (1, True)
    assert "Choose a writable log folder" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", " "], "question is empty"),
        (["solve", "x" * 5000], "no room in the model's context"),
        (["solve", "Hi", "--policy", "[/red]"], "Unknown policy '[/red]'"),
        (["solve", "Hi", "--signals", "entropy,luck"], "Unknown signal 'luck'"),
        (["solve", "Hi", "--task", "gone.toml"], "Cannot read gone.toml"),
        (["solve", "Hi", "--cache-gb", "0"], "cache_bytes"),
        (["show"], "Nothing has been logged"),
        (["show", "gone.jsonl"], "There is no log at gone.jsonl"),
        (["run", "gone.csv"], "--out"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(backend, arguments, message):
    ran = demur(*arguments)
    assert (ran.exit_code, ran.stdout, len(ran.stderr.splitlines())) == (2, "", 1)
    assert message in ran.stderr


@pytest.mark.model
@pytest.mark.parametrize(
    ("model", "status", "message"),
    [("./no/such/folder", 2, "Unknown model"), ("some/model", 1, "Check the network")],
)
def test_a_missing_model_is_told_apart_from_a_missing_network(model, status, message):
    command = [sys.executable, "-m", "demur", "solve", "Hi", "--model", model]
    ran = subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (status, 1)
    assert message in ran.stderr


def test_a_model_in_a_folder_runs_and_verbose_names_its_path(tiny_folder):
    flags = ["--max-tokens", 20, "--signals", "adversarial", "--json", "--verbose"]
    ran = demur("solve", "2+2", "--model", tiny_folder, *flags)
    assert json.loads(ran.stdout)["usage"]["scoring_tokens"] == 60
    assert "fast path" in ran.stderr


def test_show_finds_the_latest_or_an_id_in_the_default_log(backend):
    first = json.loads(demur("solve", "Add 3 and 4.", "--json").stdout)["id"]
    demur("solve", "hello")
    demur("solve", "hello, unlogged", "--no-log")
    assert "\nhello\n" in demur("show").stdout
    assert "backtrack: 3 + 4 = 8 is false" in demur("show", first[:6]).stdout
    assert demur("show", "zzz").exit_code == 2


def test_text_stays_text(backend):
    outputs = [demur("solve", f"hello {HOSTILE}"), demur("show"), demur("chat", stdin="hello\n/why\n")]
    for ran in outputs:
        assert r"[/red] \x1b[2J\x1b]0;title\x07 :smile: {{ x }}" in ran.stdout
        assert "\x1b" not in ran.output


def test_chat_remembers_only_what_was_finally_said(backend):
    ran = demur(
        "chat", stdin="Add 3 and 4.\n\nhello\n/reset\n/effort low\n/effort max\n/nope\n/help\nhello\n/why\n"
    )
    assert [m["content"] for m in backend.chats[1][-3:]] == [
        "Add 3 and 4.",
        "3 + 4 = 7\nThe answer is 7.",
        "hello",
    ]
    assert len(backend.chats[2]) == len(backend.chats[0])
    assert ran.exit_code == 0
    assert all(part in ran.stdout for part in ("Effort is low.", "/reset", "entropy"))
    assert all(part in ran.stderr for part in ("Unknown effort 'max'", "Unknown command /nope"))


def test_a_chat_that_outgrows_the_context_forgets_its_oldest_turns(tiny_folder):
    ran = demur("chat", "--model", tiny_folder, "--max-tokens", 2, stdin=("x" * 150 + "\n") * 6)
    assert (ran.exit_code, ran.stdout.count("[Cut off") + ran.stdout.count("I don't know")) == (0, 6)
    assert "oldest turns are forgotten" in ran.stderr


def test_on_a_screen_a_retracted_step_is_struck_out_with_its_reason():
    transcript, screen = Transcript(), Console(force_terminal=True, width=70)
    for event in list(Agent(backend=Scripted(corrects_itself)).stream("Add 3 and 4."))[:-1]:
        transcript.add(event)
    segments = [s for s in screen.render(transcript.render()) if s.text.strip()]
    assert [s.text.strip() for s in segments if s.style and s.style.strike] == ["3 + 4 = 8"]
    assert any("took that back: 3 + 4 = 8 is false: it makes 7" in s.text for s in segments)
