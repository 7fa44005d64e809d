"""The picture in docs/measurements/signals.md, from the stored figures. It needs no model.

python benchmarks/signals/plots.py
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[2]
BLUE, ORANGE, GREY = "#1f6fb2", "#c8551b", "#6b7280"
BASELINES = ("random", "position", "longest")
RANKINGS = ("entropy", "entropy on digits", "committal", "tcb", "adversarial", "adversarial, windowed")
SHARES = (25, 50, 75, 100)


def read(name: str) -> dict[str, Any]:
    return json.loads((ROOT / "benchmarks" / "results" / "signals" / f"{name}.json").read_bytes())


def first_wrong_step(axes: Axes, figures: dict[str, Any], title: str) -> None:
    names = [*BASELINES, *RANKINGS]
    for row, name in enumerate(names):
        value, low, high = figures[name]["token top-1"]
        colour = GREY if name in BASELINES else BLUE
        axes.errorbar(value, row, xerr=[[value - low], [high - value]], fmt="o", c=colour)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_title(f"{title} ({figures['rows']} traces)")
    axes.set(xlabel="The top token is in the first wrong step", xlim=(0, 0.55))


def by_share(axes: Axes, study: dict[str, Any], channel: str | None, colour: str, label: str) -> None:
    """With no channel, the free signals."""
    tables = [study[f"{share}%"] for share in SHARES]
    value, low, high = np.array([own[channel]["alone"] if channel else own["free"] for own in tables]).T
    axes.plot(SHARES, value, "o-", c=colour, label=label, markersize=4)
    axes.fill_between(SHARES, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Share of the trace seen (%)", ylabel="AUROC", xticks=SHARES, ylim=(0.4, 0.9))
    axes.legend(frameon=False, loc="lower left")


def main() -> None:
    figure = Figure((10, 7), layout="constrained")
    (chains, svamp), (channels, ways) = figure.subplots(2, 2)
    first_wrong_step(chains, read("wrong-step-chains")["all"], "Chains")
    first_wrong_step(svamp, read("wrong-step-svamp")["all"], "SVAMP")
    profiles = read("profiles-svamp")
    by_share(channels, profiles, "both", BLUE, "profiles of both channels")
    by_share(channels, profiles, None, GREY, "cheap signals")
    by_share(channels, profiles, "trace", ORANGE, "trace profile")
    channels.set_title("A wrong answer, SmolLM2-1.7B")
    thoughts = read("thoughts")
    by_share(ways, thoughts["plain"], "trace", ORANGE, "trace profile of a plain attempt")
    by_share(ways, thoughts["thoughts"], "trace", BLUE, "trace profile of a thought")
    ways.set_title("A wrong answer, SmolLM3-3B")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.15)
    figure.savefig(ROOT / "docs" / "images" / "signals.png", dpi=110)


if __name__ == "__main__":
    main()
