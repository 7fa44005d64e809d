"""A conversation: its turns and its slash commands."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import cast, get_args

from demur.cli.attachments import Attachment, read_attachment
from demur.cli.conclusion import fold_working, print_reply, print_result
from demur.cli.doubt import is_doubt
from demur.cli.finding import finding
from demur.cli.live import follow
from demur.cli.recheck import ATTEMPTS, Claim, Recheck, recheck_plan
from demur.cli.saved_chat import Conversation, Turn, save_conversation
from demur.cli.step_text import counted
from demur.cli.terminal import complain, console, note
from demur.cli.tree import print_tree
from demur.core.events import Result, excerpt
from demur.core.trajectory import Trajectory
from demur.errors import DemurError, InputError, PromptTooLongError
from demur.planning.plan import Plan
from demur.planning.planner import Planner
from demur.planning.settings import Effort
from demur.runtime.runtime import Runtime
from demur.search.prompting import check_room, make_prompt
from demur.tasks.conversation import as_messages

HELP = """\
/retry           check the last answer with new attempts (or say "Are you sure?")
/why             the working behind the last answer
/file PATH       read a text file, to ask about it
/effort [LEVEL]  show or set the effort: low, medium or high
/reset           forget the conversation
/help            this list
/quit            leave (or Ctrl-D); `demur chat --continue` comes back to it
Alt-Enter starts a new line. Ctrl-C stops an answer."""

_COMMAND = re.compile(r"/(file)\s+(.+)|/([a-z]+)(?: +(\S+))?", re.S)


class Dialogue:
    def __init__(
        self,
        runtime: Runtime,
        planner: Planner,
        timeout: float | None,
        conversation: Conversation,
        saved: Path | None,
    ) -> None:
        self.runtime = runtime
        self.planner = planner
        self.timeout = timeout
        self.conversation = conversation
        self.saved = saved
        self.effort = planner.default.settings.effort
        self.files: list[Attachment] = []
        """Those that wait for the next question."""
        self.unanswered: str | None = None
        """The last question, if it was stopped or failed."""
        self.last: tuple[Trajectory, str] | None = None
        """What /why shows, and its question as it was typed."""

    @property
    def turns(self) -> list[Turn]:
        return self.conversation.turns

    def hold(self, lines: Iterable[str]) -> None:
        self._recall()
        for line in filter(None, map(str.strip, lines)):
            if line in ("/quit", "/exit"):
                return
            try:
                self._take(line)
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                note("Stopped.")
            except DemurError as error:
                if not sys.stdin.isatty():
                    raise  # a script must not take a missing reply for success
                if error.trajectory and error.trajectory.steps:
                    self.last = (error.trajectory, self.unanswered or self.turns[-1].question)
                complain("Error", str(error))

    def _recall(self) -> None:
        if self.turns:
            turn = self.turns[-1]
            note(f"Continuing a conversation of {counted(len(self.turns), 'turn')}. The last was:")
            note(f"› {excerpt(turn.question, 200)}")
            print_reply(turn.reply, console(stderr=True))

    def _take(self, line: str) -> None:
        command = _COMMAND.fullmatch(line)
        if command:
            self._command(command[1] or command[3], command[2] or command[4])
        elif self._doubts(line):
            self._retry()
        else:
            self._reply(line)

    def _doubts(self, line: str) -> bool:
        """To a task that extracts or sorts, every line is input, and so is the question about a file."""
        task = self.planner.default.task
        if task.typed or task.choices:
            return False
        if self.unanswered:
            return is_doubt(line, "")
        return bool(self.turns) and not self.files and is_doubt(line, self.turns[-1].reply)

    def _command(self, name: str, argument: str | None) -> None:
        out = console()
        match name:
            case "retry":
                self._retry()
            case "why":
                self._explain()
            case "file" if argument:
                self._attach(argument)
            case "file":
                raise InputError("Name the file, as in /file notes.txt.")
            case "effort" if argument in (None, *get_args(Effort)):
                self.effort = cast(Effort, argument or self.effort)
                out.print(f"Effort is {self.effort}.")
            case "effort":
                complain("Error", f"Unknown effort {argument!r}. Choose low, medium or high.")
            case "reset":
                self._reset()
                out.print("The conversation is forgotten.")
            case "help":
                out.print(HELP)
            case _:
                complain("Error", f"Unknown command /{name}. /help lists them.")

    def _explain(self) -> None:
        out = console()
        if self.last:
            print_tree(out, *self.last)
        elif self.turns:
            out.print(f"That answer is from an earlier chat. See `demur show {self.turns[-1].trajectory}`.")
        else:
            out.print("There is no answer to explain yet.")

    def _attach(self, path: str) -> None:
        file = read_attachment(path)
        files = [*(other for other in self.files if other != file), file]
        messages = as_messages([Turn("?", files).asked])
        prompt = make_prompt(self.planner.plan(self.effort), self.runtime.backend, messages)
        try:
            check_room(len(prompt.ids), self.runtime.info)
        except PromptTooLongError as error:
            raise InputError(f"{file.name} is too long for the model. {error}") from None
        self.files = files
        self.unanswered = None
        note(f"Read {file.name} ({counted(len(file.text.split()), 'word')}). Ask about it.")

    def _reset(self) -> None:
        had_turns = bool(self.turns)
        self.turns.clear()
        self.files = []
        self.unanswered = self.last = None
        if had_turns:  # otherwise what is saved is another conversation
            self._save()

    def _reply(self, question: str) -> None:
        self.unanswered = question
        turn = Turn(question, self.files)
        result, history = self._solve(self.planner.plan(self.effort), self.turns, turn)
        self.files = []
        self.unanswered = None
        turn.reply = result.text
        turn.claim = Claim.of(result)
        self._remember(history, turn, result)
        fold_working(result, "/why")
        print_result(result)

    def _retry(self) -> None:
        if self.unanswered:
            self._reply(self.unanswered)
        elif self.turns:
            self._check_again(self.turns[-1])
        else:
            console().print("There is no answer to check yet.")

    def _check_again(self, turn: Turn) -> None:
        """What it finds takes the reply's place, and the words of doubt are not part of the conversation."""
        plan = self.planner.plan(self.effort)
        check = Recheck(turn.claim, ATTEMPTS[self.effort], plan.task.same, self.runtime.info.continues)
        turn.checks += 1
        note(f"Checking with {check.attempts} new attempts at “{excerpt(turn.question, 60)}”")
        result, history = self._solve(recheck_plan(plan, check, turn.checks), self.turns[:-1], turn)
        t = result.trajectory
        replaces = turn.claim is None or not check.count(t).obstacle
        if replaces:
            turn.reply = result.text
            turn.claim = Claim.of(result) or turn.claim
        self._remember(history, turn, result)
        fold_working(result, "/why")
        console(stderr=t.typed).print(finding(check, t), soft_wrap=True)
        if replaces:
            print_result(result)

    def _solve(self, plan: Plan, history: list[Turn], turn: Turn) -> tuple[Result, list[Turn]]:
        """The result, and as much of the history as fitted before the question."""
        while True:
            before = [message for earlier in history for message in earlier.messages]
            try:
                events = self.runtime.stream(plan, as_messages([*before, turn.asked]), self.timeout)
                return follow(events), history
            except PromptTooLongError:
                if not history:
                    raise
                history = _later_half(history)

    def _remember(self, history: list[Turn], turn: Turn, result: Result) -> None:
        self.last = (result.trajectory, turn.question)
        turn.trajectory = result.trajectory.id
        used = len(result.trajectory.prompt_ids) + result.usage.kept_tokens
        if used > 0.75 * self.runtime.info.longest:
            history = _later_half(history)
        earlier = [each for each in self.turns if each is not turn]
        forgotten = earlier[: len(earlier) - len(history)]
        if forgotten:
            names = ", ".join(file.name for each in forgotten for file in each.files)
            too = f", and with them {names}" if names else ""
            note(f"The conversation outgrew the model's context, so its oldest turns are forgotten{too}.")
        self.conversation.turns = [*history, turn]
        self._save()

    def _save(self) -> None:
        if self.saved is None:
            return
        try:
            save_conversation(self.conversation, self.saved)
        except OSError as error:
            cause = f"cannot write to {self.saved.parent} ({error.strerror})"
            complain("Warning", f"This conversation will not be saved for --continue: {cause}.")
            self.saved = None


def _later_half(history: list[Turn]) -> list[Turn]:
    return history[len(history) - len(history) // 2 :]
