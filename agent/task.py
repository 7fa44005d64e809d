"""What is asked of the model, and how its answers are read and compared."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

from demur import answers, prompts
from demur.answers.choices import extract_choice, extract_letter, listed_options
from demur.answers.extraction import extract_number
from demur.errors import InputError
from demur.files import read_toml
from demur.trajectory import Message
from demur.validation import checking

BUILT_IN = ("general", "math", "choice")

Extract = Callable[[str], str | None]


class _Fields(BaseModel):
    """A task's fields, checked, whether they come from Python or from a file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    instructions: str = ""
    examples: tuple[tuple[str, str], ...] = ()
    choices: tuple[str, ...] | None = None
    extract: Literal["any", "number", "letter"] | Extract | None = None
    equivalent: Callable[[str, str], bool] | None = None
    reasoning: bool = False
    name: str = "custom"

    @field_validator("examples", mode="before")
    @classmethod
    def _pairs(cls, examples: Any) -> Any:
        if not isinstance(examples, list | tuple):
            return examples
        if any(isinstance(e, Mapping) and set(e) != {"question", "answer"} for e in examples):
            raise ValueError("each needs exactly a question and an answer")
        return [(e["question"], e["answer"]) if isinstance(e, Mapping) else e for e in examples]

    @field_validator("choices")
    @classmethod
    def _distinct(cls, choices: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if choices is not None and len({c.strip().casefold() for c in choices} - {""}) < max(2, len(choices)):
            raise ValueError("give two or more, all different and none empty")
        return choices


@dataclass(frozen=True)
class Task:
    """Instructions, worked examples as (question, reply) pairs, and optionally a closed set of answers.

    With `choices` the model can write only one of them, unless `reasoning` lets it think aloud first.
    `extract` is a function from a reply to its answer or None, or the name of a built-in one.
    """

    instructions: str = ""
    examples: Sequence[tuple[str, str] | Mapping[str, str]] = ()
    choices: Sequence[str] | None = None
    extract: Literal["any", "number", "letter"] | Extract | None = None
    equivalent: Callable[[str, str], bool] | None = None
    reasoning: bool = False
    name: str = "custom"

    def __post_init__(self) -> None:
        with checking("Task"):
            vars(self).update(_Fields(**vars(self)))

    @property
    def expects_answer(self) -> bool:
        return bool(self.choices) or self.extract not in (None, "any")

    @property
    def labels(self) -> Sequence[str]:
        """The only replies allowed, if the reply is limited."""
        return () if self.reasoning else self.choices or ()

    def prompt(self, conversation: Sequence[Message]) -> list[Message]:
        """The instructions and examples, then the conversation. The user's own system text is kept."""
        system = [self.instructions, *(m["content"] for m in conversation if m["role"] == "system")]
        if self.choices:
            system.append(prompts.render("choices", choices=self.choices, reasoning=self.reasoning))
        messages = [{"role": "system", "content": "\n\n".join(filter(None, system))}] if any(system) else []
        for question, reply in self.examples:
            messages += [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        return messages + [message for message in conversation if message["role"] != "system"]

    def answer_in(self, reply: str, question: str) -> str | None:
        if callable(self.extract):
            answer = self.extract(reply)
            return None if answer is None else str(answer)
        if self.choices:
            exact = [choice for choice in self.choices if choice.strip().casefold() == reply.casefold()]
            return exact[0] if exact else extract_choice(reply, self.choices)
        if self.extract == "letter":
            return extract_letter(reply, listed_options(question))
        return extract_number(reply) if self.extract == "number" else answers.extract(reply)

    def same(self, a: str, b: str) -> bool:
        if self.equivalent:
            return bool(self.equivalent(a, b))
        if self.choices and a in self.choices and b in self.choices:
            return a == b
        return answers.equivalent(a, b)

    def is_right(self, answer: str, reference: str, question: str) -> bool:
        """Grade an answer. A reference may give an option by its letter or by its text."""
        if self.same(answer, reference):
            return True
        options = listed_options(question)
        if self.choices and not options:
            return answer == extract_choice(reference, self.choices)
        letter = extract_letter(answer, options) if options else None
        return letter is not None and letter == extract_letter(reference, options)


def load_task(task: Task | str | os.PathLike[str]) -> Task:
    """A task as given, by built-in name, or from a TOML file."""
    if isinstance(task, Task):
        return task
    name = os.fspath(task)
    path = prompts.FOLDER / f"{name}.toml" if name in BUILT_IN else Path(name)
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise InputError(f"Unknown task {name!r}. Choose {', '.join(BUILT_IN)}, or give a .toml file.")
    with checking(path, "A task file can set instructions, examples, choices, reasoning and extract."):
        fields = _Fields(**{"name": name, **read_toml(path)})
    if not (fields.instructions.strip() or fields.examples or fields.choices):
        raise InputError(f"{path} does not say what to do. Give it instructions, examples or choices.")
    return Task(**dict(fields))
