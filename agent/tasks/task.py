"""What is asked of the model, and how its answers are read and compared."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic_core import to_jsonable_python

from demur import answers, prompts
from demur.answers.choices import extract_choice, extract_letter, listed_options
from demur.answers.extraction import extract_number
from demur.answers.inquiries import inquiry_of
from demur.core.checks import Check, Checks, as_checks
from demur.core.trajectory import Inquiry, Message
from demur.errors import InputError
from demur.tasks.output import Output, load_output
from demur.tasks.typed_references import matches, same_data
from demur.utils.files import read_toml
from demur.utils.validation import checking

BUILT_IN = ("general", "math", "choice")

Extract = Callable[[str], str | None]


class TaskFields(BaseModel):
    """A task's fields, checked, whether they come from Python or from a file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    instructions: str = ""
    examples: tuple[tuple[str, str], ...] = ()
    choices: tuple[str, ...] | None = None
    extract: Literal["any", "number", "letter"] | Extract | None = None
    equivalent: Callable[[str, str], bool] | None = None
    reasoning: bool = False
    name: str = "custom"
    output: Any = None
    checks: Any = ()
    other: str | None = None

    @field_validator("examples", mode="before")
    @classmethod
    def _pairs(cls, examples: Any) -> Any:
        if not isinstance(examples, list | tuple):
            return examples
        if any(isinstance(e, Mapping) and set(e) != {"question", "answer"} for e in examples):
            raise ValueError("each needs exactly a question and an answer")
        pairs = [(e["question"], e["answer"]) if isinstance(e, Mapping) else e for e in examples]
        return [_with_json_reply(pair) for pair in pairs]

    @field_validator("choices")
    @classmethod
    def _distinct(cls, choices: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if choices is not None and len({c.strip().casefold() for c in choices} - {""}) < max(2, len(choices)):
            raise ValueError("give two or more, all different and none empty")
        return choices


def _with_json_reply(pair: Any) -> Any:
    """An example of a typed task may give its reply as a value."""
    match pair:
        case (question, Mapping() | list() | BaseModel() as value):
            return question, json.dumps(to_jsonable_python(value, by_alias=True), ensure_ascii=False)
    return pair


@dataclass(frozen=True)
class Task:
    """What the model is asked to do, and how its answers are read and compared.

    Args:
        instructions: The system message.
        examples: Worked examples, as (question, reply) pairs or as mappings with a question and an answer.
        choices: A closed set of answers. The model can write only one of them, unless `reasoning` is set.
        extract: A function from a reply to its answer or None, or `any`, `number` or `letter`.
        equivalent: A function that says whether two answers are the same.
        reasoning: With `choices` or `output`, let the model reason first.
        name: What logs and reports call it.
        output: The answer's type: a pydantic model, any type that pydantic can adapt, or a JSON Schema.
        checks: Functions or `Check`s that every answer must pass.
        other: A further choice, which the model is told to give when none of the rest fits.

    Example:
        >>> triage = Task("Sort the ticket.", [("Charged twice", "billing")], choices=["billing", "bug"])
        >>> Agent(task=triage).solve("Export fails with error 500.").answer
        'bug'
    """

    instructions: str = ""
    examples: Sequence[tuple[str, Any] | Mapping[str, Any]] = ()
    choices: Sequence[str] | None = None
    extract: Literal["any", "number", "letter"] | Extract | None = None
    equivalent: Callable[[str, str], bool] | None = None
    reasoning: bool = False
    name: str = "custom"
    output: Any = None
    checks: Checks = ()
    other: str | None = None

    def __post_init__(self) -> None:
        with checking("Task"):
            vars(self).update(TaskFields(**vars(self)), checks=as_checks(self.checks))
        if self.other is not None:
            vars(self).update(choices=_with_other(self.choices, self.other))
        if self.typed and self.choices:
            raise InputError("A task has choices or an output, not both. Use a Literal inside the output.")

    @property
    def typed(self) -> Output | None:
        return None if self.output is None else load_output(self.output)

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return as_checks(self.checks)

    def asking(self, output: Any = None, checks: Checks | None = None) -> Task:
        """With a call's output in place of its own, and the call's checks added to its own."""
        task = replace(self, checks=self.all_checks + as_checks(checks))
        if output is None:
            return task
        if self.name in BUILT_IN and self == built_in_task(self.name):  # it asks for "The answer is"
            return Task(name=self.name, output=output, checks=task.checks, reasoning=self.expects_answer)
        return replace(task, output=output)

    @property
    def expects_answer(self) -> bool:
        return bool(self.choices) or self.extract not in (None, "any") or self.output is not None

    @property
    def is_checked(self) -> bool:
        return bool(self.checks) or self.output is not None

    @property
    def has_code(self) -> bool:
        """Whether it runs functions of the user's."""
        own_reading = callable(self.extract) or bool(self.equivalent)
        return own_reading or self.is_checked or not type(self).__module__.startswith("demur.")

    @property
    def labels(self) -> Sequence[str]:
        """The only replies allowed, if the reply is limited."""
        return () if self.reasoning else self.choices or ()

    def prompt(self, conversation: Sequence[Message]) -> list[Message]:
        """The instructions and examples, then the conversation. The user's own system text is kept."""
        system = [self.instructions, *(m["content"] for m in conversation if m["role"] == "system")]
        if self.choices:
            named = [choice for choice in self.choices if choice != self.other]
            system.append(
                prompts.render("choices", choices=named, other=self.other, reasoning=self.reasoning)
            )
        if self.typed:
            system.append(prompts.render("output", reasoning=self.reasoning, schema=self.typed.shown))
        messages = [{"role": "system", "content": "\n\n".join(filter(None, system))}] if any(system) else []
        for question, reply in self.examples:
            reply = self.typed.as_written(reply) if self.typed and not self.reasoning else reply
            messages += [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        return messages + [message for message in conversation if message["role"] != "system"]

    def is_working(self, text: str) -> bool:
        """Whether a question or a step has something to work out. Prose is doubted less than working."""
        return any(map(str.isdigit, text))

    def inquiry(self, conversation: Sequence[Message]) -> Inquiry | None:
        """Under a task of the user's own, a question may be text to translate or sort."""
        is_chat = self.name == "general" and not (self.expects_answer or self.is_checked)
        return inquiry_of(conversation) if is_chat else None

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
        if self.output is not None:
            return same_data(a, b)
        if self.choices and a in self.choices and b in self.choices:
            return a == b
        return answers.equivalent(a, b)

    def is_right(self, answer: str, reference: str, question: str) -> bool:
        """Grade an answer. A reference may give an option by its letter or by its text."""
        if self.typed and not self.equivalent:
            return matches(answer, reference, self.typed)
        if self.same(answer, reference):
            return True
        options = listed_options(question)
        if self.choices and not options:
            return answer == extract_choice(reference, self.choices)
        letter = extract_letter(answer, options) if options else None
        return letter is not None and letter == extract_letter(reference, options)


def _with_other(choices: Sequence[str] | None, other: str) -> tuple[str, ...]:
    if not (choices and other.strip()):
        raise InputError('`other` names a label to add to the choices, as in other="none". Give both.')
    alike = [choice for choice in choices if choice.strip().casefold() == other.strip().casefold()]
    if alike not in ([], [other]):
        raise InputError(f"`other` is {other!r}, and a choice is {alike[0]!r}. Spell them alike.")
    return tuple(choices) if alike else (*choices, other)


def built_in_task(name: str) -> Task:
    return Task(name=name, **read_toml(prompts.FOLDER / f"{name}.toml"))
