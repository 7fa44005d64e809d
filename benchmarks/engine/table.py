"""The figures as a Markdown table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Figures = dict[str, Any]
GB = 2**30


def rate(timing: Figures) -> float:
    return timing["tokens"] / timing["seconds"]


def _against(f: Figures, kind: str, *peers: str) -> str:
    ours = rate(f["ours.single" if kind == "one" else "ours.decoding"][kind])
    best = max((f[peer] for peer in peers), key=rate)
    return f"**{ours / rate(best):.2f}×**: {ours:.1f} against {rate(best):.1f} tokens/s in {best['dtype']}"


def _ceiling(f: Figures) -> str:
    many = f["ours.decoding"]["many"]
    read = (many["tokens"] + many["prompt_tokens"]) / many["seconds"]
    return f"**{read / many['ceiling']:.0%}**: {read:.1f} of {many['ceiling']:.1f} tokens/s, prompts included"


def _ratio(figures: Figures, a: str, b: str) -> str:
    return f"**{figures[a] / figures[b]:.2f}×**: {figures[a]:.3g} s against {figures[b]:.3g} s"


def _memory(f: Figures) -> str:
    m = {name: size / GB for name, size in f["ours.memory"].items()}
    rest = m["many"] - m["weights"] - m["packed"] - m["cap"]
    return (
        f"**{m['few']:.2f} GB, then {m['many']:.2f} GB**: {rest:.2f} GB beyond weights, packed copy and cache"
    )


def _cold(f: Figures, mark: str) -> str:
    return _ratio({"ours": f["ours.cold"][mark], "stock": f["stock.cold"][mark]}, "ours", "stock")


def _peers(f: Figures, kind: str) -> str:
    named = {
        "llama.cpp": f.get("servers.llama_cpp", {}),
        "its-hub on llama.cpp": f.get("servers.its_hub", {}),
    }
    if kind == "many" and f.get("stock.many") and f.get("stock.continuous"):
        named |= {"`generate`": {kind: f["stock.many"]}, "`generate_batch`": {kind: f["stock.continuous"]}}
    return "; ".join(f"{name} {rate(peer[kind]):.1f}" for name, peer in named.items() if kind in peer)


ROWS: list[tuple[str, str, Callable[[Figures], str], str]] = [
    ("One greedy answer", "2× `generate`", lambda f: _against(f, "one", "stock.one"), "one"),
    (
        "8 samples of one problem",
        "2× `generate`",
        lambda f: _against(f, "samples", "stock.samples"),
        "samples",
    ),
    (
        "Many problems",
        "2× the better",
        lambda f: _against(f, "many", "stock.many", "stock.continuous"),
        "many",
    ),
    ("The same, against the matrix products alone", "75%", _ceiling, ""),
    (
        "Four token signals and the controller",
        "+5%",
        lambda f: f"**+{f['ours.single']['overhead']:.1%}**",
        "",
    ),
    (
        "Backtrack or fork, against one token",
        "under 1×",
        lambda f: _ratio(f["ours.decoding"], "fork", "token"),
        "",
    ),
    (
        "`adversarial` over a response, against its prefill",
        "3.5×",
        lambda f: _ratio(f["ours.decoding"], "adversarial", "prefill"),
        "",
    ),
    ("The same, a step at a time", "", lambda f: _ratio(f["ours.decoding"], "stepwise", "prefill"), ""),
    ("Scoring a trace 10× as long", "13×", lambda f: _ratio(f["ours.scoring_length"], "long", "short"), ""),
    ("Peak memory, 10× as many problems", "the same; 1.5 GB", _memory, ""),
    ("Cold start to the first token", "1.5×", lambda f: _cold(f, "first"), ""),
    ("Cold start to the whole answer", "", lambda f: _cold(f, "whole"), ""),
]


def table(figures: Figures) -> str:
    lines = ["| Work | Target | Measured | Others, tokens/s |", "|---|---|---|---|"]
    for work, target, describe, kind in ROWS:
        try:
            measured = describe(figures)
        except KeyError:
            measured = "not measured"
        lines.append(f"| {work} | {target} | {measured} | {_peers(figures, kind)} |")
    return "\n".join([figures.get("ours.decoding", {}).get("engine", ""), "", *lines])
