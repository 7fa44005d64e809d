"""Text files that go to the model with a question."""

from __future__ import annotations

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from demur.errors import InputError
from demur.tasks.conversation import MAX_QUESTION_BYTES, check_size
from demur.utils.files import decode

_DOCUMENTS = (b"%PDF-", b"{\\rtf", b"PK\x03\x04")


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str


def read_attachment(typed: str) -> Attachment:
    path = _path(typed)
    not_text = InputError(f"{path} is not a plain text file. Save its text as a .txt file, and give that.")
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is a folder or a device. Give the path of one text file.")
        with path.open("rb") as file:
            data = file.read(MAX_QUESTION_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot read {path}: {cause}. Give the path alone, and then ask.") from None
    if data.startswith(_DOCUMENTS):
        raise not_text
    check_size(len(data), f"file {path}")
    text = decode(data, path).strip("\n").rstrip()
    if "\0" in text:
        raise not_text
    if not text:
        raise InputError(f"{path} is empty. Give a file with some text in it.")
    return Attachment(os.fsencode(path.name).decode(errors="replace"), text)


def _path(typed: str) -> Path:
    """As it was typed, or as a terminal writes a file that is dropped on it: quoted, or with backslashes."""
    unquoted = re.sub(r"""^(["'])(.*)\1$""", r"\2", typed)
    spellings = [typed, re.sub(r"\\(\W)", r"\1", typed), unquoted]
    expanded = [os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111 (it never raises)
    return Path(next(filter(os.path.lexists, expanded), expanded[-1]))
