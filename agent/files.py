"""Reading the small text files that users write: tasks, sweeps, questions."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from demur.errors import InputError


def decode(data: bytes, source: object) -> str:
    """Bytes as text, whichever editor saved them."""
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(f"{source} is not text. Save it as UTF-8.")
    return str(match)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(path.read_bytes(), path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
