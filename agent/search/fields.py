"""The fields that a typed reply has written, and how sure the model was of each."""

from __future__ import annotations

import math

from demur.core.jobs import GRAMMAR_NLL, GRAMMAR_NULL
from demur.core.json_fields import Leaf
from demur.core.trajectory import Field
from demur.search.places import Place, Text
from demur.tasks.schemas import Schema, allows_null, field_schemas, types_of

ABSENT = 0.25
"""A value is taken to be missing if the model gave null this probability. For one that is there it gives
null next to none."""


def read_field(value: Text, leaf: Leaf, schema: Schema) -> Field:
    written = value.text[leaf.start : leaf.end]
    places = places_of(value, leaf)
    schemas, required = field_schemas(schema, leaf.keys)
    surprises = _signal(places, GRAMMAR_NLL) or _signal(places, "nll")
    probability = math.exp(-sum(surprises)) if surprises else None
    if places and places[0].end <= len(places[0].step.rewritten):  # a check wrote it
        probability = 1.0
    wanted_null = max(_signal(places, GRAMMAR_NULL), default=0.0) > ABSENT and written[0] not in "[{"
    types = {name for each in schemas for name in types_of(schema, each)}
    wrote_null = written == "null" and not (allows_null(schemas) or types & {"array", "object"})
    return Field(leaf.path, written, probability, required, absent=wanted_null or wrote_null)


def places_of(value: Text, leaf: Leaf) -> list[Place]:
    """A number's tokens include the space before it, which ruled out null, and the one that ended it."""
    is_number = value.text[leaf.end - 1].isdigit()
    return value.places(leaf.start - is_number, leaf.end + is_number)


def _signal(places: list[Place], name: str) -> list[float]:
    measured = (place for place in places if name in place.step.token_signals)
    return [place.step.token_signals[name][token] for place in measured for token in place.tokens]
