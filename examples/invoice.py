"""Read invoices into a typed value. The second has no total, and must not be given one.

python examples/invoice.py [MODEL]
"""

import sys

from pydantic import BaseModel

from demur import Agent, Attempt, Task, checks

INVOICES = [
    "Harbour Chandlery, invoice 2291\nRope, 20 m: 34.00\nBrass shackle: 8.50\nTotal due: 42.50",
    "Mill Lane Bakery, invoice 77\nRye loaves: 18.00\nSeed cake: 9.25\n(continued on page 2)",
]


class Line(BaseModel):
    item: str
    price: float


class Invoice(BaseModel):
    vendor: str
    lines: list[Line]
    total: float


def adds_up(attempt: Attempt) -> str | None:
    invoice = attempt.value
    if abs(sum(line.price for line in invoice.lines) - invoice.total) > 0.005:
        return "The total is not the sum of the lines."
    return None


reading = Task(
    "Extract the invoice. Its lines are the things bought.", output=Invoice, checks=[checks.quotes(), adds_up]
)

with Agent(*sys.argv[1:2], task=reading) as agent:
    for result in agent.solve_many(INVOICES):
        if result.status == "answered":
            print(repr(result.value), "Doubtful:", result.doubtful)
        else:
            print(f"Ask a person ({result.reason}). {result.text}")
