"""How well a reply to a question of fact is borne out: by its own tokens, and by short answers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate

from demur import prompts
from demur.answers.admissions import admits
from demur.answers.claims import FEW_WORDS, Word, agree, claim_beyond, claim_in, content_words, in_short
from demur.answers.inquiries import given_in
from demur.answers.markup import bare, sentences
from demur.core.actions import ROOT
from demur.core.trajectory import Step, Trajectory, last_attempt, reply_of

SHORT_ANSWER = prompts.render("short_answer")
DOUBTFUL = 0.35
"""A sentence is marked if a token of a name or number in it had a lower probability."""


@dataclass(frozen=True)
class Recall:
    t: Trajectory
    tip: Step

    @classmethod
    def of(cls, t: Trajectory) -> Recall | None:
        """Of the reply for which short answers were drawn, if any were."""
        replies = standing_replies(t) if t.inquiry else []
        return cls(t, replies[0]) if replies and cls(t, replies[0]).short_answers else None

    @property
    def given(self) -> str:
        return given_in(self.t.messages)

    @property
    def opening(self) -> str:
        """The first sentence, where a reply gives its answer."""
        return "".join(sentences(reply_of(self.t.path(self.tip.id)))[:1])

    @property
    def claim(self) -> list[Word]:
        return claim_in(self.opening, self.given)

    @property
    def is_specific(self) -> bool:
        return any(word.specific for word in self.claim)

    @property
    def short_answers(self) -> list[str]:
        """Each was written without sight of the reply. The first is greedy."""
        asides = (aside for aside in self.t.asides(ROOT) if aside.preface == SHORT_ANSWER)
        return [bare("".join(sentences(aside.text)[:1])) for aside in asides]

    @property
    def unknowns(self) -> int:
        return sum(map(admits, self.short_answers))

    @property
    def agreeing(self) -> list[str]:
        said = f"{self.opening} {self.tip.answer or ''}"
        return [each for each in self.short_answers if not admits(each) and agree(each, said, self.given)]

    @property
    def support(self) -> float:
        return len(self.agreeing) / len(self.short_answers)

    @property
    def answer(self) -> str | None:
        """The reply's, in a few words. None for a description."""
        shortened = (
            text if len(text.split()) <= FEW_WORDS else in_short(text, self.given) for text in self.agreeing
        )
        found = next(filter(None, shortened), None) if self.agreeing else self.tip.answer
        return found or (in_short(self.opening, self.given) if self.is_specific else None)

    @property
    def guess(self) -> str:
        return self.answer or self.opening

    @property
    def probability(self) -> float | None:
        """Of the least likely token of the answer, where the reply gives it. None with no log-probs."""
        keys = {word.key for each in self.agreeing[:1] for word in claim_in(each, self.given)}
        words = [word for word in self.claim if word.key in keys] or self.claim
        return _least_probability(self.t.path(self.tip.id), self.opening, words)

    @property
    def risk(self) -> float:
        probability = self.probability
        return 1 - (self.support if probability is None else (self.support + probability) / 2)


def standing_replies(t: Trajectory) -> list[Step]:
    return [tip for tip in t.finished if tip.end == "stop" and not tip.retracted]


def doubtful_sentences(t: Trajectory, tip: Step) -> list[str]:
    path = t.path(tip.id)
    known = content_words(t.question)
    doubted = []
    for sentence in sentences(reply_of(path)):
        specifics = [word for word in claim_beyond(sentence, known) if word.specific and word.start]
        if (_least_probability(path, sentence, specifics) or 1) < DOUBTFUL:
            doubted.append(sentence)
        known |= content_words(sentence)
    return doubted


def _least_probability(path: list[Step], sentence: str, words: list[Word]) -> float | None:
    steps = [step for step in last_attempt(path) if "nll" in step.token_signals]
    tokens = [token for step in steps for token in step.tokens]
    surprises = [surprise for step in steps for surprise in step.token_signals["nll"]]
    start = "".join(tokens).rfind(sentence)
    if start < 0 or not words:
        return None
    edges = list(accumulate(map(len, tokens), initial=-start))
    inside = (
        surprise
        for left, right, surprise in zip(edges, edges[1:], surprises, strict=False)
        if any(left < word.end and right > word.start for word in words)
    )
    return math.exp(-max(inside, default=0.0))
