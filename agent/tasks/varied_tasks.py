"""A task under one of the variants of its prompt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_uppercase

from demur.answers.choices import listed_options
from demur.core.trajectory import Message
from demur.errors import InputError
from demur.tasks import variants
from demur.tasks.task import Task


class _Respaced(Task):
    def prompt(self, conversation: Sequence[Message]) -> list[Message]:
        return super().prompt(_asking(conversation, variants.respaced))


class _Reordered(Task):
    """The model sees the options in another order. Its answer is given in the order of the original."""

    def prompt(self, conversation: Sequence[Message]) -> list[Message]:
        question = conversation[-1]["content"] if conversation else ""
        return self._shown(question).prompt(_asking(conversation, variants.reordered))

    def answer_in(self, reply: str, question: str) -> str | None:
        answer = self._shown(question).answer_in(reply, variants.reordered(question))
        by_letter = {choice.strip("().: ").upper(): choice for choice in self.choices or ()}
        if answer is None or not by_letter.keys() <= set(ascii_uppercase):
            return answer
        letter = variants.original_letter(answer, question)
        return answer if letter is None else by_letter.get(letter, letter)

    def _shown(self, question: str) -> Task:
        """The choices move only if the question's options do, so that a letter means the same in both."""
        choices = self.choices
        fixed = listed_options(question) and variants.reordered(question) == question
        if choices and not fixed and variants.independent(choices):
            choices = variants.rotated(choices)
        return Task(**{**vars(self), "choices": choices})


def _asking(conversation: Sequence[Message], change: Callable[[str], str]) -> list[Message]:
    return [*conversation[:-1], *({**last, "content": change(last["content"])} for last in conversation[-1:])]


def varied(task: Task, variant: str | None, name: str) -> Task:
    if variant is None:
        return replace(task, name=name)
    if variant == variants.ALL:
        raise InputError(f"{name} is several tasks, so it is for `demur run`. Name one variant here.")
    if variant != "examples":
        return (_Reordered if variant == "options" else _Respaced)(**{**vars(task), "name": name})
    if len(task.examples) < 2:
        raise InputError(f"{name} changes the order of examples, so the task needs two. Add one, or drop it.")
    return replace(task, examples=task.examples[::-1], name=name)
