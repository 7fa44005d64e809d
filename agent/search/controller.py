"""One problem, from question to verdict.

The controller does no I/O. It is a generator that yields a round's jobs and is sent their outcomes, in the
same order, so nothing it decides depends on which finished first or on what else shared the batch.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from demur.core.actions import Abstain, Answer, Continue, Move, Verdict
from demur.core.backend import Encoder, Prompt
from demur.core.events import Progress
from demur.core.jobs import Rounds
from demur.core.policy import traits_of
from demur.core.seeds import derive_seed
from demur.core.trajectory import Decision, Message, Step, Trajectory, reply_of
from demur.errors import PolicyError
from demur.planning.plan import Plan
from demur.scorers.registry import is_built_in
from demur.search import moves
from demur.search.asides import Asker
from demur.search.calling import Caller
from demur.search.checking import Checker
from demur.search.expansion import Expander
from demur.search.labels import weigh_labels
from demur.search.prompting import check_room
from demur.search.readouts import read_thoughts
from demur.search.scoring import score
from demur.search.verdict import Judge, out_of_tokens
from demur.search.ways import Ways
from demur.utils.plugins import describe

UNREADABLE = "The task could not read a reply, which counts as no answer"
"""How a note starts that may quote the reply."""


class Controller:
    def __init__(
        self,
        plan: Plan,
        backend: Encoder,
        messages: list[Message],
        emit: Callable[[Progress], None] | None = None,
        row: Mapping[str, Any] | None = None,
        caller: Caller | None = None,
    ) -> None:
        self.plan = plan
        self.backend = backend
        self.emit = emit
        self.runs_user_code = plan.has_user_code
        self.wordings: dict[str, set[str]] = {}
        info = backend.info
        self.t = Trajectory(
            model=info.model,
            revision=info.revision,
            settings={**plan.describe(), "backend": info.backend, "dtype": info.dtype},
            messages=messages,
            seed=derive_seed(plan.settings.seed, messages),
            max_tokens=plan.settings.max_tokens,
            expects_answer=plan.task.expects_answer,
            poses_problem=plan.task.is_working(messages[-1]["content"]),
            inquiry=plan.task.inquiry(messages),
            notes=list(plan.notes),
            typed=plan.task.output is not None,
            checked=plan.task.is_checked,
            takes_noise=info.takes_noise,
            lower_is_riskier=[s.name for s in plan.scorers if s.riskier == "lower" and not is_built_in(s)],
        )
        self.checker = Checker(self.t, plan.task, row, caller or Caller())

    def run(self) -> Rounds:
        t = self.t
        ways = Ways(t, self.plan, self.backend, self.emit)
        self._take_prompt(ways.builder(None).prompt)
        if self.plan.weighs_labels_on(self.backend.info):
            ways.builder(None).ranked = yield from weigh_labels(t, self.plan.task, self.backend)
        expander = Expander(t, ways)
        asker = Asker(t, ways, expander)
        choice = self._decide()
        while not isinstance(choice, Answer | Abstain):
            requests = [request for move in choice for request in self._apply(move, ways)]
            steps = yield from expander.grow([r for r in requests if isinstance(r, moves.StepRequest)])
            for step in steps:
                self._read(step, ways)
            yield from score(t, steps, lambda step: ways.builder(step.way).plan, self._wanted)
            yield from read_thoughts(t, steps, ways, partial(self._answer_in, ways))
            steps += yield from asker.ask([r for r in requests if isinstance(r, moves.AsideRequest)])
            for step in steps:
                self._report(step)
            self._close_if_spent()
            t.round += 1
            choice = self._decide()
        self._record(Judge(t, self.plan).conclude(choice))

    def value(self) -> Any:
        """The typed answer, once one has been given."""
        return self.checker.values.get(self.t.tip or 0) if self.t.status == "answered" else None

    def _take_prompt(self, prompt: Prompt) -> None:
        check_room(len(prompt.ids), self.backend.info)
        self.t.prompt_ids = list(prompt.ids)
        self.t.usage.prompt_tokens = len(prompt.ids)
        unsaid = self.plan.settings.thinking is None and self.plan.settings.thinking_version > 1
        self.t.may_think = (
            unsaid and prompt.switchable and not prompt.thinking and self.backend.info.continues
        )

    def _decide(self) -> Sequence[Move] | Verdict:
        with self._in_policy():
            choice: Any = self.plan.policy.decide(self.t)
            if isinstance(choice, Answer | Abstain):
                return choice
            listed = list(choice) if isinstance(choice, Iterable) else [choice] if choice is not None else []
        if not listed:
            raise PolicyError(
                f"The policy {self.plan.policy_name} chose nothing in round {self.t.round}. It must return "
                "moves, an Answer or an Abstain; in round 0 that is usually [Continue(ROOT)]."
            )
        return listed if self.t.tokens_left else out_of_tokens(self.t)

    def _wanted(self, step: Step) -> bool:
        wants = traits_of(self.plan.policy).wants
        with self._in_policy():
            return wants is None or wants(self.t, step)

    @contextmanager
    def _in_policy(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            name = self.plan.policy_name
            raise PolicyError(f"The policy {name} raised {describe(error)}. Correct the policy.") from error

    def _apply(self, move: Move, ways: Ways) -> Sequence[moves.Request]:
        decision, requests = moves.apply(self.t, move)
        if isinstance(move, Continue) and move.way:
            ways.add(move.way)
        self._record(decision)
        return requests

    def _read(self, step: Step, ways: Ways) -> None:
        """Nothing is taken from a thought, and no check sees one."""
        if step.thinking:
            if step.end == "stop":
                step.unclosed = ways.builder(step.way).may_close(step)
                step.end = None if step.unclosed else "empty"
            return
        if step.end == "stop" and not self.t.typed:
            step.answer = self._answer_in(ways, step, reply_of(self.t.path(step.id)))
        if self.t.checked:
            self.checker.review(step)

    def _answer_in(self, ways: Ways, step: Step, reply: str) -> str | None:
        try:
            answer = ways.builder(step.way).task.answer_in(reply, self.t.question)
            return None if answer is None else self._spelling(answer)
        except Exception as error:
            self.t.note(f"{UNREADABLE}: {describe(error)}.")
            return None

    def _spelling(self, answer: str) -> str:
        """That of the first answer whose every wording so far is equivalent to this one.

        Equivalence is not transitive: "3" equals both "3 hours" and "3 days", which must not share a vote.
        """
        for spelling, wordings in self.wordings.items():
            if answer in wordings or all(self.plan.task.same(wording, answer) for wording in wordings):
                wordings.add(answer)
                return spelling
        self.wordings[answer] = {answer}
        return answer

    def _close_if_spent(self) -> None:
        if not self.t.tokens_left:
            for tip in self.t.open:
                tip.end = "budget"

    def _record(self, decision: Decision) -> None:
        self.t.decisions.append(decision)
        self._report(decision)

    def _report(self, event: Step | Decision) -> None:
        if self.emit:
            self.emit(copy.copy(event))
