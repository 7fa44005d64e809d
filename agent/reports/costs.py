"""The measures of what a problem costs."""

from __future__ import annotations

from typing import Literal

from demur.errors import InputError

Cost = Literal["total_tokens", "generated_tokens", "flops", "seconds"]
"""Each is also a field of an arm's figures."""

UNITS: dict[Cost, str] = {
    "total_tokens": "total tokens",
    "generated_tokens": "generated tokens",
    "flops": "FLOPs",
    "seconds": "seconds",
}


def find_cost(name: str) -> Cost:
    for cost in UNITS:
        if cost == name.lower().replace("-", "_"):
            return cost
    names = ", ".join(cost.replace("_", "-") for cost in UNITS)
    raise InputError(f"There is no cost {name!r}. Choose from: {names}.")


def amount(value: float, cost: Cost) -> str:
    if cost == "flops":
        return f"{value:.2e}".replace("e+", "e")
    return f"{value:,.2f}" if cost == "seconds" else f"{value:,.0f}"
