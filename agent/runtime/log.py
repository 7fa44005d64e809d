"""The trajectory log: JSON Lines, one trajectory per line, one file per writer."""

from __future__ import annotations

import os
import threading
import uuid
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from demur.core.trajectory import Message, Trajectory
from demur.errors import InputError, LogWarning
from demur.search.controller import UNREADABLE
from demur.utils.validation import complaints

FORMAT = 1

RECENT_MESSAGES = 16
"""How much of a long chat a line repeats, when the writer has already logged the turn before."""

_REMEMBERED = 10_000
_TRAJECTORY = TypeAdapter(Trajectory)
_BOM = b"\xef\xbb\xbf"


def to_record(t: Trajectory, *, text: bool = True) -> dict[str, Any]:
    """A trajectory as the log stores it; without `text`, nothing that was asked or written is in it."""
    record = {"format": FORMAT, **_TRAJECTORY.dump_python(t)}
    record["usage"]["total_tokens"] = t.usage.total_tokens
    if not t.usage.other_models:  # readers of the first release take every value here for a number
        del record["usage"]["other_models"]
    if not text:
        record.update(messages=[], prompt_ids=[], text="", answer=None, best_guess=None, error=None, seed=0)
        record.update(notes=[note for note in t.notes if not note.startswith(UNREADABLE)])
        record.update(failed_checks=[], doubtful=[], probabilities=None)
        for step in record["steps"]:
            step.update(text="", preface="", tokens=[], token_ids=[], preface_ids=[], answer=None, seed=0)
            step.update(fault=step["fault"] and "fault", correction=None, rewrite=None, rewritten="")
            step.update(refusal=step["refusal"] and "refusal", prompt_ids=[], provisional=None)
            step.update(checks=[check | {"message": "", "rewrite": None} for check in step["checks"]])
            step.update(fields=[field | {"path": "", "value": "null"} for field in step["fields"]])
        for decision in record["decisions"]:
            if decision["action"] not in ("answer", "abstain"):
                decision["reason"] = ""
    return record


def to_line(record: dict[str, Any]) -> bytes:
    return to_json(record, inf_nan_mode="null") + b"\n"


class LogWriter:
    """Appends to a file of its own in `folder`. After a failed write it starts another file."""

    def __init__(self, folder: str | os.PathLike[str], *, text: bool = True) -> None:
        self.folder, self.text = Path(folder).expanduser(), text
        self._path: Path | None = None
        self._conversations: dict[int, None] = {}
        self._lock = threading.Lock()

    def write(self, t: Trajectory) -> None:
        self.append(to_record(self._without_old_turns(t), text=self.text))
        with self._lock:
            self._conversations[_digest(t.messages)] = None
            if len(self._conversations) > _REMEMBERED:
                del self._conversations[next(iter(self._conversations))]

    def _without_old_turns(self, t: Trajectory) -> Trajectory:
        """Each turn holds the whole conversation, so a log would grow with the square of its length."""
        older = len(t.messages) - RECENT_MESSAGES
        if older <= 0 or _digest(t.messages[:-2]) not in self._conversations:
            return t
        return replace(t, messages=t.messages[older:], omitted_messages=older, prompt_ids=[])

    def append(self, record: dict[str, Any]) -> None:
        """Raises `OSError` if the line was not written whole."""
        line = to_line(record)
        with self._lock:
            name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}.jsonl"
            path, self._path = self._path or self.folder / name, None
            self.folder.mkdir(parents=True, exist_ok=True)
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(line)
            self._path = path


def _digest(messages: list[Message]) -> int:
    return hash(tuple((message["role"], message["content"]) for message in messages))


def log_files(path: str | os.PathLike[str]) -> list[Path]:
    """The file itself, or the logs in a log folder or run folder, oldest first."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no log at {path}. Check the path.")
    return sorted(path.glob("*.jsonl")) if path.is_dir() else [path]


def read_trajectories(path: str | os.PathLike[str]) -> Iterator[Trajectory]:
    """One trajectory at a time. A line that a crash cut short is skipped with a `LogWarning`."""
    for file in log_files(path):
        try:
            with file.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    t = _parse(line.removeprefix(_BOM).strip(), f"{file}, line {number}")
                    if t:
                        yield t
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def load_trajectories(path: str | os.PathLike[str]) -> list[Trajectory]:
    """Read logged trajectories. A line that a crash cut short is skipped with a `LogWarning`.

    Args:
        path: A log file, a log folder or a run folder.

    Returns:
        The trajectories, oldest first.

    Raises:
        InputError: The path holds no log, a damaged one, or one of a later format.

    Example:
        >>> wrong = [t for t in load_trajectories("runs/first") if not t.trial.correct]
    """
    return list(read_trajectories(path))


def _parse(line: bytes, where: str) -> Trajectory | None:
    if not line:
        return None
    try:
        record = from_json(line)
    except ValueError:
        if not line.startswith(b'{"format":'[: len(line)]):
            raise InputError(f"{where} is not a trajectory. Give a log that Demur wrote, as UTF-8.") from None
        warnings.warn(f"{where} was cut short, and is skipped.", LogWarning, stacklevel=2)
        return None
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(
            f"{where} is not a trajectory: it has no format number. Give a log that Demur wrote."
        )
    if version > FORMAT:
        raise InputError(f"{where} has format {version}; this release reads up to {FORMAT}. Upgrade Demur.")
    try:
        t = _TRAJECTORY.validate_python(record)
    except ValidationError as error:
        raise InputError(f"{where} is damaged: {complaints(error)}. Remove that line.") from None
    if any(s.id != i or not (s.parent is None or 0 <= s.parent < i) for i, s in enumerate(t.steps)):
        raise InputError(f"{where} is damaged: its steps do not form a tree. Remove that line.")
    for step, stored in zip(t.steps, record.get("steps", ()), strict=True):
        if "risk_measured" not in stored:
            step.risk_measured = bool(step.signals) or step.risk == 1
    return t
