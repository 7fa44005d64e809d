"""A backend that answers from recorded rollouts, and from a model for what was never recorded.

An outcome is keyed by everything that determines it, so any policy that makes the same request gets it, and
is charged for it in full. Nothing is ever served for a request that differs.

A recorded step may lack a signal, or be cut short, and a server asked again may write something else. So an
entry is never replaced: the new draw is added as a further variant of its key, and a job gets the first
variant that has all it asks for. That is the same variant during the run and in any replay of it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import count
from typing import Any

from pydantic import TypeAdapter

from demur.core.backend import Backend, Encoder, ModelInfo, Prompt, encoder_of
from demur.core.jobs import GRAMMAR_SIGNALS, Decode, Decoded, Job, Outcome, Probed, Study
from demur.core.scorer import InlineScorer, Scorer, Studied
from demur.core.scorer_version import version_of
from demur.core.trajectory import Ids, Message
from demur.errors import NotRecordedError

Entry = tuple[str, Any]

_INFO = TypeAdapter(ModelInfo)
_MOST_READY = 64  # outcomes waiting to be collected, beyond which no further problem begins


class Rollouts:
    """The recording for one question."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = dict(entries)
        self.used: dict[str, None] = {}

    def get(self, key: str) -> Any:
        if key in self.entries:
            self.used[key] = None
        return self.entries.get(key)

    def put(self, key: str, value: Any) -> None:
        self.entries[key] = value
        self.used[key] = None

    def variants(self, key: str) -> Iterator[Any]:
        """What was recorded for a request, in the order it was added."""
        for name in _variant_keys(key):
            if name not in self.entries:
                return
            yield self.get(name)

    def add_variant(self, key: str, value: Any) -> None:
        self.put(next(name for name in _variant_keys(key) if name not in self.entries), value)

    def take_used(self) -> list[Entry]:
        """What was read or added since the last call."""
        used = [(key, self.entries[key]) for key in self.used]
        self.used = {}
        return used


class Replay:
    """`cheap` are recorded with every step, so that a later policy can read signals that this one did not."""

    def __init__(self, info: ModelInfo, live: Backend | None, cheap: Sequence[InlineScorer]) -> None:
        self.info = info
        self.live = live
        self.cheap = tuple(cheap)
        self.rollouts: dict[str, Rollouts] = {}
        """By trajectory id. Whoever starts a problem lists it here first."""
        self._ready: list[tuple[Job, Outcome | Exception]] = []
        self._requests: dict[tuple[int, str, int], Job] = {}
        """Those that the model has in hand, by `_slot`."""
        self._waiting: dict[Job, list[Job]] = {}
        """By request, the jobs that wait for it. The first is the one that it was made for."""
        self._served: set[str] = set()
        self._versions: dict[int, tuple[Scorer, str | None]] = {}

    def view(self, rollouts: Rollouts) -> RecordedEncoder:
        return RecordedEncoder(self.info, lambda: self.live, rollouts)

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.view(Rollouts()).encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.view(Rollouts()).encode(text, control=control)

    def start(self) -> None:
        if self.live:
            self.live.start()

    def has_room(self) -> bool:
        if self.live and self._waiting:
            return self.live.has_room()
        return len(self._ready) < _MOST_READY

    def submit(self, job: Job) -> None:
        outcome = self._recall(job)
        if outcome is not None:
            self._served.add(job.problem)
            self._ready.append((job, outcome))
            return
        if not self.live:
            self._ready.append((job, self._not_recorded(job)))
            return
        slot = self._slot(job)
        if slot in self._requests:
            self._served.add(job.problem)
            self._waiting[self._requests[slot]].append(job)
            return
        request = self._request(job)
        self._requests[slot] = request
        self._waiting[request] = [job]
        self.live.submit(request)

    def advance(self) -> list[tuple[Job, Outcome | Exception]]:
        if self.live and self._waiting and not self._ready:
            for request, outcome in self.live.advance():
                self._receive(request, outcome)
        ready = self._ready
        self._ready = []
        return ready

    def release(self, problem: str) -> int:
        self._ready = [(job, outcome) for job, outcome in self._ready if job.problem != problem]
        orphans = []
        for request, jobs in list(self._waiting.items()):
            jobs[:] = [job for job in jobs if job.problem != problem]
            if request.problem == problem:
                orphans += self._withdraw(request)
        self.rollouts.pop(problem, None)
        self._served.discard(problem)
        drawn = self.live.release(problem) if self.live else 0
        for job in orphans:  # they were waiting on this problem's requests
            self.submit(job)
        return drawn

    def close(self) -> None:
        if self.live:
            self.live.close()

    def _slot(self, job: Job) -> tuple[int, str, int]:
        """Jobs with the same slot wait for one request."""
        limit = job.limit if isinstance(job, Decode) else 0
        return id(self.rollouts[job.problem]), self._key(job), limit

    def _request(self, job: Job) -> Job:
        if not isinstance(job, Decode) or job.model:
            return replace(job)
        asked = {scorer.name for scorer in job.scorers}
        return replace(job, scorers=(*job.scorers, *(s for s in self.cheap if s.name not in asked)))

    def _withdraw(self, request: Job) -> list[Job]:
        self._requests = {slot: other for slot, other in self._requests.items() if other is not request}
        return self._waiting.pop(request)

    def _receive(self, request: Job, outcome: Outcome | Exception) -> None:
        """The others that waited are served if the outcome has their signals, and ask anew if not."""
        job, *others = self._withdraw(request)
        if isinstance(outcome, Exception):
            alike = [other for other in others if self._extras(other) == self._extras(job)]
            self._ready += [(failed, outcome) for failed in (job, *alike)]
            others = [other for other in others if other not in alike]  # a scorer may be at fault
        else:
            if job.problem in self._served:  # alone, it would have had the served steps in its cache
                outcome.reprefilled = 0
            self.rollouts[job.problem].add_variant(self._key(job), self._as_entry(request, outcome))
            self._ready.append((job, self._recall(job) or outcome))
        for other in others:
            self.submit(other)

    def _as_entry(self, request: Job, outcome: Outcome) -> dict[str, Any]:
        entry = asdict(outcome)
        if not (isinstance(request, Decode) and isinstance(outcome, Decoded)):
            return entry
        names = {scorer.name: self._stored_name(scorer) for scorer in request.scorers}
        entry["signals"] = {names.get(name, name): values for name, values in entry["signals"].items()}
        if outcome.refusal is None:
            del entry["refusal"]
        if not outcome.notes:
            del entry["notes"]
        if outcome.end == "budget" and len(outcome.token_ids) < request.limit:  # a server's context was full
            entry["limit"] = request.limit
        return entry

    def _recall(self, job: Job) -> Outcome | None:
        """The recorded outcome as this job would have had it, or None if the recording cannot say."""
        rollouts = self.rollouts[job.problem]
        if isinstance(job, Decode):
            steps = (self._as_step(job, entry) for entry in rollouts.variants(self._key(job)))
            return next((step for step in steps if step is not None), None)
        entry = rollouts.get(self._key(job)) or rollouts.get(_key(job, job.scorer.name))
        if entry is None:
            return None
        return Studied(**entry) if isinstance(job, Study) else Probed(**entry)

    def _as_step(self, job: Decode, entry: dict[str, Any]) -> Decoded | None:
        step = Decoded(**{name: value for name, value in entry.items() if name != "limit"})
        if step.end == "budget" and entry.get("limit", len(step.token_ids)) < job.limit:
            return None
        signals = {name: step.signals[name] for name in GRAMMAR_SIGNALS if name in step.signals}
        for scorer in job.scorers:
            values = step.signals.get(self._stored_name(scorer), step.signals.get(scorer.name))
            if values is None:
                return None
            signals[scorer.name] = values
        return _truncated(replace(step, signals=signals), job.limit)

    def _not_recorded(self, job: Job) -> NotRecordedError:
        if not isinstance(job, Decode):
            return _missing(f"{job.scorer.name} for a step")
        if self._recall(replace(job, scorers=())) is None:
            return _missing("a step that the policy asks for")
        lacking = [s.name for s in job.scorers if self._recall(replace(job, scorers=(s,))) is None]
        names = " and ".join(lacking or [scorer.name for scorer in job.scorers])
        return _missing(f"{names} for a step (a scorer that was edited counts as a new one)")

    def _key(self, job: Job) -> str:
        return _key(job, "" if isinstance(job, Decode) else self._stored_name(job.scorer))

    def _extras(self, job: Job) -> set[str]:
        """The signals that a job asks for beyond those that every step gets."""
        scorers = job.scorers if isinstance(job, Decode) else ()
        return set(map(self._stored_name, scorers)) - {scorer.name for scorer in self.cheap}

    def _stored_name(self, scorer: Scorer) -> str:
        """A user's scorer is stored under its name and a hash of its code.

        Recordings of release 0.1.0 have the name alone, so that is looked up second.
        """
        if id(scorer) not in self._versions:  # the scorer is kept, so that its id is not used again
            self._versions[id(scorer)] = scorer, version_of(scorer)
        version = self._versions[id(scorer)][1]
        return scorer.name if version is None else f"{scorer.name}#{version}"


class RecordedEncoder:
    """The tokenizer's side of a replay, for one question."""

    def __init__(
        self, info: ModelInfo, live: Callable[[], Encoder | None], rollouts: Rollouts, *model: str
    ) -> None:
        self.info = info
        self.live = live
        self.rollouts = rollouts
        self.model = model
        """Its name, for another model than the run's."""

    def other(self, model: str, keyed: bool) -> RecordedEncoder:
        def live() -> Encoder | None:
            own = self.live()
            return own and encoder_of(own, model, keyed=keyed)

        def described(own: Encoder) -> Any:
            return _INFO.dump_python(encoder_of(own, model, keyed=keyed).info, mode="json")

        stored = self._recalled(_digest("model", model), f"an attempt by {model}", described)
        return RecordedEncoder(_INFO.validate_python(stored), live, self.rollouts, model)

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        key = _digest("chat", messages, thinking, *self.model)
        what = "this question under this task"
        value = self._recalled(key, what, lambda live: asdict(live.encode_chat(messages, thinking)))
        return Prompt(**{**value, "ids": tuple(value["ids"])})

    def encode(self, text: str, *, control: bool = False) -> Ids:
        key = _digest("text", text, control, *self.model)
        what = "a reflection or preface that the policy asks for"
        return tuple(self._recalled(key, what, lambda live: live.encode(text, control=control)))

    def _recalled(self, key: str, what: str, compute: Callable[[Encoder], Any]) -> Any:
        value = self.rollouts.get(key)
        if value is None:
            live = self.live()
            if not live:
                raise _missing(what)
            value = compute(live)
            self.rollouts.put(key, value)
        return value


def _missing(what: str) -> NotRecordedError:
    return NotRecordedError(f"The recording does not hold {what}. Give --model to generate what is missing.")


def _digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _key(job: Job, scorer: str) -> str:
    """Stored run folders hold these, so what goes into them must not change."""
    if isinstance(job, Study):
        trace = job.trace
        sizes = [(len(step.preface_ids), len(step.token_ids)) for step in trace.steps]
        return _digest("study", trace.ids, sizes, trace.first, trace.answer, trace.labelled, scorer)
    if not isinstance(job, Decode):
        return _digest("probe", job.ids, job.start, scorer)
    sampling = (job.seed, job.temperature, job.top_p) if job.temperature else None
    previous = asdict(job.previous) if job.previous else None
    added = [job.grammar and asdict(job.grammar), job.stop] if job.grammar or job.stop else []
    added += [asdict(job.begun)] if job.begun else []
    added += [{"model": job.model}] if job.model else []
    return _digest("step", job.prefix, sampling, job.thinking, previous, job.banned, job.options, *added)


def _variant_keys(key: str) -> Iterator[str]:
    yield key
    yield from (f"{key}+{number}" for number in count(1))


def _truncated(step: Decoded, limit: int) -> Decoded:
    """A copy of the step, as it would have been drawn under this limit."""
    length = len(step.token_ids)
    ended = step.end == "stop" or step.refusal is not None
    fits = length < limit or (length == limit and ended)
    return replace(
        step,
        token_ids=step.token_ids[:limit],
        tokens=step.tokens[:limit],
        signals={name: values[:limit] for name, values in step.signals.items()},
        end=step.end if fits else "budget",
        seconds=step.seconds * limit / length if limit < length else step.seconds,
        refusal=step.refusal if fits else None,
    )
