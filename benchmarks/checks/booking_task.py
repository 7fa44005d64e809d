"""The bookings task and its grading. It needs only pydantic, so that instructor's side can share it."""

from __future__ import annotations

import re
from typing import Any

from pydantic import BaseModel, Field


class Booking(BaseModel):
    people: str | None = Field(None, description="How many are coming, if that is said")
    date: str | None = Field(None, description="The day")
    time: str | None = Field(None, description="The time of day")
    first_name: str | None = None
    last_name: str | None = None


INSTRUCTIONS = (
    "Extract what the message says of a restaurant booking, whether it is being made, changed or cancelled. "
    "Copy each value word for word from the message. If a value is being changed, give the new one."
)
EXAMPLES = [
    (
        "A table for 6 people tomorrow at 7pm, please.",
        Booking(people="6 people", date="tomorrow", time="7pm"),
    ),
    (
        "I must cancel our 8:15 table for three tonight. It is under Nora Quill.",
        Booking(people="three", date="tonight", time="8:15", first_name="Nora", last_name="Quill"),
    ),
    ("It is for me and my brothers, in 3 days.", Booking(people="me and my brothers", date="in 3 days")),
    ("We booked for 5 at 18:15, but can we come at quarter to 8?", Booking(people="5", time="quarter to 8")),
    ("This is Omar Reyes, about my table at 9.", Booking(time="9", first_name="Omar", last_name="Reyes")),
]

_FILLER = {"people", "person", "persons", "guests", "adults", "party", "us", "am", "pm", "p", "m", "day"}
_FILLER |= {"of", "for", "at", "on", "in", "the", "a"}


def is_right(found: dict[str, Any], reference: dict[str, Any]) -> bool:
    """All five fields have the same words, apart from case, punctuation and a few that only frame a value."""
    return all(_words(found.get(name)) == _words(span) for name, span in reference.items())


def _words(span: str | None) -> list[str]:
    return [word for word in re.findall(r"\d+|[^\W\d]+", (span or "").casefold()) if word not in _FILLER]
