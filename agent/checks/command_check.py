"""The check that runs a program of the user's on the reply."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from demur.core.checks import Attempt, CannotCheck, Check
from demur.errors import InputError

_SHOWN = 1800  # bytes, from the end of what it printed
_POLL = 0.01  # seconds


def command(argv: Sequence[str | os.PathLike[str]], *, seconds: float = 60.0) -> Check:
    """Run a program, with the reply on its standard input and no shell.

    It passes on exit status 0, and otherwise rejects with what was printed. With an `output`, the program
    reads the value's JSON. It runs with your rights and in no sandbox.

    Args:
        argv: The program and its arguments.
        seconds: After this long the program is killed, and the reply could not be checked.

    Returns:
        A check on the finished reply.

    Example:
        >>> agent.solve("Write a haiku.", checks=[checks.command(["python", "count_syllables.py"])]).status
        'answered'
    """
    if isinstance(argv, str | bytes) or not isinstance(argv, Sequence) or not argv:
        raise InputError('checks.command takes a list, such as ["python", "check.py"]. It uses no shell.')
    if not all(isinstance(word, str | os.PathLike) for word in argv):
        raise InputError("Each item that checks.command is given must be a string or a path.")
    if not seconds > 0:
        raise InputError("The time limit of checks.command must be above 0.")
    words = [os.fspath(word) for word in argv]
    if shutil.which(words[0]) is None:
        raise InputError(f"checks.command finds no program {words[0]!r}. Check its name, or give its path.")
    return Check(_Command(words, seconds), name=Path(words[0]).name)


@dataclass(frozen=True)
class _Command:
    argv: list[str]
    seconds: float

    async def __call__(self, attempt: Attempt) -> str | None:
        """Files stand in for pipes, so a program that reads nothing or prints without end blocks nothing."""
        step = attempt.step
        is_typed = attempt.value is not None or (step and (step.in_value or step.fields))
        reply = attempt.answer if is_typed else attempt.text
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
            given.write(f"{reply}\n".encode(errors="replace"))
            given.seek(0)
            status = await self._run(given.fileno(), printed.fileno())
            printed.seek(max(0, printed.seek(0, os.SEEK_END) - _SHOWN))
            message = printed.read().decode(errors="replace").strip()
        return None if status == 0 else message or f"{self.argv[0]} exited with status {status}."

    async def _run(self, given: int, printed: int) -> int:
        """It is polled, since not every event loop can wait for a process."""
        process = psutil.Popen(self.argv, stdin=given, stdout=printed, stderr=subprocess.STDOUT)
        try:
            async with asyncio.timeout(self.seconds):
                while process.poll() is None:
                    await asyncio.sleep(_POLL)
        except TimeoutError:
            raise CannotCheck(f"{self.argv[0]} ran for more than {self.seconds:g} s.") from None
        finally:
            if process.poll() is None:
                _kill(process)
        return int(process.returncode)


def _kill(process: psutil.Popen) -> None:
    for each in [*process.children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
