"""A conversation's turns, and the file that keeps the last conversation for `--continue`."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from demur import prompts
from demur.cli.attachments import Attachment
from demur.cli.recheck import Claim
from demur.core.trajectory import Message
from demur.errors import InputError


@dataclass
class Turn:
    question: str
    files: list[Attachment] = field(default_factory=list)
    reply: str = ""
    claim: Claim | None = None
    """What a check would test."""
    checks: int = 0
    """How often it has been checked again."""
    trajectory: str = ""
    """The id of the latest, in the log."""

    @property
    def asked(self) -> Message:
        return {"role": "user", "content": prompts.render("files", files=self.files, question=self.question)}

    @property
    def messages(self) -> list[Message]:
        return [self.asked, {"role": "assistant", "content": self.reply}]


@dataclass
class Conversation:
    system: str | None = None
    turns: list[Turn] = field(default_factory=list)
    format: Literal[1] = 1


_STORED = TypeAdapter(Conversation)


def load_conversation(path: Path) -> Conversation:
    remedy = "Start one with `demur chat`."
    try:
        conversation = _STORED.validate_json(path.read_bytes())
    except FileNotFoundError:
        conversation = Conversation()
    except OSError as error:
        raise InputError(f"Cannot read the last conversation, {path}: {error.strerror}. {remedy}") from None
    except ValidationError:
        raise InputError(f"{path} is damaged, or from a later release. {remedy}") from None
    if not conversation.turns:
        raise InputError(f"There is no conversation to continue. {remedy}")
    return conversation


def save_conversation(conversation: Conversation, path: Path) -> None:
    """Whole or not at all, and for its owner's eyes only. Raises `OSError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(_STORED.dump_json(conversation))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
