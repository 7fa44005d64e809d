"""What a report shows, in a sentence."""

from __future__ import annotations

from collections.abc import Sequence

from demur.reports.arms import Arm
from demur.reports.costs import UNITS, Cost, amount
from demur.reports.frontier import Lead, Standing
from demur.reports.intervals import TIE


def conclusion(
    arms: Sequence[Arm], frontier: list[Standing], best: Standing | None, cost: Cost, budget: float | None
) -> str:
    if not any(arm.correct for arm in arms):
        return "No row was graded, so the policies can be compared only in cost and in how often they answer."
    if not frontier:
        return "No graded row was run by every policy, so none can be called the most accurate."
    limit = f"{amount(budget, cost)} {UNITS[cost]} a problem" if budget else ""
    if best is None:
        least = amount(frontier[0].cost, cost)
        return f"No policy stays within {limit}: the cheapest, {frontier[0].arm}, takes {least}."
    opening = f"Within {limit}, " if limit else ""
    score = f"{best.accuracy:.1%} of {_problems(best, arms)}"
    if best.lead is None:
        low, high = best.accuracy_interval
        alone = "is the only choice, and " if len(arms) > 1 and limit else ""
        return f"{opening}{best.arm} {alone}is right on {score} (95% interval {low:.1%} to {high:.1%})."
    return f"{opening}{best.arm} does best, right on {score}: {_lead(best.lead, cost)}."


def _problems(best: Standing, arms: Sequence[Arm]) -> str:
    counted = f"{best.problems:,} problem{'' if best.problems == 1 else 's'}"
    some_have_more = any(len(arm.correct) > best.problems for arm in arms)
    return f"the {counted} that every policy ran" if some_have_more else counted


def _lead(lead: Lead, cost: Cost) -> str:
    price = "" if lead.cost_ratio is None else f" for {_times(lead.cost_ratio)} times the {UNITS[cost]}"
    if lead.difference < TIE:
        return f"level with {lead.over}{price}"
    low, high = (100 * end for end in lead.interval)
    chance = ", which could be chance" if low <= 0 else ""
    gap = f"{100 * lead.difference:.1f} points above {lead.over}"
    return f"{gap}{price}{chance} (95% interval {low:+.1f} to {high:+.1f})"


def _times(ratio: float) -> str:
    return f"{ratio:.2g}" if ratio < 1 else f"{ratio:,.1f}"
