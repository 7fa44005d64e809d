"""Side questions about a branch. Each is a further turn of the conversation, and its reply is one step."""

from __future__ import annotations

import math
import re
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from demur.core.actions import ROOT
from demur.core.jobs import Decode, Decoded, Job, Rounds
from demur.core.plain_turns import without_next_question
from demur.core.seeds import derive_seed
from demur.core.step_rule import LONGEST, Span
from demur.core.trajectory import Ids, Message, Step, Trajectory, reply_of
from demur.scorers import nll
from demur.search.context import context_ids
from demur.search.expansion import Expander
from demur.search.moves import AsideRequest
from demur.search.prompt_ledger import already_read, charge_prompt
from demur.search.prompting import make_prompt
from demur.search.step_jobs import label_options
from demur.search.ways import Ways

YES_BY_WORD = (
    "This backend cannot weigh yes against no, so an aside's `yes` is 1 or 0 by the reply's first word."
)

_YES = ("Yes", "yes")
_NO = ("No", "no")
_FIRST_WORD = re.compile(r"\W*(\w*)")


@dataclass
class _Aside:
    step: Step
    options: tuple[Ids, ...]
    context: Ids
    """What the model has read of the branch that is asked about."""
    previous: Span | None = None


class Asker:
    def __init__(self, t: Trajectory, ways: Ways, expander: Expander) -> None:
        self.t = t
        self.ways = ways
        self.expander = expander
        self.backend = ways.backend
        self.settings = ways.plan.settings

    def ask(self, requests: list[AsideRequest]) -> Generator[list[Job], list[Any], list[Step]]:
        """Each reply is written to its end, so the policy has it in the next round."""
        t = self.t
        asides = [self._prepare(request) for request in requests]
        while t.tokens_left and (wave := self._next_wave(asides)):
            for (aside, job), decoded in zip(wave, (yield [job for _, job in wave]), strict=True):
                self._receive(aside, job, decoded)
        steps = [aside.step for aside in asides if aside.step.token_ids or aside.step.end]
        for step in steps:
            step.id = len(t.steps)
            step.end = step.end or "budget"
            t.steps.append(step)
        yield from self._weigh([step for step in steps if step.token_ids])
        return steps

    def _prepare(self, request: AsideRequest) -> _Aside:
        t = self.t
        step = Step(
            -1,
            request.parent,
            round=t.round,
            branch=self.expander.new_branch(),
            temperature=float(request.temperature or 0),
            preface=request.question,
            preface_kind="hint",
            risk_measured=False,
            way=request.way,
            aside=True,
        )
        step.seed = self.expander.lineage(step)
        if request.way is None:
            task = self.ways.builder(None if step.parent is ROOT else t.steps[step.parent].way).task
        else:
            task = self.ways.own_task(request.way)
        options = () if request.way is None else label_options(task, self.backend)
        unthinking = self.settings.model_copy(update={"thinking": False})
        plan = replace(self.ways.plan, task=task, settings=unthinking)
        step.prompt_ids = list(make_prompt(plan, self.backend, _turns(t, request)).ids)
        return _Aside(step, options, () if step.parent is ROOT else context_ids(t, step.parent))

    def _next_wave(self, asides: list[_Aside]) -> list[tuple[_Aside, Decode]]:
        """Those that can each have their whole limit; the first always goes, with what is left."""
        wave: list[tuple[_Aside, Decode]] = []
        left = self.t.tokens_left
        for aside in asides:
            if aside.step.end:
                continue
            job = self._job(aside)
            if wave and job.limit > left:
                break
            wave.append((aside, replace(job, limit=min(job.limit, left))))
            left -= wave[-1][1].limit
        return wave

    def _job(self, aside: _Aside) -> Decode:
        step = aside.step
        prefix = tuple(step.prompt_ids + step.token_ids)
        room = self._room(step)
        return Decode(
            problem=self.t.id,
            prefix=prefix,
            limit=min(room, LONGEST) if self.backend.info.continues else room,
            seen=len(prefix) if step.token_ids else already_read(self.t, prefix, aside.context),
            seed=derive_seed(step.seed, len(step.token_ids)),
            temperature=step.temperature,
            top_p=self.settings.top_p,
            previous=aside.previous,
            options=aside.options,
            scorers=(nll.SCORER,) if self.backend.info.gives("top-log-probs") else (),
        )

    def _room(self, step: Step) -> int:
        in_context = self.backend.info.longest - len(step.prompt_ids)
        return max(0, min(self.settings.max_branch_tokens, in_context) - len(step.token_ids))

    def _receive(self, aside: _Aside, job: Decode, decoded: Decoded) -> None:
        t, step = self.t, aside.step
        if job.limit and not step.token_ids:
            charge_prompt(t, job.prefix, aside.context)
        t.usage.discarded_tokens += len(decoded.token_ids)
        t.usage.reprefilled_tokens += decoded.reprefilled
        step.token_ids += decoded.token_ids
        for name, values in decoded.signals.items():
            step.token_signals.setdefault(name, []).extend(values)
        tokens = decoded.tokens
        if decoded.end == "stop" and tokens and tokens[-1] and self.backend.info.continues:
            tokens = without_next_question(list(tokens), job.previous)
        step.tokens += tokens
        step.text = "".join(step.tokens)
        step.refusal = decoded.refusal
        t.note(*decoded.notes)
        at_cap = decoded.end == "budget" and len(decoded.token_ids) == LONGEST and self.backend.info.continues
        step.end = None if at_cap and self._room(step) else decoded.end
        aside.previous = None if at_cap else Span("".join(decoded.tokens), len(decoded.token_ids), False)

    def _weigh(self, steps: list[Step]) -> Rounds:
        """Give each its `yes`. The model is made to open its reply with each word in turn."""
        info = self.backend.info
        if not steps:
            return
        if not (info.continues and info.gives("top-log-probs")):
            self.t.note(YES_BY_WORD)
            for step in steps:
                step.yes = _yes_by_word(step.text)
            return
        outcomes = yield [self._opening(step, words) for step in steps for words in (_YES, _NO)]
        for decoded in outcomes:
            self.t.usage.scoring_tokens += len(decoded.token_ids)
            self.t.usage.reprefilled_tokens += decoded.reprefilled
        for step, said_yes, said_no in zip(steps, outcomes[::2], outcomes[1::2], strict=True):
            yes = _chance(said_yes, _YES)
            total = yes + _chance(said_no, _NO)
            step.yes = yes / total if total > 0 else None

    def _opening(self, step: Step, words: tuple[str, ...]) -> Decode:
        options = tuple(map(self.backend.encode, words))
        prefix = tuple(step.prompt_ids)
        limit = min(max(map(len, options)), self.backend.info.longest - len(prefix))
        return Decode(self.t.id, prefix, limit, seen=len(prefix), options=options, scorers=(nll.SCORER,))


def _turns(t: Trajectory, request: AsideRequest) -> list[Message]:
    """At `ROOT` there is no reply to show, so the question joins the user's last message."""
    if request.parent is ROOT:
        return [*t.messages[:-1], {"role": "user", "content": f"{t.question}\n\n{request.question}"}]
    return [
        *t.messages,
        {"role": "assistant", "content": reply_of(t.path(request.parent))},
        {"role": "user", "content": request.question},
    ]


def _chance(decoded: Decoded, words: tuple[str, ...]) -> float:
    """A server writes something else if the word is not among its top tokens, which counts as 0."""
    if "".join(decoded.tokens).strip() not in words:
        return 0.0
    surprises = zip(decoded.tokens, decoded.signals["nll"], strict=True)
    return math.exp(-sum(surprise for token, surprise in surprises if token))


def _yes_by_word(reply: str) -> float | None:
    first = _FIRST_WORD.match(reply)
    return {"yes": 1.0, "no": 0.0}.get(first[1].lower()) if first else None
