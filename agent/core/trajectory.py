"""The record of one problem: a tree of steps, the decisions that shaped it, and what it cost."""

from __future__ import annotations

import math
import random
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from demur.core.actions import ROOT
from demur.core.memo import Memoising, fold
from demur.core.seeds import derive_seed
from demur.core.thinking import COMMON, spoken

Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""JSON has no NaN, so a value that could not be computed is stored as null."""

Ids = tuple[int, ...]
Message = dict[str, str]
Status = Literal["running", "answered", "abstained", "interrupted", "failed"]
Ending = Literal["stop", "budget", "empty", "nan"]
PrefaceKind = Literal["text", "hint", "reflection"]
"""A policy's own "text" is part of the reply. A "hint" or "reflection" is scaffolding, and is not."""
Inquiry = Literal["fact", "account"]
Action = Literal["continue", "backtrack", "reflect", "drop", "answer", "abstain"]

_SHALLOW = 16  # steps; walking a shorter path is as quick as remembering it
_RECENT_PATHS = 256
_OF_ONE_LAYER = re.compile(r"layer-.+-\d+")


CHECK_FAULTS = ("check", "unchecked")
"""The kinds of fault that a check leaves: it rejected the reply, or could not run on it."""


@dataclass
class CheckResult:
    """What one check made of a branch."""

    name: str
    outcome: Literal["passed", "rejected", "unchecked"]
    message: str = ""
    step: int | None = None
    """The step that failed, if the check said where. It can be an earlier one."""
    tokens: tuple[int, int] | None = None
    """The failing place, as a range of that step's tokens."""
    rewrite: str | None = None
    """That step's `own_text` up to the end of the check's fix."""


@dataclass
class Field:
    """A field of a typed reply."""

    path: str
    value: str
    """As JSON."""
    probability: Number | None = None
    """The model's, of this value among those that the schema allows."""
    required: bool = True
    absent: bool = False
    """The model would sooner have written null, which the schema forbids here."""


@dataclass
class Step(Memoising):
    """A line or sentence of reasoning. Its `id` is its place in `Trajectory.steps`.

    Attributes:
        parent: The step before it, or `ROOT` (None) for a first step.
        text: What the model wrote.
        risk: From 0 to 1. It ranks steps, and is not a probability.
        signals: A number for each signal.
        retracted: A policy took it back.
        dropped: A policy gave its branch up.
        branch: The number of the branch that it was drawn on.
        round: When it was drawn.
        origin: The move that made it.
        temperature: The temperature that it was drawn at. 0 is greedy.
        seed: The seed that it was drawn with.
        preface_ids: The tokens of the preface.
        token_ids: The tokens that the model wrote.
        token_signals: For each signal that has them, a number for each token.
        preface_kind: `text` is part of the reply. Only the model sees a `hint` or a `reflection`.

    Example:
        >>> [step.text for step in result.trajectory.steps if step.kept]
        ['17 * 3 = 51\\n', 'The answer is 51.']
    """

    id: int
    parent: int | None = ROOT
    text: str = ""
    kept: bool = False
    """On the branch that was finally given as the reply."""
    risk: float = 0.0
    signals: dict[str, Number] = field(default_factory=dict)
    fault: str | None = None
    """A hard fault found in the text, in words."""
    correction: str | None = None
    """For a false equation, the true one."""
    end: Ending | None = None
    """Why the branch ends here; None if it can go on."""
    answer: str | None = None
    """On a branch's last step. Equivalent answers within a trajectory share one spelling."""
    retracted: bool = False
    dropped: bool = False
    branch: int = 0
    round: int = 0
    origin: Literal["continue", "backtrack", "reflect"] = "continue"
    replaces: int | None = None
    """The retracted step to which this one is an alternative."""
    temperature: float = 0.0
    seed: int = 0
    preface: str = ""
    """Text put before the step that the model did not write. `preface_kind`, `rewritten` and `forced` say
    what it is."""
    forced: bool = False
    """The preface closed the thought, because it was over, out of budget or concluded by the policy."""
    preface_ids: list[int] = field(default_factory=list)
    token_ids: list[int] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    """The text that each token added; joined, they are `text`."""
    token_signals: dict[str, list[Number]] = field(default_factory=dict)
    risk_measured: bool = True
    """False if no signal that bears on risk was computed. `risk` is then only a typical value."""
    fault_kind: str | None = None
    """The name of the scorer that found the fault, or `check`, or `unchecked` if a check could not run."""
    rewrite: str | None = None
    """For a fault that can be mended, `own_text` as it should have been, up to the mended place."""
    preface_kind: PrefaceKind = "text"
    rewritten: str = ""
    """The end of the preface that is a mended step, written again."""
    working: bool = False
    """The task takes it for working out, and not for prose."""
    refusal: str | None = None
    """What a server said when it would not go on."""
    checks: list[CheckResult] = field(default_factory=list)
    """Those that the branch failed here. On a last step, also those that it passed."""
    fields: list[Field] = field(default_factory=list)
    """With `output`, the fields that this step completed."""
    in_value: bool = False
    """It is part of the JSON, and was written under the schema."""
    reused: int = 0
    """How many of its first tokens were kept from the step that it replaces, and not generated again."""
    retries: int | None = None
    """On a first step, the tip of the failed reply that the model was shown."""
    prompt_ids: list[int] = field(default_factory=list)
    """On a first step or an aside, its prompt, if that is not the trajectory's."""
    way: str | None = None
    """The name of the `Way` that its branch was attempted in, if that is not the agent's own."""
    aside: bool = False
    """It is the reply to a side question about its parent's branch, and its preface is the question."""
    yes: Number | None = None
    """On an aside, the probability that the reply opens with "yes", given that it opens with that or "no"."""
    thinking: bool = False
    """A thought is still open after it."""
    provisional: str | None = None
    """In a thought with an early exit: the answer that the model gave when made to answer here."""
    provisional_probability: Number | None = None
    """The model's, of that answer. None if it was not made to answer here."""
    noise: float = 0.0
    """The size of the noise on the question that its attempt read."""
    model: str | None = None
    """The model that wrote it, if that is not the agent's own."""
    unclosed: bool = False
    """The model ended its turn here, inside its thought. The next step closes that, and is the reply."""

    @property
    def own_text(self) -> str:
        """The model's words, with those that a mend wrote again for it."""
        return self.rewritten + self.text

    @property
    def headline_signals(self) -> dict[str, float]:
        """Without the features of single layers: there are hundreds, and they are for a probe to read."""
        return {name: value for name, value in self.signals.items() if not _OF_ONE_LAYER.fullmatch(name)}

    @property
    def said_ids(self) -> list[int]:
        """Its tokens, less one that only ends the reply."""
        closed = (self.unclosed or self.end in ("stop", "empty")) and self.tokens[-1:] == [""]
        return self.token_ids[:-1] if closed else self.token_ids


@dataclass
class Decision:
    """A move or verdict of the policy. `step` is the step acted on, `tip` the end of its branch."""

    action: Action
    step: int | None = None
    reason: str = ""
    tip: int | None = None
    n: int = 1
    round: int = 0


@dataclass
class Usage:
    """The ledger. Every token that the model read or wrote for a problem is in exactly one count."""

    prompt_tokens: int = 0
    kept_tokens: int = 0
    discarded_tokens: int = 0
    reprefilled_tokens: int = 0
    scoring_tokens: int = 0
    seconds: float = 0.0
    other_models: dict[str, int] = field(default_factory=dict)
    """By name, how many of `total_tokens` a model other than the agent's own read or wrote."""

    @property
    def generated_tokens(self) -> int:
        return self.kept_tokens + self.discarded_tokens

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.generated_tokens + self.reprefilled_tokens + self.scoring_tokens

    @property
    def counts(self) -> dict[str, int | float]:
        """Its plain numbers, and the total."""
        plain = {name: value for name, value in vars(self).items() if name != "other_models"}
        return plain | {"total_tokens": self.total_tokens}


@dataclass
class Trial:
    """A trajectory's place in an experiment, and how it was graded."""

    problem: str
    policy: str
    task: str
    budget: int | None
    seed: int
    reference: str | None = None
    correct: bool | None = None
    """Whether the best guess equals the reference; None without a reference."""
    right_tips: list[int] = field(default_factory=list)
    """The finished steps whose answer equals the reference."""
    answerable: bool = True
    """If False, `correct` says whether it abstained, and any best guess is wrong."""


@dataclass
class Trajectory(Memoising):
    """What a policy reads, a result carries and the log stores.

    `status`, `answer`, `best_guess`, `text`, `reason`, `confidence` and `certificate` are as in `Result`,
    once the search has ended.

    Attributes:
        settings: The task, policy, scorers and settings that it ran with.
        error: Why it failed or was interrupted.
        round: How many rounds of moves have been made.
        trial: Its place in an experiment, if it is part of one.
        steps: All of them, in the order made. None is ever deleted.
        decisions: The policy's moves, then its verdict.

    Example:
        >>> t = result.trajectory
        >>> [(tip.answer, len(t.path(tip.id))) for tip in t.finished]
        [('51', 2)]
    """

    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    model: str = ""
    revision: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    """The conversation as the user gave it, without the task's instructions."""
    status: Status = "running"
    answer: str | None = None
    best_guess: str | None = None
    text: str = ""
    reason: str | None = None
    error: str | None = None
    confidence: float | None = None
    certificate: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    """What the user should know about how this result was reached."""
    tip: int | None = None
    """The last step of the branch behind the answer or the best guess."""
    usage: Usage = field(default_factory=Usage)
    seed: int = 0
    round: int = 0
    max_tokens: int = 2**16
    expects_answer: bool = False
    """The task always has a short answer, so a reply without one is not small talk."""
    trial: Trial | None = None
    prompt_ids: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    poses_problem: bool = False
    """The task finds something to work out in what the user wrote."""
    omitted_messages: int = 0
    """In a log: how many older messages are left out, because earlier lines hold them."""
    typed: bool = False
    """The task has an `output`."""
    checked: bool = False
    """The task has checks or an `output`, which every reply must pass."""
    doubtful: list[str] = field(default_factory=list)
    """As in `Result`."""
    failed_checks: list[str] = field(default_factory=list)
    """As in `Result`."""
    risk: Number | None = None
    """As in `Result`."""
    lower_is_riskier: list[str] = field(default_factory=list)
    """The user's own scorers for which a lower value means doubt."""
    probabilities: dict[str, float] | None = None
    """As in `Result`. A policy that declares `weighs_labels` has them from its first round."""
    inquiry: Inquiry | None = None
    """Under the `general` task: the user asked for one fact, or for an account of something."""
    may_think: bool = False
    """The model can think on request, and the user neither asked for that nor ruled it out."""
    takes_noise: bool = False
    """The backend can run a `Way` that has `noise`."""

    @property
    def stronger_model(self) -> str | None:
        """The agent's `escalate_to`, for a `Way`'s `model`."""
        return self.settings.get("escalate_to")

    @property
    def question(self) -> str:
        return self.messages[-1]["content"] if self.messages else ""

    @property
    def tips(self) -> list[Step]:
        """The last step of every branch, whatever became of it, in order. An aside is no branch."""
        tips: dict[int, Step] = self.memo.setdefault("tips", {})
        seen, last = self.memo.get("seen", (0, None))
        if seen and (seen > len(self.steps) or self.steps[seen - 1] is not last):  # the steps were replaced
            self.memo.clear()
            return self.tips
        for step in self.steps[seen:]:
            if step.aside:
                continue
            if step.parent in tips and not (tips[step.parent].end or tips[step.parent].dropped):
                del tips[step.parent]
            tips[step.id] = step
        self.memo["seen"] = (len(self.steps), self.steps[-1] if self.steps else None)
        return list(tips.values())

    @property
    def open(self) -> list[Step]:
        """The tips of the branches that can still grow."""
        return [tip for tip in self.tips if not (tip.end or tip.retracted or tip.dropped)]

    @property
    def finished(self) -> list[Step]:
        """The tips of the branches that ended, in order. One that was cut off has no answer."""
        return [tip for tip in self.tips if tip.end and not tip.dropped]

    @property
    def tokens_left(self) -> int:
        return self.max_tokens - self.usage.generated_tokens

    def path(self, tip: int | None) -> list[Step]:
        """The steps from the first to `tip`."""
        recent: dict[int, list[Step]] = self.memo.setdefault("paths", {})
        later = []
        at = tip
        while at is not ROOT and not (at in recent and recent[at][-1] is self.steps[at]):
            later.append(self.steps[at])
            at = later[-1].parent
        path = later[::-1] if at is ROOT else recent[at] + later[::-1]
        if later and len(path) > _SHALLOW:
            if len(recent) >= _RECENT_PATHS:
                recent.clear()
            recent[path[-1].id] = path.copy()
        return path

    def asides(self, tip: int | None) -> list[Step]:
        """The replies to the side questions that were asked at `tip`, in order."""
        return [step for step in self.steps if step.aside and step.parent == tip]

    def note(self, *notes: str) -> None:
        """Tell the user each of these, once."""
        self.notes += [note for note in notes if note not in self.notes]

    def rng(self) -> random.Random:
        """A generator fixed by the seed, the problem and the round, so a policy stays a pure function."""
        return random.Random(derive_seed(self.seed, "policy", self.round))


def written(path: list[Step]) -> str:
    """A branch's text as the model read it."""
    return "".join(step.preface + step.text for step in path)


def attempt_start(path: Sequence[Step]) -> int:
    """The depth of a branch's last reflection, or 0."""

    def advance(state: tuple[int, int], step: Step) -> tuple[int, int]:
        depth, start = state
        return depth + 1, depth if step.origin == "reflect" else start

    return fold(path, "attempt start", (0, 0), advance)[1]


def last_attempt(path: list[Step]) -> list[Step]:
    """The part of a branch from its last reflection on."""
    return path[attempt_start(path) :]


def standing_fault(path: list[Step]) -> Step | None:
    """The first step with a fault, if any. A reflection starts afresh."""
    return next((step for step in last_attempt(path) if step.fault), None)


def failed_checks(path: list[Step]) -> list[CheckResult]:
    """Those that rejected the branch's last attempt, or could not run on it."""
    return [result for step in last_attempt(path) for result in step.checks if result.outcome != "passed"]


def prompt_of(t: Trajectory, first: Step) -> Ids:
    """What the model read before a branch's first step."""
    return tuple(first.prompt_ids or t.prompt_ids)


def reply_pieces(path: list[Step]) -> list[tuple[Step, str]]:
    """What each step of the last attempt adds to the reply, thoughts included. Each ends with its text."""
    pieces = []
    last = ""
    for step in last_attempt(path):
        if step.forced:
            piece = COMMON.close + step.text
        elif step.preface_kind == "text" and step.origin != "reflect":
            piece = step.preface + step.text
        else:
            spaced = any(map(str.isspace, last + step.own_text[:1]))
            piece = step.own_text if spaced else f"\n{step.own_text}"
        pieces.append((step, piece))
        last = piece[-1:] or last
    return pieces


def value_text(path: list[Step]) -> str:
    """The JSON that a branch has written under the schema."""
    return "".join(step.own_text for step in last_attempt(path) if step.in_value)


def reply_of(path: list[Step]) -> str:
    """What a branch says to the user: its last attempt, without thoughts or scaffolding."""
    prose = spoken("".join(piece for step, piece in reply_pieces(path) if not step.in_value))
    return "\n".join(filter(None, [prose, value_text(path)]))
