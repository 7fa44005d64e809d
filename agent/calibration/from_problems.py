"""A calibration's model runs. Each is a run folder, so it resumes, and later ones replay the earlier."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from demur.calibration.parameters import Values
from demur.calibration.rollouts import Rollouts
from demur.calibration.splits import Row
from demur.calibration.steering import Steering
from demur.calibration.task_from_rows import look_like_labels, with_examples, with_labels
from demur.core.backend import Backend, ModelInfo
from demur.core.policy import traits_of
from demur.core.scorer import Signal
from demur.core.trajectory import Trajectory
from demur.datasets import Problem
from demur.errors import DemurError, InputError, PromptTooLongError
from demur.experiments import identity
from demur.experiments.folder import MANIFEST, read_manifest
from demur.experiments.grading import Grader
from demur.experiments.preview import preview
from demur.experiments.runner import Source, Tally, chosen_problems, model_source, read_problems, run_sweep
from demur.experiments.sweep import Arm, Sweep
from demur.planning.plan import make_plan
from demur.planning.settings import Settings
from demur.planning.spec import Spec
from demur.policies.self_correct import SelfCorrect
from demur.risk.calibration import NONE, Calibration
from demur.risk.fingerprint import Fingerprint, short_hash
from demur.risk.models import StepRisk
from demur.runtime.log import read_trajectories
from demur.scorers import adversarial_trace
from demur.scorers.registry import find_scorers, is_built_in
from demur.search.prompting import make_prompt
from demur.tasks.conversation import as_messages


class _KeptOpen:
    """A backend that outlasts the runs that close it, so the model loads once."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def close(self) -> None:
        pass


class FromProblems:
    def __init__(
        self,
        data: str | os.PathLike[str] | Iterable[Problem],
        home: Path,
        settings: dict[str, Any],
        samples: int,
        on_progress: Callable[[str, Tally], None],
        labels: bool = False,
    ) -> None:
        self.home, self.samples, self.on_progress = home, samples, on_progress
        flags = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
        objects = {
            name: flags.pop(name)
            for name in ("task", "policy", "calibration", "backend")
            if not isinstance(flags.get(name, ""), str | list)
        }
        self.live: Backend | None = objects.pop("backend", None)
        given = [] if isinstance(data, str | os.PathLike) else _as_problems(data)
        file = os.fspath(data) if isinstance(data, str | os.PathLike) else _as_file(given, home)
        self.sweep = Sweep.make(file, flags)
        self.arm, *others = self.sweep.arms(**objects)
        if others:
            raise InputError("A calibration is for one policy, task, budget and seed. Give one of each.")
        grader = self.sweep.load_grader()
        self.in_file = read_problems(self.sweep, [self.arm])
        if given:
            pairs = zip(self.in_file, given, strict=True)
            self.in_file = [replace(read, row=own.row or read.row) for read, own in pairs]
        self.from_rows: list[Literal["choices", "examples"]] = []
        if labels:
            self.arm = with_labels(self.arm, self.in_file)
            self.from_rows.append("choices")
        problems = chosen_problems(self.sweep, self.in_file)
        unguided = self.arm.task == "general" and not self.arm.loaded_task.expects_answer
        if unguided and not grader and look_like_labels(problems):
            warnings.warn(
                "The answers look like labels, which the model is not shown. See --labels.", stacklevel=3
            )
        preview(self.sweep, [self.arm])
        numbers = {problem.id: number for number, problem in enumerate(self.in_file, 1)}
        self.rows = [Row(p.id, numbers[p.id], p.question, bool(grader or p.is_labelled)) for p in problems]
        self.data_hash = short_hash(identity.row_hashes(problems))
        self._code = _code_hashes(self.arm, grader, problems)
        self.same = self.arm.loaded_task.same
        spec = self.arm.spec()
        self.wants_step_risk = spec.steers and self.arm.calibration is None and _is_steered(spec)
        if spec.calibration:
            self.from_rows = sorted({*self.from_rows, *spec.calibration.from_rows})
        self._info: ModelInfo | None = None

    @property
    def shown(self) -> list[str]:
        """The questions of the task's examples."""
        return [question for question, _ in self.arm.spec().task.examples]

    def add_examples(self, ids: Sequence[str], count: int) -> None:
        if self.arm.spec().calibration:
            raise InputError(
                "--examples changes the task that --calibration was made with. Give one of them."
            )
        wanted = set(ids)
        self.arm = with_examples(self.arm, [p for p in self.in_file if p.id in wanted], count)
        self.from_rows.append("examples")

    def check_room(self) -> None:
        """Refuse a prompt that the data has made too long, before any row is run."""
        if not (self.from_rows and self.info and self.live):
            return
        longest = max((row.question for row in self.rows), key=len)
        spec = self.arm.spec()
        label = max(map(len, map(self.live.encode, spec.task.choices or [""])))
        tokens = len(make_prompt(spec, self.live, as_messages(longest)).ids) + label
        if tokens >= self.info.longest:
            remedy = "Lower --examples" if "examples" in self.from_rows else "Use fewer or shorter labels"
            raise PromptTooLongError(
                f"With {len(spec.task.choices or ()):,} labels and {len(spec.task.examples):,} examples, the "
                f"longest row takes {tokens:,} tokens, and there is room for {self.info.longest:,}. "
                f"{remedy}, or use a model with a longer context or a larger --cache-gb."
            )

    def prepare(self, *, refit: bool) -> Steering:
        """What stays frozen, unless a new step risk is to be fitted."""
        if refit:
            self.arm = replace(self.arm, calibration=self.arm.calibration or NONE)
            return Steering()
        return Steering.of(make_plan(self.arm.spec(), self.info).calibration)

    @property
    def has_parameters(self) -> bool:
        """Whether the policy is the default one, named, and in a task where it weighs second opinions."""
        plan = make_plan(self.arm.spec(), self.info)
        is_default = isinstance(plan.policy, SelfCorrect) and plan.policy.effort != "low"
        return is_default and plan.policy_print.built_in and _is_steered(plan) and not plan.task.typed

    @property
    def given_parameters(self) -> Values:
        policy = self.arm.spec().policy
        return policy.given if isinstance(policy, SelfCorrect) else {}

    def tried(
        self, ids: Sequence[str], step_risk: StepRisk | None, candidates: Sequence[Values], stage: str
    ) -> list[list[Trajectory] | None]:
        """A candidate's parameters win over the policy's own. None for one that a replay cannot run."""
        arm = self._steered_by(Steering(step_risk))
        base, _, given = arm.policy.partition(":")
        listed = ([f"{name}={value}" for name, value in each.items()] for each in candidates)
        names = [f"{base}:{','.join(filter(None, [given, *each]))}" for each in listed]
        arms = [replace(arm, policy=name) for name in names]
        _, trajectories = self._run_arms(arms, ids, stage, "parameters")
        runs = [[t for t in trajectories if t.trial and t.trial.policy == name] for name in names]
        whole = max(map(len, runs)) if self.live else len(ids)
        return [run if len(run) == whole else None for run in runs]

    @property
    def info(self) -> ModelInfo:
        if self._info is None:
            recorded = read_manifest(self.sweep.replay) if self.sweep.replay else None
            old = next((read_manifest(path) for path in self._folders()), None)
            source = None if self.live else model_source(self.sweep, self.arm, recorded, old)
            self.live = source() if callable(source) else self.live
            self._info = self.live.info if self.live else source  # type: ignore[assignment]
        assert self._info
        return self._info

    @property
    def fingerprint(self) -> Fingerprint:
        return make_plan(self._settled().spec(), self.info).fingerprint

    def rollouts(self, ids: Sequence[str]) -> list[Trajectory]:
        arm = self._settled()
        spec = arm.spec()
        own = {scorer.name for scorer in spec.scorers if not is_built_in(scorer)}
        asked = traits_of(spec.policy).signals - own  # those names stand for scorers in the settings
        given = frozenset(name for name in asked - {adversarial_trace.NAME} if self._gives(name))
        policy = Rollouts(self.samples, given)
        plain = Arm(
            "rollouts", arm.task, None, arm.seed, arm.loaded_task, arm.settings, None, b"", NONE, policy
        )
        return self._run(replace(plain, recipe=arm.recipe), ids, "Rollouts", "rollouts")

    def solved(self, ids: Sequence[str], steering: Steering, stage: str) -> list[Trajectory]:
        return self._run(self._steered_by(steering), ids, stage, "policy")

    def close(self) -> None:
        if self.live:
            self.live.close()

    def _steered_by(self, steering: Steering) -> Arm:
        unfitted = steering == Steering()
        fitted = NONE if unfitted else Calibration(fingerprint=self.fingerprint, **vars(steering))
        return replace(self._settled(), calibration=fitted)

    def _settled(self) -> Arm:
        """The arm with all that a calibration or a default supplies spelt out, and nothing steering it."""
        spec = self.arm.spec()
        plan = make_plan(spec, self.info)
        signals = set(plan.always)
        if "scorers" not in self.arm.settings and not isinstance(self.arm.calibration, Calibration):
            cheap = {"profile", "nll", "layer-geometry"} if plan.task.labels else {"profile"}
            signals |= set(filter(self._gives, cheap)) - traits_of(spec.policy).signals
        settings = plan.settings.model_dump(exclude={"seed", "max_tokens"}) | {
            "scorers": sorted(signals, key=str)
        }
        unlimited = plan.settings.max_tokens == Settings.model_fields["max_tokens"].default
        budget = None if unlimited else plan.settings.max_tokens
        version = traits_of(spec.policy).version
        return replace(self.arm, budget=budget, settings=settings, calibration=NONE, version=version)

    def _gives(self, signal: Signal) -> bool:
        return all(self.info.gives(scorer.needs) for scorer in find_scorers([signal]))

    def _run(self, arm: Arm, ids: Sequence[str], stage: str, kind: str) -> list[Trajectory]:
        tally, trajectories = self._run_arms([arm], ids, stage, kind)
        if tally.not_recorded:
            raise DemurError(f"{tally.not_recorded} problems could not be replayed. {tally.first_error}")
        return trajectories

    def _run_arms(
        self, arms: list[Arm], ids: Sequence[str], stage: str, kind: str
    ) -> tuple[Tally, list[Trajectory]]:
        """A folder is named for all that it depends on, so a change starts another, and replays."""
        info, spec, live = self.info, arms[0].spec(), self.live
        fingerprint = make_plan(spec, info).fingerprint
        name = short_hash(fingerprint, spec.describe(), info.model, info.dtype, self.data_hash, *self._code)
        out = self.home / f"{kind}-{name}"
        others = [
            p for p in self._folders() if p != out and not identity.model_changes(read_manifest(p), info)
        ]
        source: Source = partial(_KeptOpen, live) if live else info
        tally = run_sweep(
            self.sweep.model_copy(update={"out": out}),
            on_progress=partial(self.on_progress, stage),
            backend=source,
            arms=arms,
            only=set(ids),
            recordings=others,
            in_file=self.in_file,
        )
        failed = tally.failed - tally.not_recorded
        if failed:
            warnings.warn(f"{failed} problems failed, and are left out. {tally.first_error}", stacklevel=2)
        order = {name: place for place, name in enumerate(ids)}
        done = [
            (order.get(t.trial.problem), t) for t in read_trajectories(out) if t.trial and t.error is None
        ]
        return tally, [
            t for _, t in sorted((each for each in done if each[0] is not None), key=itemgetter(0))
        ]

    def _folders(self) -> list[Path]:
        return sorted(file.parent for file in self.home.glob(f"*/{MANIFEST}"))


def _is_steered(spec: Spec) -> bool:
    """Labels go by their probabilities, a bare value by its fields, and free text by its checks."""
    task = spec.task
    if spec.weighs_labels:
        return False
    return task.reasoning if task.typed else task.expects_answer or not task.checks


def _code_hashes(arm: Arm, grader: Grader | None, problems: Sequence[Problem]) -> list[object]:
    """Of the user's code, and of the rows that it reads. Empty if there is none, as in earlier releases."""
    rows = identity.whole_row_hashes(problems) if identity.reads_rows([arm], grader) else None
    return [each for each in (identity.part_hashes(arm), identity.grader_print(grader), rows) if each]


def _as_problems(data: Iterable[Problem]) -> list[Problem]:
    problems = list(data) if isinstance(data, Iterable) else [data]
    if not all(isinstance(problem, Problem) for problem in problems):
        raise InputError("Give a file of problems, a run folder, or problems from demur.load_problems.")
    return problems


def _as_file(problems: list[Problem], home: Path) -> str:
    file = home / "problems.jsonl"
    try:
        home.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(map(_as_line, problems)))
    except OSError as error:
        raise InputError(f"Cannot write to {home}: {error.strerror}. Give another --runs.") from None
    return str(file)


def _as_line(problem: Problem) -> str:
    answer = problem.references if problem.alternatives else problem.answer
    marked = {} if problem.answerable else {"answerable": False}
    return json.dumps({"id": problem.id, "question": problem.question, "answer": answer, **marked}) + "\n"
