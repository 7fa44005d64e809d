"""What the pages say of each policy, reason and signal."""

from __future__ import annotations

import re
from typing import Literal

from demur.core.defaults import LOWER_IS_RISKIER

POLICIES = {
    "self-correct": "Scores each step, seeks unlike second opinions in doubt, and thinks if they differ.",
    "greedy": "Writes one trace of the likeliest tokens.",
    "majority": "Votes over n samples, and abstains on a tie.",
    "adaptive-majority": "Votes over at most n samples, and stops once the leader is safe.",
    "best-of-n": "Draws n samples, and takes the least risky by one signal.",
    "beam": "Keeps the best k branches by one signal, and gives each n next steps.",
    "deepconf": "Stops samples whose confidence dips, and weighs the vote by confidence.",
    "early-stop": "Drops a trace whose first tokens look risky, and samples another.",
    "always-reflect": "Answers greedily and then reflects once, whatever the signals say.",
    "resample": "Starts again until a reply passes the checks.",
    "retry": "Starts again until a reply passes the checks, and shows the model what was wrong.",
    "random-backtrack": "Is self-correct, but always forks its first attempt, at a random word.",
    "record": "Makes rollouts for other policies to replay.",
    "particle-filter": "Grows n branches a step at a time, and resamples them by a signal.",
    "mcts": "Searches the tree of steps by Monte Carlo rollouts, with a signal as the reward.",
}

ANSWERS = {
    "low-risk": "the first attempt showed little doubt, so no second was made",
    "agreement": "it led so clearly that no more attempts were needed",
    "thought": "the attempts disagreed, and thinking bore this one out",
    "escalated": "the attempts disagreed, and this is the stronger model's answer",
    "likeliest": "it was the likeliest label that nothing rejected",
    "vote": "it led the vote",
    "only-trace": "there was one attempt, and nothing has confirmed it",
    "reply": "the reply has no short answer, so it was not compared with another",
    "checked": "the reply passed every check",
    "least-risky": "its branch was the least risky by the policy's signal",
    "reflected": "it is what the model said after reflecting",
}

ABSTENTIONS = {
    "disagreement": "no answer had enough behind it",
    "fault": "no attempt was free of faults, such as false equations",
    "loop": "the model kept repeating itself",
    "no-answer": "no reply held an answer",
    "budget": "a limit on tokens was reached",
    "refusal": "the server refused",
    "low-confidence": "the confidence was too low",
    "check": "no attempt passed the checks",
    "unanswerable": "the question or passage lacks what is needed",
    "unknown": "the model does not know",
}

SIGNALS = {
    "risk": "All the step's signals in one number. It ranks steps, and is not a probability.",
    "adversarial": "How far a token's log-probability falls when the embeddings are pushed against it.",
    "adversarial-trace": "The same fall, when the question and the whole attempt are pushed at once.",
    "answer-committal": "How close the final answer would be to a coin toss, if it were given here.",
    "answer-entropy": "How unsure of its final answer the model would be, if it gave it here.",
    "answer-epistemic": "How much the final answer's probability here depends on the weights.",
    "arithmetic": "The number of false equations in the step.",
    "ccp": "How far the other likely tokens would mean the same.",
    "committal": "How close the choice of a token was to a coin toss.",
    "effective-vocabulary": "How many tokens were in contention.",
    "entropy": "How spread out the next token's distribution is.",
    "epistemic": "How much a token's probability depends on the weights.",
    "evidence-drop": "The mean of the five sharpest rises in uncertainty so far.",
    "evidence-drop-step": "The sharpest rises in uncertainty inside the step.",
    "graph": "How far other replies say the same as the step.",
    "grounding": "How many of the step's numbers come from nowhere.",
    "grounding-misfit": "1 if the step's last number could not be what the question asks for.",
    "layer-geometry": "How directly the layers reach their result.",
    "logit-margin": "The likeliest token's lead over the next, in logits.",
    "loop": "1 if the step repeats what came before.",
    "margin": "The likeliest token's lead over the next, in probability.",
    "nll": "How surprising the chosen token is.",
    "prm": "A reward model's verdict on the step.",
    "random-perturbation": "How much a token's log-probability varies under noise in the embeddings.",
    "self-certainty": "How far the next token's distribution is from uniform.",
    "tcb": "How far the last hidden state can move before the prediction changes, as log δ.",
    "token-sar": "Surprise at the tokens that carry meaning.",
    "tokur": "How much two noisy copies of the model disagree.",
    "top-confidence": "How unlikely the runners-up are.",
    "top-entropy": "How spread out the distribution is among the 20 likeliest tokens.",
}

_PROFILE = re.compile(r"profile-(?P<series>.+)-(?P<feature>early|middle|late|slope|r2)")
_FEATURES = {
    "early": "The mean of {} over the first quarter of the branch so far.",
    "middle": "The mean of {} over the middle half of the branch so far.",
    "late": "The mean of {} over the last quarter of the branch so far.",
    "slope": "How fast {} has risen along the branch so far.",
    "r2": "How well a straight line fits {} along the branch so far.",
}
_FITTED = ("answer-epistemic", "epistemic", "layer-geometry")


def meaning(signal: str) -> str | None:
    profile = _PROFILE.fullmatch(signal)
    return _FEATURES[profile["feature"]].format(profile["series"]) if profile else SIGNALS.get(signal)


def riskier(signal: str) -> Literal["higher", "lower"] | None:
    """None where only a calibration, or the author of the scorer, can say."""
    if signal in LOWER_IS_RISKIER:
        return "lower"
    return "higher" if signal in SIGNALS and signal not in _FITTED else None
