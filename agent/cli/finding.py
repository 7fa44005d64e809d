"""What came of checking an answer again, in words."""

from __future__ import annotations

from rich.text import Text

from demur.cli.recheck import Claim, Recheck
from demur.cli.terminal import inert
from demur.core.events import excerpt
from demur.core.trajectory import Trajectory

_SHOWN = 100  # characters of a reply


def finding(check: Recheck, t: Trajectory) -> Text:
    count = check.count(t)
    if not count.sound:
        why = "passed the checks" if t.reason == "check" else "reached a sound reply"
        return Text(f"I could not check it: none of {check.attempts} new attempts {why}.", "bold yellow")
    if t.status != "answered":
        opening = "I could not confirm it. " if check.earlier else ""
        said = [_brief(Claim.at(t, tip)) for tip in count.sound]
        lines = [f"- {said.count(each)} of {check.attempts}: {each}" for each in dict.fromkeys(said)]
        text = Text()
        text.append(f"{opening}The new attempts gave:\n", "bold yellow")
        return text.append(inert("\n".join(lines)))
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


def _brief(claim: Claim) -> str:
    return excerpt(claim.answer or claim.text, _SHOWN)
