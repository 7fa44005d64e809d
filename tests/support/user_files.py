"""A user's schema, checks and grader, and problems and a model to go with them."""

import json
import re

from demur.testing import Scripted

ORDERS = """
from pydantic import BaseModel
from demur import Check

class Order(BaseModel):
    item: str
    count: int
    note: str | None = None

def in_stock(attempt):
    assert isinstance(attempt.value, Order)
    if attempt.value.count > attempt.row["stock"]["left"]:
        return "Not that many."

def is_wanted(row, result):
    return result.value.count in row["wanted"]

positive = Check(lambda attempt: attempt.value.count > 0)
both = [in_stock, positive]
"""


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def write_rows(folder, rows, name="rows.jsonl"):
    return write(folder, name, "".join(json.dumps(row) + "\n" for row in rows))


def order_rows(count):
    return [
        {"question": f"{n} pens", "answer": {"count": n, "item": "pens"}, "stock": {"left": n}, "wanted": [n]}
        for n in range(1, count + 1)
    ]


def order(count, item="pens"):
    return f'{{"item": "{item}", "count": {count}, "note": null}}'


def overcounts(question):
    """It would first order one too many of an even number."""
    count = int(re.search(r"\d+", question)[0])
    return [order(count)] if count % 2 else [order(count + 1), order(count)]


def order_model():
    return Scripted(overcounts)
