"""The policy for rows that get the costly signals while their cache is still warm."""

from typing import ClassVar

from demur.policies.greedy import Greedy


class Probed(Greedy):
    signals: ClassVar[frozenset[str]] = frozenset({"adversarial", "answer-entropy", "answer-committal"})
