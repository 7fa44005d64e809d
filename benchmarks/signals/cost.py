"""What each signal costs in time. Run it on a machine that is doing nothing else.

    python benchmarks/signals/cost.py --rows 3 --signals adversarial,adversarial@window,epistemic

Signals that are computed as tokens are written are timed as paired runs of decoding, with and without them.
The others are timed on traces that are already in the cache, as they are after decoding.
"""

import time
from pathlib import Path
from statistics import median
from typing import Any

import jobs

from demur import Agent, Result, load_problems
from demur.backends import ModelOptions, open_backend
from demur.core.backend import Backend
from demur.core.jobs import Decode
from demur.core.trajectory import written
from demur.scorers.registry import find_scorers
from demur.tasks.loading import load_task

PROBLEMS = Path(__file__).resolve().parents[2] / "examples" / "problems.jsonl"
INLINE = {"tcb": ["tcb"], "entropy and committal": ["entropy", "committal"]}
LOADING = ("adversarial", "tokur", "token-sar", "ccp")
"""Their first use loads or prepares something, which is not timed. `graph` shares `ccp`'s model."""


def decoding(backend: Backend, prompt: tuple[int, ...], batch: int, signals: list[str], seed: int) -> float:
    """Seconds per token, over one sampled step for each row. A new seed gives tokens that are not cached."""
    scorers = tuple(find_scorers(signals))
    for row in range(batch):
        backend.submit(Decode("p", prompt, 12, seed=seed * 1000 + row, temperature=50, scorers=scorers))
    began, done = time.perf_counter(), []
    while len(done) < batch:
        done += backend.advance()
    seconds = time.perf_counter() - began
    backend.release("p")
    return seconds / sum(len(out.token_ids) for _, out in done)


def overheads(backend: Backend, question: str, pairs: int) -> dict[str, object]:
    prompt = backend.encode_chat(load_task("math").prompt([{"role": "user", "content": question}]), None).ids
    seeds, figures = iter(range(10**6)), {}
    decoding(backend, prompt, 1, ["tcb"], next(seeds))  # reads the prompt, and packs what tcb needs
    for batch in (1, 8):
        ratios = {title: [] for title in INLINE}
        for turn in range(pairs):
            order = [("bare", []), *INLINE.items()][:: -1 if turn % 2 else 1]
            times = {
                title: decoding(backend, prompt, batch, signals, next(seeds)) for title, signals in order
            }
            for title, own in ratios.items():
                own.append(times[title] / times["bare"])
        for title, own in ratios.items():
            figures[f"{title}, batch {batch}"] = [round(f(own), 3) for f in (median, min, max)]
    return figures


def rescoring(agent: Agent, result: Result, given: dict[str, Any]) -> float:
    began = time.perf_counter()
    agent.score(result.trajectory.question, written(result.trajectory.steps), **given)
    return time.perf_counter() - began


def main() -> None:
    parser = jobs.parser(__doc__, rows=3, resumable=False)
    parser.add_argument("--signals", type=jobs.names, default=[], help="add @window for the decoding form")
    parser.add_argument("--pairs", type=int, default=5, help="of decoding runs; 0 for none")
    args = parser.parse_args()
    questions = [problem.question for problem in load_problems(PROBLEMS)[: args.rows]]
    backend = open_backend(args.model, ModelOptions(dtype=args.dtype))
    backend.start()
    figures = {
        "model": args.model,
        "engine": backend.info.engine,
        "rows": len(questions),
        "pairs": args.pairs,
    }
    if args.pairs:
        figures["time over bare decoding: median, least, most"] = overheads(backend, questions[0], args.pairs)
    with Agent(backend=backend, task="math", policy="greedy", max_branch_tokens=160) as agent:
        results = [agent.solve(question) for question in questions] if args.signals else []
        for name in ("prompt_tokens", "generated_tokens", "seconds") if results else ():
            figures[f"decoding alone, {name}"] = round(median(getattr(r.usage, name) for r in results), 2)
        for signal in args.signals:
            name, _, window = signal.partition("@")
            given = {"signals": [name], "answer": "1", "windowed": bool(window)}
            if name in LOADING:
                agent.score("What is 2 + 3?", "They add up to 5.", **given)
            seconds = [rescoring(agent, result, given) for result in results]
            figures[f"{signal}, seconds: median, least, most"] = [
                round(f(seconds), 2) for f in (median, min, max)
            ]
    jobs.finish(args, figures)


if __name__ == "__main__":
    main()
