"""A backend that decodes, and a local copy of its model that scores what it wrote."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from demur.backends.remote.signals import BOUNDED
from demur.backends.rereading import rereading
from demur.core.backend import ModelInfo, Prompt
from demur.core.jobs import Decode, Decoded, Job, Outcome, Study
from demur.core.scorer import Studied, Trace
from demur.core.step_rule import UNFINISHED_CHARACTER
from demur.core.trajectory import Ids, Message, Step
from demur.errors import InputError

if TYPE_CHECKING:
    from demur.backends.local.engine import Engine
    from demur.backends.remote.source import Vocabulary
    from demur.backends.remote.stepper import Stepper

_COMPARED = 256  # tokens, from all through the vocabulary
_SCORED_BY = re.compile(r"; scored by (?P<scoring_model>.+?), .*\b(?P<dtype>int8|b?float\d+) on ")


def pair(decoder: Stepper, load_copy: Callable[[], Engine]) -> Paired:
    """The decoder is closed if the copy cannot be loaded, or does not fit it."""
    try:
        return Paired(decoder, load_copy())
    except BaseException:
        decoder.close()
        raise


def scoring_model_of(info: ModelInfo) -> dict[str, Any]:
    """The local copy and its precision, as options. A run folder has them only in `info.engine`."""
    found = _SCORED_BY.search(info.engine)
    return found.groupdict() if found else {}


class Paired:
    """A step is read again locally when any of its token signals needs more than the top log-probs."""

    def __init__(self, decoder: Stepper, local: Engine) -> None:
        _check_tokenizers(decoder, local)
        self.decoder = decoder
        self.local = local
        self.reader = local.reader
        self.info = replace(
            decoder.info,
            backend=f"{decoder.info.backend}+local",
            context=min(decoder.info.context, local.info.context),
            provides=local.info.provides,
            cache_tokens=local.info.cache_tokens,
            engine=f"{decoder.info.engine}; scored by {local.info.model}, {local.info.engine}",
        )
        self._asked: dict[Job, Decode] = {}
        """The requests for steps that will be read again, by the job that stands in for each."""
        self._written: dict[Job, Decoded] = {}
        self._scoring: Counter[str] = Counter()

    def encode_chat(self, messages: Sequence[Message], thinking: bool | None) -> Prompt:
        return self.decoder.encode_chat(messages, thinking)

    def encode(self, text: str, *, control: bool = False) -> Ids:
        return self.decoder.encode(text, control=control)

    def start(self) -> None:
        self.local.start()

    def has_room(self) -> bool:
        return self.decoder.has_room() and self.local.has_room()

    def submit(self, job: Job) -> None:
        if not isinstance(job, Decode):
            self._score(job)
        elif all(self.decoder.info.gives(s.needs) and s.name not in BOUNDED for s in job.scorers):
            self.decoder.submit(job)
        else:
            unscored = replace(job, scorers=())
            self._asked[unscored] = job
            self.decoder.submit(unscored)

    def advance(self) -> list[tuple[Job, Outcome | Exception]]:
        decoded = self.decoder.advance(wait=0) if self._scoring.total() else self.decoder.advance()
        ended = []
        for job, outcome in decoded:
            asked = self._asked.pop(job, None)
            if asked and isinstance(outcome, Decoded):
                if outcome.token_ids:
                    self._read_again(asked, outcome)
                    continue
                outcome.signals = {scorer.name: [] for scorer in asked.scorers}
            ended.append((asked or job, outcome))
        if self._scoring.total():
            ended += [self._scored(job, outcome) for job, outcome in self.local.advance()]
        return ended

    def release(self, problem: str) -> int:
        drawn = self.decoder.release(problem) + self.local.release(problem)
        for job in [job for job in self._asked if job.problem == problem]:
            del self._asked[job]
            drawn += len(self._written.pop(job, Decoded()).token_ids)
        del self._scoring[problem]
        return drawn

    def close(self) -> None:
        self.decoder.close()
        self.local.close()
        vars(self).pop("reader", None)

    def _score(self, job: Job) -> None:
        self._scoring[job.problem] += 1
        self.local.submit(job)

    def _read_again(self, asked: Decode, step: Decoded) -> None:
        trace = Trace("", asked.prefix, (Step(0, token_ids=step.token_ids),))
        study = Study(asked.problem, trace, rereading(asked.scorers))
        self._asked[study] = asked
        self._written[study] = step
        self._score(study)

    def _scored(self, job: Job, outcome: Outcome | Exception) -> tuple[Job, Outcome | Exception]:
        self._scoring[job.problem] -= 1
        asked = self._asked.pop(job, job)
        step = self._written.pop(job, None)
        if step is None or not isinstance(outcome, Studied):
            return asked, outcome
        step.signals |= {name: values for name, (values,) in outcome.tokens.items()}
        step.reprefilled += max(outcome.cost, len(step.token_ids)) + outcome.reprefilled
        step.seconds += outcome.seconds
        return asked, step


def _check_tokenizers(decoder: Stepper, local: Engine) -> None:
    """Each id must mean the same to both. How they would split a text does not matter: ids are passed."""
    ours = local.text
    theirs = decoder.vocabulary
    question = {"role": "user", "content": "Is 12.5% of 1,024 more than ninety?"}
    prompt = decoder.encode_chat([question], None).ids
    size = len(ours.tokenizer)
    shared = min(size, decoder.vocabulary_size or size)
    spread = range(0, shared, max(1, shared // _COMPARED))
    added = set(ours.tokenizer.get_added_vocab().values())
    sample = tuple(t for t in spread if t not in added and _is_ordinary(ours.piece((t,))))
    if max(prompt) >= size or any(_letters(ours, ids) != _letters(theirs, ids) for ids in (prompt, sample)):
        raise InputError(
            f"The tokenizers of {decoder.info.model} and of the scoring model {local.info.model} differ. "
            "Give a copy of the same model as --scoring-model."
        )


def _letters(vocabulary: Vocabulary, ids: Ids) -> str:
    """Decoders differ in the spaces that they put around control tokens."""
    return "".join(vocabulary.piece(ids).split())


def _is_ordinary(text: str) -> bool:
    return text.isprintable() and UNFINISHED_CHARACTER not in text
