"""A conversation: its history and its slash commands."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import cast, get_args

from demur.cli.conclusion import conclude
from demur.cli.live import follow
from demur.cli.terminal import complain, console, note
from demur.cli.tree import print_tree
from demur.core.events import Result
from demur.core.trajectory import Message, Trajectory
from demur.errors import DemurError, PromptTooLongError
from demur.planning.planner import Planner
from demur.planning.settings import Effort
from demur.runtime.runtime import Runtime
from demur.tasks.conversation import as_messages

HELP = """\
/why             the last answer's tree and signals
/effort [LEVEL]  show or set the effort: low, medium or high
/reset           forget the conversation
/help            this list
/quit            leave (or Ctrl-D)
Alt-Enter starts a new line. Ctrl-C stops an answer."""


class Dialogue:
    def __init__(self, runtime: Runtime, planner: Planner, timeout: float | None) -> None:
        self.runtime = runtime
        self.planner = planner
        self.timeout = timeout
        self.effort = planner.default.settings.effort
        self.history: list[Message] = []
        self.last: Trajectory | None = None

    def hold(self, turns: Iterable[str]) -> None:
        for turn in filter(None, map(str.strip, turns)):
            if turn in ("/quit", "/exit"):
                return
            try:
                if command := re.fullmatch(r"/([a-z]+)(?: +(\S+))?", turn):
                    self._command(command[1], command[2])
                else:
                    self._reply(turn)
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                note("Stopped.")
            except DemurError as error:
                if not sys.stdin.isatty():
                    raise  # a script must not take a missing reply for success
                self.last = error.trajectory or self.last
                complain("Error", str(error))

    def _command(self, name: str, argument: str | None) -> None:
        out = console()
        match name:
            case "why" if self.last:
                print_tree(out, self.last)
            case "why":
                out.print("There is no answer to explain yet.")
            case "effort" if argument in (None, *get_args(Effort)):
                self.effort = cast(Effort, argument or self.effort)
                out.print(f"Effort is {self.effort}.")
            case "effort":
                complain("Error", f"Unknown effort {argument!r}. Choose low, medium or high.")
            case "reset":
                self.history, self.last = [], None
                out.print("The conversation is forgotten.")
            case "help":
                out.print(HELP)
            case _:
                complain("Error", f"Unknown command /{name}. /help lists them.")

    def _reply(self, question: str) -> None:
        asked = {"role": "user", "content": question}
        result, history = self._solve(asked)
        conclude(result)
        self.last = result.trajectory
        info = self.runtime.info
        used = len(self.last.prompt_ids) + result.usage.kept_tokens
        if used > 0.75 * info.longest:
            history = _later_half(history)
        if len(history) < len(self.history):
            note("The conversation outgrew the model's context, so its oldest turns are forgotten.")
        self.history = [*history, asked, {"role": "assistant", "content": result.text}]

    def _solve(self, asked: Message) -> tuple[Result, list[Message]]:
        """The result, and as much of the history as fitted before the question."""
        history = self.history
        plan = self.planner.plan(self.effort)
        while True:
            try:
                events = self.runtime.stream(plan, as_messages([*history, asked]), self.timeout)
                return follow(events), history
            except PromptTooLongError:
                if not history:
                    raise
                history = _later_half(history)


def _later_half(history: list[Message]) -> list[Message]:
    return history[len(history) - len(history) // 4 * 2 :]
