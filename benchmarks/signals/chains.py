"""Problems of 8 to 12 like steps, with distractors, in which a program can find the first wrong step."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add, sub

from demur import Task

NAMES = "Tom Ben Sam Dan Max Joe Bob Jim Amy Ann Eve Kim Lee Roy Ted Sue Mary Jack Paul Mark"
DISTRACTORS = 3
TASK = Task(
    instructions="Each line compares a person's coins with those on the line before. Work them all out.",
    extract="number",
    examples=[
        (
            "Lisa has 308 coins.\nJohn has 46 more coins and 12 stamps.\nAnna has 71 fewer coins.\n"
            "Peter has 25 more coins.\nHow many coins does Peter have?",
            "Lisa: 308\nJohn: 308 + 46 = 354\nAnna: 354 - 71 = 283\nPeter: 283 + 25 = 308\n"
            "The answer is 308.",
        )
    ],
)

_LINE = re.compile(r"\s*(\w+): (?:(\d+) ([-+]) (\d+) = )?(\d+)\s*")


@dataclass(frozen=True)
class Chain:
    id: str
    question: str
    answer: int
    coins: dict[str, int]

    def first_error(self, steps: Sequence[str]) -> tuple[int, str] | None:
        """The first step that gives somebody the wrong number, and its kind.

        None if there is none, or if a step before it is not one line of the expected form.
        """
        for place, step in enumerate(steps):
            line = _LINE.fullmatch(step)
            if not line or line[1] not in self.coins:
                return None
            name, left, sign, right, stated = line.groups()
            if int(stated) != self.coins[name]:
                if list(self.coins).index(name) != place:
                    return place, "line left out"
                holds = not sign or (add if sign == "+" else sub)(int(left), int(right)) == int(stated)
                return place, "misreading" if holds else "false sum"
        return None


def chain(seed: int) -> Chain:
    """Every amount has three digits and every difference two, so that the steps are of equal length."""
    rng = random.Random(seed)
    first, *others = rng.sample(NAMES.split(), 1 + rng.randint(8, 12))
    collectors = rng.sample(others[:-1], DISTRACTORS)
    total = rng.randint(300, 700)
    sentences = [f"{first} has {total} coins."]
    coins = {first: total}
    for name in others:
        change = rng.choice([each for each in range(-99, 100) if abs(each) > 10 and 99 < total + each < 1000])
        total = coins[name] = total + change
        stamps = f" and {rng.randint(11, 99)} stamps" if name in collectors else ""
        sentences.append(f"{name} has {abs(change)} {'more' if change > 0 else 'fewer'} coins{stamps}.")
    question = "\n".join([*sentences, f"How many coins does {others[-1]} have?"])
    return Chain(f"chain-{seed}", question, total, coins)
