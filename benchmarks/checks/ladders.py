"""The default policy's ladder with other rungs, named as in `ladder=place,back,message`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from demur.core.actions import Answer, Move, Verdict
from demur.core.field_votes import passed
from demur.core.trajectory import Trajectory
from demur.policies.repair import Rung, repair


@dataclass(frozen=True)
class Ladder:
    rungs: tuple[Rung, ...]

    def decide(self, t: Trajectory) -> Sequence[Move] | Verdict:
        return Answer(passed(t)[0].id, reason="checked") if passed(t) else repair(t, self.rungs)


def policy_for(name: str) -> Ladder | str:
    if not name.startswith("ladder="):
        return name
    return Ladder(tuple(Rung[rung.upper()] for rung in name.removeprefix("ladder=").split(",")))
