"""Running a sweep into a folder, or carrying on the run that is there."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from demur.backends import ModelOptions, open_backend
from demur.backends.registry import NO_SCORING_MODEL, is_url, options_of, runs_in_process
from demur.core.backend import Backend, ModelInfo
from demur.core.defaults import DEFAULT_MODEL
from demur.core.policy import traits_of
from demur.core.trajectory import Trajectory
from demur.datasets import Problem
from demur.datasets.loading import read_problem_set, warn_of_hidden_answers
from demur.errors import DemurError, InputError
from demur.experiments import identity
from demur.experiments.folder import Key, Manifest, RunFolder, read_manifest
from demur.experiments.grading import Grader, GradingError, grade
from demur.experiments.recordings import add_rollouts, read_rollouts
from demur.experiments.regrading import met_grading_fault, regrade
from demur.experiments.results import write_results
from demur.experiments.solver import Solved, Solver, Solves, Unit
from demur.experiments.sweep import Arm, Sweep
from demur.planning.spec import Spec
from demur.risk.calibration import Calibration
from demur.risk.fingerprint import signal_print
from demur.utils.plugins import parse_reference

FAILURES_TO_STOP = 8
"""A run stops if its first problems, this many, fail under every arm."""

_ANY_FLOAT = ("auto", "unquantised")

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
    ungraded: int = 0
    """Of the failed, those that the model finished, and that met a fault in the grading."""
    grading_error: str | None = None
    engine: str = ""
    model_seconds: float = 0.0
    """The model's time on the trajectories that this attempt has ended. A shared step counts once."""
    notes: dict[str, None] = field(default_factory=dict)
    """Those of this attempt's results, each once."""

    def add(self, correct: bool | None) -> None:
        self.done += 1
        self.graded += correct is not None
        self.right += bool(correct)


def run_sweep(
    sweep: Sweep,
    *,
    on_progress: Callable[[Tally], None] = lambda tally: None,
    make_solver: Callable[[Sequence[Arm], Source], Solves] = Solver,
    backend: Source | None = None,
    arms: Sequence[Arm] | None = None,
    only: Collection[str] | None = None,
    recordings: Sequence[Path] = (),
    in_file: list[Problem] | None = None,
) -> Tally:
    """Everything that can be checked is checked before the model loads.

    `arms` replace the sweep's own, `in_file` are its problems if they have been read, `only` names those to
    run, and `recordings` are further run folders of the same model to replay.
    """
    out = sweep.folder()
    arms = arms or sweep.arms()
    grader = sweep.load_grader()
    in_file = in_file or read_problems(sweep, arms)
    problems = [problem for problem in chosen_problems(sweep, in_file) if only is None or problem.id in only]
    numbers = {problem.id: number for number, problem in enumerate(in_file, 1)}
    specs = [arm.spec() for arm in arms]  # a policy's file may be edited while the model loads
    recorded = read_manifest(sweep.replay) if sweep.replay else None
    with RunFolder.hold(out) as folder:
        old = folder.manifest
        new = identity.describe(sweep.data, problems, arms, grader)
        new["policies"] |= _with_scorer_files(new["policies"], specs, old)
        if old:
            _refuse(folder, identity.changes(old, new, in_file, folder.done))
            _keep_to_one_grader(folder, old, in_file, arms, grader)
        source = backend or model_source(sweep, arms[0], recorded, old)
        with closing(make_solver(arms, source)) as solver:
            if recorded:
                identity.refuse(identity.model_changes(recorded, solver.info), sweep.replay, "Use its model.")
            new |= identity.freeze(arms, specs, solver.info)
            new["numbers"] = {problem.id: numbers[problem.id] for problem in problems}
            if old:
                _refuse(folder, identity.model_changes(old, solver.info))
                _refuse(folder, identity.steering_changes(old, new["frozen"], folder.done))
            folder.save(identity.merged(old, new, solver.info))
            replays = [sweep.replay, *recordings] if sweep.replay else list(recordings)
            tally = _Attempt(folder, problems, arms, grader, replays, on_progress).finish(solver)
        write_results(folder, {name: number - 1 for name, number in numbers.items()})
    if tally.ungraded:
        raise GradingError(
            f"{tally.ungraded} of {tally.total} were not graded. {tally.grading_error} Correct it, and run "
            "the same command again: what the model wrote is kept."
        )
    if tally.failed == tally.total:
        raise DemurError(f"Every problem failed. {tally.first_error}")
    return tally


def read_problems(sweep: Sweep, arms: Sequence[Arm]) -> list[Problem]:
    """All of the file's. A grader needs no answers."""
    problem_set = read_problem_set(sweep.data, sweep.columns(arms))
    if sweep.grader is None:
        warn_of_hidden_answers(sweep.data, problem_set)
    return problem_set.problems


def chosen_problems(sweep: Sweep, in_file: list[Problem]) -> list[Problem]:
    if sweep.skip >= len(in_file):
        raise InputError(f"--skip {sweep.skip} leaves none of the {len(in_file)} rows. Lower it.")
    return in_file[sweep.skip :][: sweep.limit]


def model_source(sweep: Sweep, arm: Arm, recorded: Manifest | None, old: Manifest | None) -> Source:
    """What the user left unset comes from the calibration, then from the run replayed or resumed."""
    if recorded and recorded.backend and sweep.model is None:
        return recorded.backend
    model = sweep.model
    options = sweep.options
    if isinstance(arm.calibration, Calibration):
        model, values = arm.calibration.model_to_load(model, dict(options))
        options = options.model_copy(update=values)
    earlier = recorded or old
    if earlier:
        model, options = _as_it_ran(earlier, model, options)
    return partial(open_backend, DEFAULT_MODEL if model is None else model, options)


def _as_it_ran(run: Manifest, model: str | None, options: ModelOptions) -> tuple[str, ModelOptions]:
    """Defaults differ between releases and between processors, so a run goes on with its own values."""
    info = run.backend or ModelInfo(run.model, run.revision, "local", run.dtype or "auto", 0, frozenset())
    if runs_in_process(info):
        model = info.model if model is None else model
        same = model == info.model and options.backend in ("auto", options_of(info)["backend"])
    elif model is None:
        raise InputError(
            f"This run was made with {info.model} on a server ({info.engine or info.backend}). Give that "
            "server's URL with --model. To use only what was recorded, give the folder with --replay."
        )
    else:
        same = is_url(model)
    return model, _filled(options, options_of(info)) if same else options


def _filled(options: ModelOptions, earlier: dict[str, Any]) -> ModelOptions:
    unset = {name: value for name, value in earlier.items() if getattr(options, name) in (None, "auto")}
    if options.dtype in _ANY_FLOAT and "float" in earlier.get("dtype", ""):
        unset["dtype"] = earlier["dtype"]
    if "served_model" in earlier and options.scoring_model == NO_SCORING_MODEL:
        unset.pop("dtype", None)  # it was the scoring model's
    return options.model_copy(update=unset)


def _with_scorer_files(hashes: dict[str, str], specs: list[Spec], old: Manifest | None) -> dict[str, str]:
    """A policy's hash also covers the files of its scorers, unless the run began with one that did not."""
    covered = {}
    for spec in specs:
        name = spec.policy_name
        own = (s for s in traits_of(spec.policy).signals if not isinstance(s, str) or parse_reference(s))
        files = sorted(map(signal_print, own))
        if files and not (old and old.policies.get(name) == hashes[name]):
            covered[name] = identity.digest(hashes[name], files)
    return covered


def _refuse(folder: RunFolder, differences: list[str]) -> None:
    identity.refuse(differences, folder.path, "Put that back, or give another --out.")


def _keep_to_one_grader(
    folder: RunFolder, old: Manifest, in_file: list[Problem], arms: Sequence[Arm], grader: Grader | None
) -> None:
    """A grader that met a fault may be corrected, and then grades everything again."""
    if not folder.done:
        return
    changes = identity.grader_changes(old, grader)
    tasks = {arm.task: arm.loaded_task for arm in arms}
    if grader and old.grader and {key.task for key in folder.done} <= tasks.keys():
        stale = met_grading_fault(folder) if changes else not grader.in_file
        if stale:
            regrade(folder, {problem.id: problem for problem in in_file}, tasks, grader)
            return
    remedy = f"Put that back, or grade its steps anew: give another --out, and --replay {folder.path}."
    identity.refuse(changes, folder.path, remedy)


class _Attempt:
    """One attempt at the trajectories that the folder still lacks."""

    def __init__(
        self,
        folder: RunFolder,
        problems: list[Problem],
        arms: Sequence[Arm],
        grader: Grader | None,
        replays: list[Path],
        on_progress: Callable[[Tally], None],
    ) -> None:
        self.folder = folder
        self.grader = grader
        self.tasks = {arm.task: arm.loaded_task for arm in arms}
        self.on_progress = on_progress
        self.recordings = [*replays, folder.path]
        self.tally = Tally(len(problems) * len(arms))
        self.todo: list[tuple[Problem, dict[int, Key]]] = []
        for problem in problems:
            keys = [Key(problem.id, arm.policy, arm.task, arm.budget, arm.seed) for arm in arms]
            missing = {}
            for index, key in enumerate(keys):
                if key in folder.done:
                    self.tally.add(folder.done[key])
                else:
                    missing[index] = key
            if missing:
                self.todo.append((problem, missing))

    def finish(self, solver: Solves) -> Tally:
        folder = self.folder
        tally = self.tally
        folder.forget_failures({key for _, keys in self.todo for key in keys.values()})
        first = {key for _, keys in self.todo[:FAILURES_TO_STOP] for key in keys.values()}
        tally.engine = solver.info.engine
        self.on_progress(tally)
        with closing(solver.solve(self._units())) as results:
            for solved in results:
                self._store(solved)
                hopeless = not (tally.done or tally.ungraded) and first <= folder.failed.keys()
                if hopeless and len(self.todo) > FAILURES_TO_STOP:
                    raise DemurError(
                        f"The first {FAILURES_TO_STOP} problems all failed, so the run stops. "
                        f"{tally.first_error}"
                    )
        return tally

    def _units(self) -> Iterator[Unit]:
        for problem, keys in self.todo:
            rollouts = [entry for path in self.recordings for entry in read_rollouts(path, problem.question)]
            yield Unit(problem, list(keys), rollouts)

    def _store(self, solved: Solved) -> None:
        t = solved.trajectory
        tally = self.tally
        assert t.trial
        with self.folder.writing():
            added = add_rollouts(self.folder.path, solved.problem.question, solved.rollouts)
        self._grade(t, solved.problem)
        self.folder.add(t)
        tally.model_seconds += sum(value.get("seconds", 0) for _, value in added if isinstance(value, dict))
        tally.notes |= dict.fromkeys(t.notes)
        if t.error is None:
            tally.add(t.trial.correct)
        else:
            tally.failed += 1
            tally.not_recorded += solved.not_recorded
            tally.first_error = tally.first_error or f"Problem {t.trial.problem}, {t.trial.policy}: {t.error}"
        self.on_progress(tally)

    def _grade(self, t: Trajectory, problem: Problem) -> None:
        """After a fault the run goes on, since its steps are recorded and will not be generated again."""
        assert t.trial
        tally = self.tally
        try:
            grade(t, problem, self.tasks[t.trial.task], self.grader)
        except GradingError as error:
            if t.error:
                return
            t.status = "failed"
            t.error = str(error)
            tally.ungraded += 1
            if tally.grading_error is None:
                tally.grading_error = f"Problem {problem.id}: {error}"
                warnings.warn(f"{tally.grading_error} The run goes on, to be graded later.", stacklevel=2)
