"""A scripted model that can think, takes noise, and answers each kind of attempt as it is told to."""

from dataclasses import replace

from scripted import REPLY, Say, Scripted

from demur.core.backend import Prompt
from demur.core.noise import without_noise

DOUBT = 0.9
LONG_THOUGHT = "Let me think about this once more, from the very start, number {} and so on.\n"


class Opinionated(Scripted):
    """`answers` are by kind: first, noise, prompt, restate, fork, sample and thought.

    A function of the question may stand for an answer, or for the first attempt's entropy. A thought has
    `turns` steps, and its readouts are as sure as `surprise` says.
    """

    def __init__(self, entropy=DOUBT, *, thinks=True, turns=6, surprise=0.0, **answers):
        super().__init__(self._say)
        self.info = replace(self.info, takes_noise=True)
        self.entropy, self.thinks, self.turns, self.surprise = entropy, thinks, turns, surprise
        self.answers = answers

    def encode_chat(self, messages, thinking):
        text = "|".join(message["content"] for message in messages).replace("\n", " ")
        thought = {"thought_format": "think", "switchable": True} if self.thinks else {}
        return Prompt(self.encode(text + REPLY), **thought)

    def _decode(self, job):
        self.noised = without_noise(job.prefix) != job.prefix
        return super()._decode(replace(job, prefix=without_noise(job.prefix)))

    def _say(self, prompt, lines, job):
        question = prompt.rpartition("|")[2]
        written = "\n".join(lines)
        kind = self._kind(prompt, written, job)
        answer = self.answers.get(kind, self.answers["first"])
        answer = answer(question) if callable(answer) else answer
        entropy = self.entropy(question) if callable(self.entropy) else self.entropy
        if written.endswith("boxed{"):
            return Say(f"{answer}}}", self.surprise)
        if job.thinking:
            done = len(lines) > self.turns
            return "So far so good.</think>\n" if done else LONG_THOUGHT.format("x" * len(lines))
        if not written.endswith("3 + 4 = 7"):
            return Say(f"By {kind} {job.temperature and job.seed}: 3 + 4 = 7\n", entropy)
        return Say(f"The answer is {answer}.", entropy)

    def _kind(self, prompt, written, job):
        if job.thinking or "Let me think" in written:
            return "thought"
        if job.banned or "By fork" in written:
            return "fork"
        if self.noised:
            return "noise"
        if "The question is" in written:
            return "restate"
        return "prompt" if "what is given" in prompt else "sample" if job.temperature else "first"
