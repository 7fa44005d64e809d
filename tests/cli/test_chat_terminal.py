"""The chat as it is typed and seen, in a pseudo-terminal."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("termios")

from pseudo_terminal import Terminal

LONG = "I am away on Friday, so please go ahead without me, and send me the notes when you have a moment."
EMAIL = f"**Subject:** Friday\n\nDear Sam,\n\n{LONG}\n\nBest wishes,\nAl <al@example.org> [/red] \x1b[2J"
PROGRAM = f"""
import demur.runtime.opening
from demur.cli.main import main
from scripted import Say, Scripted, slips_once

def script(question, lines, job):
    if "e-mail" in question:
        return {EMAIL!r}
    if "for ever" in question:
        backend.delay = 0.05
        return f"And then came day {{'x' * len(lines)}}.\\n"
    if "pears" in question:
        return "The answer is 12." if job.temperature else "The answer is 11."
    return slips_once(question, lines, job)

backend = Scripted(script)
demur.runtime.opening.open_backend = lambda *_: backend
main()
"""


def chat(*flags):
    path = [str(Path(__file__).parents[1] / "support"), *sys.path]
    return Terminal(PROGRAM, ["chat", *flags], PYTHONPATH=":".join(filter(None, path)))


def say(terminal, line):
    """What is left on the screen between this line and the next prompt."""
    before = terminal.read_until(lambda screen: screen.endswith("›"))
    terminal.type(f"{line}\r")
    after = terminal.read_until(lambda screen: screen.endswith("\n›") and len(screen) > len(before))
    return after.removeprefix(f"{before} {line}\n").removesuffix("\n\n›").splitlines()


def test_a_conversation_from_its_first_line_to_the_next_day():
    with chat("--calibration", "none", "--effort", "low") as terminal:
        folded, *reply = say(terminal, "Add 3 and 4.")
        assert folded.startswith("▸ 1 attempt, 1 step redone · ") and folded.endswith("/why")
        assert reply == ["3 + 4 = 7", "The answer is 7.", "Answer: 7"]
        assert "3 + 4 = 8" in terminal.output and "3 + 4 = 8" not in terminal.screen

        why = " ".join(" ".join(say(terminal, "/why")).split())
        assert "✗ 3 + 4 = 8" in why and "✓ the reply: " in why
        assert "slope How fast entropy has risen" in why

        _, *email = say(terminal, "Write an e-mail.")
        signature = r"Al <al@example.org> [/red] \x1b[2J"
        assert email == ["Subject: Friday", "", "Dear Sam,", "", LONG, "", "Best wishes,", signature]
        assert "\x1b[1mSubject:" in terminal.output and "\x1b[2J" not in terminal.output

        assert say(terminal, "How many pears?")[-1] == "Answer: 11"
        assert say(terminal, "Are you sure?")[-3:] == [
            "The answer did not hold: 3 of 3 new attempts give 12, not 11.",
            "The answer is 12.",
            "Answer: 12",
        ]

        terminal.type("Go on for ever.\r")
        terminal.read_until(lambda screen: "day x" in screen)
        terminal.type("typed ahead\r")
        terminal.read_until(lambda screen: "day xxxxxx" in screen)
        assert "typed ahead" not in terminal.output
        terminal.type("\x03")
        assert "day x" in terminal.read_until(lambda screen: screen.endswith("Stopped.\n\n›"))
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0

    with chat("--continue") as terminal:
        screen = terminal.read_until(lambda screen: screen.endswith("\n›"))
        assert "of 3 turns. The last was:\n› How many pears?\nThe answer is 12.\n" in screen
        assert "The answer held: 5 of 5 new attempts also give 12." in say(terminal, "/retry")
