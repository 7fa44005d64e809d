"""The bookings task done with instructor. `versus.py` runs it, in an environment that has that library.

Each line of standard input is a list of messages to extract from at once. Each line of output has, for each,
the record or null, and the tokens generated.
"""

from __future__ import annotations

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import instructor
from booking_task import EXAMPLES, INSTRUCTIONS, Booking
from instructor.core import InstructorRetryException
from openai import OpenAI
from pydantic import ValidationInfo, field_validator

RETRIES = 3


class QuotedBooking(Booking):
    @field_validator("*")
    @classmethod
    def is_in_the_text(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value and info.context and value.casefold() not in info.context["source"].casefold():
            raise ValueError(f'"{value}" is not in the text.')
        return value


def extract(url: str, question: str) -> dict[str, Any]:
    server = OpenAI(base_url=url, api_key="none", timeout=3600)
    client = instructor.from_openai(server, mode=instructor.Mode.JSON_SCHEMA)
    generated: list[int] = []
    client.on("completion:response", lambda response: generated.append(response.usage.completion_tokens))
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    for asked, booking in EXAMPLES:
        reply = json.dumps(booking.model_dump())
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]
    try:
        record = client.chat.completions.create(
            model="model",
            messages=[*messages, {"role": "user", "content": question}],
            response_model=QuotedBooking,
            context={"source": question},
            max_retries=RETRIES,
            max_tokens=250,
            temperature=0,
            extra_body={"chat_template_kwargs": {"enable_thinking": False}},
        ).model_dump()
    except InstructorRetryException:
        if not generated:
            raise
        record = None
    return {"record": record, "generated": sum(generated), "requests": len(generated)}


if __name__ == "__main__":
    for line in sys.stdin:
        questions = json.loads(line)
        with ThreadPoolExecutor(len(questions)) as pool:
            print(json.dumps(list(pool.map(partial(extract, sys.argv[1]), questions))), flush=True)
