"""What the clients' jobs ask. The model is tiny, so they check the shape of a reply more than its wisdom."""

import os

from pydantic import BaseModel

URL = os.environ["BASE_URL"]
HELLO = "Say hello."
ADA = "Ada is 36 years old."
WEATHER = "What is the weather in Paris?"
INVENT = "Invent a random password."


class Person(BaseModel):
    name: str
    age: int


class Weather(BaseModel):
    """Get the weather in a city."""

    city: str


class Secret(BaseModel):
    """Attempts at this disagree, so the server abstains."""

    password: str


def user(text):
    return [{"role": "user", "content": text}]


def show(what, value):
    assert value, f"{what} gave {value!r}"
    print(f"  {what}: {str(value)[:110]!r}")


def raises(kind, job):
    try:
        value = job()
    except kind as error:
        return show("abstention", f"{type(error).__name__}: {error}")
    raise AssertionError(f"Expected {kind.__name__}, and got {value!r}")
