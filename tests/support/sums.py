"""A scripted model whose doubt says something about its errors, and problems to calibrate it on."""

import json
import random
import re

from scripted import Say, Scripted

import demur


def shaky(question, lines, job):
    """Adds two numbers. Each question has a difficulty, which raises both its slips and its entropy."""
    numbers = re.findall(r"\d+", question)
    if not numbers:
        return Say("Hello to you too.")
    if found := re.findall(r"total is (\d+)", "".join(lines)):
        return Say(f"The answer is {found[-1]}.")
    hard = random.Random(question).random()
    rng = random.Random(job.seed if job.temperature else f"greedy {question}")
    slip = rng.randrange(1, 4) if rng.random() < hard**3 else 0
    entropy = 0.05 + 0.3 * hard + 0.2 * rng.random() + 0.1 * bool(slip)
    total = sum(map(int, numbers)) + slip
    return Say(f"By {rng.randrange(100)}, total is {total}.\n", entropy, 0.004 * rng.random())


def model(**settings):
    return Scripted(shaky, **settings)


def questions(count, start=0):
    return [(f"Add {n} and 4.", str(n + 4)) for n in range(100 + start, 100 + start + count)]


def write(folder, rows, name="sums.jsonl"):
    lines = (json.dumps({"question": q} | ({} if a is None else {"answer": a})) for q, a in rows)
    (path := folder / name).write_text("\n".join(lines))
    return path


def calibrate(data, out, **settings):
    return demur.calibrate(data, out, **{"backend": model(), "task": "math", "samples": 2} | settings)
