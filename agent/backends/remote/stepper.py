"""The backend over any source of tokens.

Tokens are asked for a few at a time, and a reply counts only once it has arrived whole, so a retry cannot
count one twice. What comes after a step's end is kept for the step that continues it.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from demur.backends.remote.client import RefusedError
from demur.backends.remote.source import CHUNK, Chunk, Request, Source, Token, Vocabulary
from demur.backends.remote.steps import ChunkedStep, PendingStep
from demur.core.backend import ModelInfo, Prompt
from demur.core.jobs import Decode, Job, Outcome
from demur.core.trajectory import Ids, Message
from demur.errors import PromptTooLongError

_POLL_SECONDS = 0.02  # after which the worker looks at deadlines and new problems
_UNLIKELY_TWICE = 200  # characters of sampled prose

SAME_SAMPLES = (
    "Two sampled replies were the same, word for word. If the server ignores the temperature or caches "
    "replies, attempts are not independent, and their agreement means nothing."
)


@dataclass
class _Problem:
    rows: dict[PendingStep, int] = field(default_factory=dict)
    """The steps in hand, each with its place in the order of submission."""
    submitted: int = 0
    spare: dict[tuple[Ids, float, float], dict[int, list[Token]]] = field(default_factory=dict)
    """By prefix and sampling, then by place: two branches can share a prefix, and either may end first."""
    wasted: int = 0
    samples: dict[tuple[Ids, str], int] = field(default_factory=dict)
    """By prompt and text, the seed that first gave each whole reply."""

    def repeats(self, job: Decode, text: str) -> bool:
        """Whether another seed has given the same reply, where chance would hardly do that."""
        if not job.temperature or job.grammar or len(text) < _UNLIKELY_TWICE:
            return False
        return self.samples.setdefault((job.prefix, text), job.seed) != job.seed

    def take_spare(self, job: Decode) -> list[Token]:
        kept = self.spare.get((job.prefix, job.temperature, job.top_p))
        return kept.pop(min(kept)) if kept else []

    def retire(self, row: PendingStep) -> None:
        job = row.job
        place = self.rows.pop(row)
        self.wasted += row.wasted
        if row.end is None:
            key = (job.prefix + tuple(token.id for token in row.tokens), job.temperature, job.top_p)
            self.spare.setdefault(key, {})[place] = list(row.ahead)
        else:
            self.wasted += len(row.ahead)

    def unreported(self) -> int:
        in_hand = sum(len(row.tokens) + len(row.ahead) + row.wasted for row in self.rows)
        return self.wasted + in_hand + sum(len(t) for kept in self.spare.values() for t in kept.values())


class Stepper:
    """`vocabulary_size` is the number of token ids, if the source says. `notes` go with every step.

    Unless it `sends_schemas`, a grammar only says where steps end.
    """

    def __init__(
        self,
        source: Source,
        vocabulary: Vocabulary,
        info: ModelInfo,
        chunk: int = CHUNK,
        vocabulary_size: int | None = None,
        *,
        sends_schemas: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.info = info
        self.chunk = chunk
        self.vocabulary_size = vocabulary_size
        self._sends_schemas = sends_schemas
        self._notes = notes
        self._problems: defaultdict[str, _Problem] = defaultdict(_Problem)
        self._new: list[PendingStep] = []
        self._sent: dict[Request, PendingStep] = {}
        self._clock = 0.0

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.vocabulary.encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.vocabulary.encode(text, control=control)

    def start(self) -> None:
        """Connecting has loaded the model already."""

    def has_room(self) -> bool:
        return len(self._new) + len(self._sent) < self.source.width

    def submit(self, job: Job) -> None:
        assert isinstance(job, Decode), "only a local model can score"
        problem = self._problems[job.problem]
        row = self._row(job, problem)
        row.notes += self._notes
        problem.rows[row] = problem.submitted
        problem.submitted += 1
        self._new.append(row)

    def advance(self, wait: float = _POLL_SECONDS) -> list[tuple[Job, Outcome | Exception]]:
        if not self._sent:
            self._clock = time.perf_counter()
        ended = [self._move(row, None) for row in self._new]
        self._new = []
        if self._sent:
            replies = self.source.poll(0 if any(ended) else wait)
            self._share_time()
            for request, reply in replies:
                if request in self._sent:
                    ended.append(self._move(self._sent.pop(request), reply))
        return [pair for pair in ended if pair]

    def release(self, problem: str) -> int:
        """The tokens returned include those that were generated ahead and never became a step."""
        self._new = [row for row in self._new if row.job.problem != problem]
        for request in [request for request, row in self._sent.items() if row.job.problem == problem]:
            del self._sent[request]
            self.source.cancel(request)
        return self._problems.pop(problem, _Problem()).unreported()

    def close(self) -> None:
        self.source.close()

    def _row(self, job: Decode, problem: _Problem) -> PendingStep:
        if job.grammar and self._sends_schemas:
            from demur.backends.remote.values import FieldStep, WholeValue  # it imports llguidance

            if not self.info.continues:
                return WholeValue(job)
            ahead = problem.take_spare(job) if job.grammar.written else []  # else it was written freely
            return FieldStep(job, self.vocabulary, self.chunk, ahead, self.info.context)
        if self.info.continues:
            return ChunkedStep(job, self.vocabulary, self.chunk, problem.take_spare(job))
        return PendingStep(job)

    def _move(
        self, row: PendingStep, reply: Chunk | Exception | None
    ) -> tuple[Job, Outcome | Exception] | None:
        """Take a step as far as it will go. A fault ends its problem, and no other."""
        try:
            if isinstance(reply, Exception):
                _recover(row, reply)
            elif reply:
                self._deliver(row, reply)
            row.proceed()
            if not row.done:
                request = row.request()
                self.source.send(request)
                self._sent[request] = row
                return None
            outcome = row.outcome()
        except Exception as error:
            return row.job, error
        self._problems[row.job.problem].retire(row)
        return row.job, outcome

    def _deliver(self, row: PendingStep, reply: Chunk) -> None:
        row.notes += [note for note in reply.notes if note not in row.notes]
        if reply.refusal:
            row.refuse(reply)
            return
        if not self.info.continues and self._problems[row.job.problem].repeats(row.job, reply.text):
            row.notes.append(SAME_SAMPLES)
        row.receive(reply)

    def _share_time(self) -> None:
        began = self._clock
        self._clock = time.perf_counter()
        for row in self._sent.values():
            row.seconds += (self._clock - began) / len(self._sent)


def _recover(row: PendingStep, error: Exception) -> None:
    """Raises the error, unless the step can end or be asked for in another way."""
    if isinstance(error, PromptTooLongError) and (row.job.seen or row.tokens):
        row.finish("budget")  # the branch has filled the context
    elif not (isinstance(error, RefusedError) and error.blames_request and row.do_without_schema()):
        raise error
