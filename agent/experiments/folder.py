"""The run folder: `run.json` says what was run, and trajectory logs are appended to as problems end."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel

from demur.core.backend import ModelInfo
from demur.core.trajectory import Trajectory
from demur.errors import DemurError, InputError
from demur.risk.calibration import Calibration
from demur.risk.fingerprint import Fingerprint
from demur.runtime.log import LogWriter, log_files, read_trajectories
from demur.utils.validation import checking

FORMAT = 1
MANIFEST = "run.json"
_LOCK = ".lock"


class Key(NamedTuple):
    """What a run has exactly one trajectory for."""

    problem: str
    policy: str
    task: str
    budget: int | None
    seed: int


class Frozen(BaseModel):
    """Exactly what an arm ran under, so that it can be calibrated later with no model."""

    fingerprint: Fingerprint
    calibration: str | None
    """A key of `Manifest.calibrations`; None for the unfitted rule."""


def arm_name(policy: str, task: str, budget: int | None) -> str:
    return f"{policy} on {task}" + (f" within {budget} tokens" if budget else "")


class Manifest(BaseModel):
    format: int = FORMAT
    model: str
    revision: str | None = None
    dtype: str = ""
    data: str = ""
    data_hash: str = ""
    rows: dict[str, str] = {}
    """A hash of each problem's question and answer, by id."""
    settings: dict[str, Any] = {}
    policies: dict[str, str] = {}
    """By name as typed; for a user's policy, a hash of its file."""
    tasks: dict[str, str] = {}
    packages: dict[str, str] = {}
    backend: ModelInfo | None = None
    """What a replay needs to know of the model."""
    numbers: dict[str, int] = {}
    """Each problem's row in the data file, from 1."""
    frozen: dict[str, Frozen] = {}
    """By `arm_name`."""
    calibrations: dict[str, Calibration] = {}
    parts: dict[str, dict[str, str]] = {}
    """By task, a hash of its schema and of each check and function."""
    grader: str | None = None
    """Its name and a hash of its code."""
    whole_rows: dict[str, str] = {}
    """A hash of all of each problem's columns, once a check or a grader may have read them."""

    def version_of(self, policy: str) -> int | None:
        """The version that a policy ran in here, or None if it has not run."""
        prints = (frozen.fingerprint.setup.policy for frozen in self.frozen.values())
        versions = [each.version for each in prints if each.name == policy]
        if versions:
            return versions[0]
        return 1 if policy in self.policies else None


def read_manifest(path: str | Path) -> Manifest:
    file = Path(path) / MANIFEST
    try:
        record = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path} is not a run folder ({MANIFEST}: {error.strerror}). Give the --out of a `demur run`."
        ) from None
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}. Restore it, or run again into a new folder.") from None
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{file} has format {version}; this release reads up to {FORMAT}. Upgrade Demur.")
    with checking(file, "Restore it, or run again into a new folder."):
        return Manifest.model_validate(record)


class RunFolder:
    """A folder held for writing by this process alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path) if (path / MANIFEST).exists() else None
        self.done: dict[Key, bool | None] = {}
        """Whether each answered or abstained problem was right."""
        self.failed: dict[Key, str] = {}
        self._log = LogWriter(path)
        self._stale: dict[Path, set[str]] = {}
        for file in log_files(path):
            self._scan(file)

    @classmethod
    @contextmanager
    def hold(cls, path: Path) -> Iterator[RunFolder]:
        """The lock is the operating system's, so a killed run leaves none behind."""
        lock = FileLock(path / _LOCK)
        try:
            path.mkdir(parents=True, exist_ok=True)
            names = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")}
            if names and MANIFEST not in names:
                raise InputError(f"{path} holds other files and is not a run folder. Give an empty --out.")
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is writing to {path}. Wait for it, or give another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {path}: {error.strerror}. Give another --out.") from None
        try:
            yield cls(path)
        finally:
            lock.release()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DemurError(
                f"Cannot write to {self.path}: {error.strerror}. What was finished is kept: put that right, "
                "and run the same command again."
            ) from None

    def save(self, manifest: Manifest) -> None:
        with self.writing():
            self.replace(self.path / MANIFEST, [manifest.model_dump_json(indent=1).encode()])
        self.manifest = manifest

    def add(self, t: Trajectory) -> None:
        with self.writing():
            self._log.write(t)
        self._note(t)

    def forget_failures(self, keys: set[Key]) -> None:
        """Remove the failures that are about to be tried again, and lines that a crash cut short."""
        ids = {self.failed.pop(key) for key in keys & self.failed.keys()}
        for file, stale in self._stale.items():
            if stale & (ids | {""}):
                with self.writing():
                    self.replace(file, _lines_without(file, ids | {""}))

    @staticmethod
    def replace(file: Path, parts: Any) -> None:
        """Write a file whole, or leave the old one."""
        draft = file.with_name(f".{file.name}.tmp")
        with draft.open("wb") as out:
            out.writelines(parts)
        draft.replace(file)

    def _scan(self, file: Path) -> None:
        with warnings.catch_warnings(record=True, action="always") as torn:
            stale = {t.id for t in read_trajectories(file) if not self._note(t)}
        self._stale[file] = stale | {""} if torn else stale

    def _note(self, t: Trajectory) -> bool:
        """False for a failure."""
        if t.trial is None:
            return True
        key = Key(*(getattr(t.trial, name) for name in Key._fields))
        if t.status in ("answered", "abstained"):
            self.done[key] = t.trial.correct
        else:
            self.failed[key] = t.id
        return key in self.done


def _lines_without(file: Path, ids: set[str]) -> Iterator[bytes]:
    """The file is closed after its last line, since Windows cannot replace one that is open."""
    with file.open("rb") as lines:
        yield from (line for line in lines if _id_of(line) not in ids)


def _id_of(line: bytes) -> str:
    """Empty for a torn line."""
    try:
        return json.loads(line)["id"]
    except ValueError:
        return ""
