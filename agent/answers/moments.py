"""Read times of day and calendar dates."""

import re
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
TIME = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])(?=:\d\d| ?[ap]\.?m\b| o'clock)"
    r"(?::(?P<minute>[0-5]\d))?(?::(?P<second>[0-5]\d))?"
    r"(?![\d:])(?: o'clock)?(?: ?(?P<half>[ap])\.?m\b)?",
    re.I,
)
DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d\b|\d\d?/\d\d?/\d{{4}}\b"
    rf"|(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}}\b)?",
    re.I,
)


class Time(NamedTuple):
    seconds: int  # since midnight, or since noon when not `is_definite`
    is_definite: bool  # false for "4:30", which may be in the morning or the afternoon

    def matches(self, other: "Time") -> bool:
        hours = 24 if self.is_definite and other.is_definite else 12
        return (self.seconds - other.seconds) % (hours * 3600) == 0


def read_time(text: str) -> Time | None:
    """The time of day that the whole of a plain text states."""
    time = TIME.fullmatch({"noon": "12 pm", "midnight": "12 am"}.get(text.lower(), text))
    if time is None:
        return None
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].lower() == "p")
    seconds = 3600 * hour + 60 * int(time["minute"] or 0) + int(time["second"] or 0)
    return Time(seconds, is_definite=bool(time["half"]) or not 1 <= hour <= 12)


def read_date(text: str) -> tuple[int | None, int, int] | None:
    """Year, month and day. With slashes the month comes first, unless it cannot."""
    if not DATE.fullmatch(text):
        return None
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    for month, name in enumerate(_MONTHS, start=1):
        if name in text.lower():
            return (numbers[1] if len(numbers) > 1 else None), month, numbers[0]
    if len(numbers) != 3:
        return None
    first, second, third = numbers
    if "-" in text:
        return first, second, third
    return (third, first, second) if first <= 12 else (third, second, first)
