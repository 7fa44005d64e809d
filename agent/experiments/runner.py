"""Running a sweep into a folder, or carrying on the run that is there."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from demur.backends import open_backend
from demur.defaults import DEFAULT_MODEL
from demur.errors import DemurError, InputError
from demur.experiments import identity
from demur.experiments.data import Problem, load_problems
from demur.experiments.folder import Key, Manifest, RunFolder, read_manifest
from demur.experiments.recordings import add_rollouts, read_rollouts
from demur.experiments.results import write_results
from demur.experiments.solver import Solved, Solver, Solves, Unit
from demur.experiments.sweep import Arm, Sweep
from demur.protocols import Backend, ModelInfo

HOPELESS = 8
"""A run stops if its first problems, this many, fail under every arm."""

Source = Callable[[], Backend] | ModelInfo


@dataclass
class Tally:
    """A run's progress, counting what earlier attempts finished."""

    total: int
    done: int = 0
    graded: int = 0
    right: int = 0
    failed: int = 0
    not_recorded: int = 0
    first_error: str | None = None
    engine: str = ""

    def add(self, correct: bool | None) -> None:
        self.done += 1
        self.graded += correct is not None
        self.right += bool(correct)


def run_sweep(
    sweep: Sweep,
    *,
    on_progress: Callable[[Tally], None] = lambda tally: None,
    make_solver: Callable[[Sequence[Arm], Source], Solves] = Solver,
    backend: Callable[[], Backend] | None = None,
) -> Tally:
    """Everything that can be checked is checked before the model loads."""
    if sweep.out is None:
        raise InputError("Say where the run goes, with --out DIR.")
    in_file, problems = _problems(sweep)
    arms = sweep.arms()
    recorded = read_manifest(sweep.replay) if sweep.replay else None
    with RunFolder.hold(sweep.out) as folder:
        old, new = folder.manifest, identity.describe(sweep.data, problems, arms)
        remedy = "Put that back, or give another --out."
        if old:
            identity.refuse(
                identity.changes(old, new, identity.row_hashes(in_file), folder.done), folder.path, remedy
            )
        with closing(make_solver(arms, backend or _source(sweep, recorded, old))) as solver:
            if recorded:
                identity.refuse(identity.model_changes(recorded, solver.info), sweep.replay, "Use its model.")
            if old:
                identity.refuse(identity.model_changes(old, solver.info), folder.path, remedy)
            folder.save(identity.merged(old, new, solver.info))
            tally = _Session(folder, problems, arms, sweep.replay, on_progress).finish(solver)
        write_results(folder, {problem.id: number for number, problem in enumerate(in_file)})
    if tally.failed == tally.total:
        raise DemurError(f"Every problem failed. {tally.first_error}")
    return tally


def _problems(sweep: Sweep) -> tuple[list[Problem], list[Problem]]:
    """All of the file's, and those to run."""
    columns = sweep.model_dump(include={"question_column", "answer_column", "id_column"})
    in_file = load_problems(sweep.data, **columns)
    if sweep.skip >= len(in_file):
        raise InputError(f"--skip {sweep.skip} leaves none of the {len(in_file)} rows. Lower it.")
    return in_file, in_file[sweep.skip :][: sweep.limit]


def _source(sweep: Sweep, recorded: Manifest | None, old: Manifest | None) -> Source:
    if recorded and recorded.backend and sweep.model is None:
        return recorded.backend
    options = sweep.options
    if (earlier := recorded or old) and options.dtype == "auto" and earlier.dtype != "int8":
        options = options.model_copy(update={"dtype": earlier.dtype})  # another CPU would pick another
    return partial(open_backend, DEFAULT_MODEL if sweep.model is None else sweep.model, options)


class _Session:
    """One attempt at the trajectories that the folder still lacks."""

    def __init__(
        self,
        folder: RunFolder,
        problems: list[Problem],
        arms: list[Arm],
        replay: Path | None,
        on_progress: Callable[[Tally], None],
    ) -> None:
        self.folder, self.on_progress = folder, on_progress
        self.recordings = [replay, folder.path] if replay else [folder.path]
        self.tally = Tally(len(problems) * len(arms))
        self.todo: list[tuple[Problem, dict[int, Key]]] = []
        for problem in problems:
            keys = [Key(problem.id, arm.policy, arm.task, arm.budget, arm.seed) for arm in arms]
            for key in filter(folder.done.__contains__, keys):
                self.tally.add(folder.done[key])
            if missing := {index: key for index, key in enumerate(keys) if key not in folder.done}:
                self.todo.append((problem, missing))

    def finish(self, solver: Solves) -> Tally:
        folder, tally = self.folder, self.tally
        folder.forget_failures({key for _, keys in self.todo for key in keys.values()})
        first = {key for _, keys in self.todo[:HOPELESS] for key in keys.values()}
        tally.engine = solver.info.engine
        self.on_progress(tally)
        with closing(solver.solve(self._units())) as results:
            for solved in results:
                self._store(solved)
                if not tally.done and len(self.todo) > HOPELESS and first <= folder.failed.keys():
                    raise DemurError(
                        f"The first {HOPELESS} problems all failed, so the run stops. {tally.first_error}"
                    )
        return tally

    def _units(self) -> Iterator[Unit]:
        for problem, keys in self.todo:
            rollouts = [entry for path in self.recordings for entry in read_rollouts(path, problem.question)]
            yield Unit(problem, list(keys), rollouts)

    def _store(self, solved: Solved) -> None:
        t, tally = solved.trajectory, self.tally
        assert t.trial
        with self.folder.writing():
            add_rollouts(self.folder.path, solved.problem.question, solved.rollouts)
        self.folder.add(t)
        if t.error is None:
            tally.add(t.trial.correct)
        else:
            tally.failed += 1
            tally.not_recorded += solved.not_recorded
            tally.first_error = tally.first_error or f"Problem {t.trial.problem}, {t.trial.policy}: {t.error}"
        self.on_progress(tally)
