"""Bytes to text."""

import math
import warnings
from pathlib import Path

from demur.experiments.data.rows import DataError

# Left to choose among all code pages, the library reads a short cp1252 file as Korean or Polish.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """The file's text, with every line ending as a line feed."""
    from charset_normalizer import from_bytes

    # The whole file must decode, but the test of plausibility is turned down to nothing: "√2 ≤ π" looks
    # like noise to the library, which would then prefer cp1252 to valid UTF-8.
    match = from_bytes(
        path.read_bytes(),
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match)[:2]:
        raise DataError("this is not text in a known encoding. Save it as UTF-8.")
    if match.encoding == "cp1252":
        warnings.warn(
            f"{path}: not UTF-8, so read as Windows-1252. If letters look wrong, save it as UTF-8.",
            stacklevel=2,
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
