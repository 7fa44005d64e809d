"""What came of checking an answer again, in words."""

from __future__ import annotations

from collections import Counter

from rich.text import Text

from demur.cli.recheck import Claim, Recheck
from demur.cli.terminal import inert
from demur.core.events import excerpt
from demur.core.trajectory import Step, Trajectory

_SHOWN = 100  # characters of a reply


def finding(check: Recheck, t: Trajectory) -> Text:
    count = check.count(t)
    if count.obstacle:
        return _with_attempts(f"I could not check it: {count.obstacle}.", count.sound, t)
    if t.status != "answered":
        opening = "I could not confirm it: " if check.earlier else "There is still no answer: "
        return _with_attempts(f"{opening}the {check.attempts} new attempts have no majority.", count.sound, t)
    share = f"{len(count.majority)} of {check.attempts} new attempts"
    earlier = check.earlier and check.earlier.answer
    if count.held:
        same = f"also give {excerpt(earlier, _SHOWN)}" if earlier else "say the same"
        return Text(inert(f"The answer held: {share} {same}."), "bold green")
    other = "agree on this instead"
    if t.answer and earlier:
        other = f"give {excerpt(t.answer, _SHOWN)}, not {excerpt(earlier, _SHOWN)}"
    if check.earlier:
        return Text(inert(f"The answer did not hold: {share} {other}."), "bold yellow")
    return Text(f"There is an answer now: {share} agree.", "bold")


def _with_attempts(heading: str, tips: list[Step], t: Trajectory) -> Text:
    claims = [Claim.at(t, tip) for tip in tips]
    said = Counter(excerpt(claim.answer or claim.text, _SHOWN) for claim in claims)
    lines = "".join(f"\n- {times} said: {words}" for words, times in said.items())
    return Text.assemble((heading, "bold yellow"), inert(lines))
