"""A schema in the form that llama.cpp's grammar compiler can take. Ollama uses that compiler too, and
either may be behind a chat route.

Given more, llama.cpp b9222 may silently ignore the whole schema, and Ollama 0.24 may crash: `\\d` in a
pattern, a look-ahead, or a `maxLength` of 5,000 is enough. What is left out here is still validated.
"""

from __future__ import annotations

import json
import re

from demur.tasks.schemas import Schema, walk

_MOST_REPEATS = 500
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Za-z_"}
_ATOM = r"(?:[A-Za-z0-9 _@:/,#=-]|\\\.|\[\^?[A-Za-z0-9 _@:/,#=.+-]+\])(?:[?*+]|\{\d\d?(?:,\d\d?)?\})?"
_PLAIN_PATTERN = re.compile(rf"\^(?:{_ATOM}|\((?:{_ATOM})+(?:\|(?:{_ATOM})+)*\)\??)+\$")


def portable(schema: str) -> Schema:
    root: Schema = json.loads(schema)
    for node in walk(root):
        for key in _COUNTS:
            if node.get(key, 0) > _MOST_REPEATS:
                del node[key]
        pattern = _spelt_out(node.pop("pattern", ""))
        if _PLAIN_PATTERN.fullmatch(pattern):
            node["pattern"] = pattern
    return root


def _spelt_out(pattern: str) -> str:
    """With digits and word characters as ranges. Inside a class that gives a pattern that is not plain."""
    return re.sub(r"\\.", lambda m: f"[{_CLASSES[m[0]]}]" if m[0] in _CLASSES else m[0], pattern)
