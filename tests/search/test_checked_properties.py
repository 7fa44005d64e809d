"""Random weights fuzz the search: whatever they write, an answer is valid and has passed every check."""

import random
import zlib
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
import tiny
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from demur import Agent, Check, Reject, Task
from demur.core.trajectory import value_text
from demur.policies.registry import BUILT_IN

pytestmark = pytest.mark.model


class Colour(Enum):
    RED = "red"
    GREEN = "grün"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    name: str = Field(max_length=3)


class Visit(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, serialize_by_alias=True)
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    colour: Colour | None = Field(None, alias="a.ü")


class Tree(BaseModel):
    on: bool
    up: "Tree | None" = None


OUTPUTS = [
    Visit,
    Tree,
    tuple[date, bool],
    Annotated[list[Annotated[str, Field(max_length=3)]], Field(max_length=3)],
    Annotated[set[Colour], Field(min_length=1, max_length=2)],
    Annotated[int, Field(ge=0, le=99)],
    Colour | None,
]
FIXES = [None, None, None, 3, 4.0, Decimal(5), True, 'é"\n', "🙂", Colour.RED, [], ["a"], {"on": True}]
POLICIES = [*BUILT_IN, *["self-correct"] * 8]


def fussy(on, seed):
    """It rejects about a third of what it sees, always alike, and points anywhere with any fix."""
    rejected = set()

    def check(attempt):
        seen = attempt.text, attempt.field
        chance = random.Random(zlib.crc32(repr((seen, on, seed)).encode()))
        if chance.random() > 0.3:
            return None
        rejected.add(attempt.text)
        at = chance.choice([None, None, "", "0", "on", "up", "pet", "pet.lives", "a.ü", attempt.text[-4:-2]])
        return Reject(chance.choice(["no", ""]), at, chance.choice(FIXES))

    return Check(check, on), rejected


def search(seed):
    chance = random.Random(seed)
    output = chance.choice(OUTPUTS)
    made = [fussy(on, seed) for on in chance.sample(["field", "step", "reply"], chance.randint(1, 2))]
    task = Task(output=output, checks=[check for check, _ in made])
    backend = tiny.engine(tiny.model("llama", max_position_embeddings=4096))
    drawn = []
    advance = backend.advance

    def counting():
        done = list(advance())
        drawn.extend(len(getattr(outcome, "token_ids", ())) for _, outcome in done)
        return done

    backend.advance = counting
    policy = POLICIES[seed % len(POLICIES)]
    with Agent(backend=backend, task=task, policy=policy, seed=seed, max_tokens=250) as agent:
        result = agent.solve("x")
    return result, output, set().union(*(rejected for _, rejected in made)), sum(drawn)


@pytest.mark.parametrize("seed", range(len(POLICIES)))
def test_an_answer_is_valid_and_passed_and_the_ledger_is_exact(seed):
    result, output, rejected, drawn = search(seed)
    t = result.trajectory
    assert result.usage.generated_tokens == drawn <= 250
    if result.status == "abstained":
        assert result.value is None
        return
    path = t.path(t.tip)
    assert result.value == TypeAdapter(output).validate_json(result.answer)
    assert not {value_text(path[: depth + 1]) for depth in range(len(path))} & rejected
    assert result.usage.kept_tokens == sum(len(step.token_ids) for step in path)


def test_the_same_seed_gives_the_same_search():
    first, second = (search(len(POLICIES) - 1)[0].trajectory for _ in range(2))
    assert any(decision.action == "backtrack" for decision in first.decisions)
    assert (first.steps, first.decisions) == (second.steps, second.decisions)
