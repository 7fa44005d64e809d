"""What each plot draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import (
    EngFormatter,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
)

from demur.reports.costs import UNITS, Cost
from demur.reports.figures import Figures
from demur.reports.intervals import Interval
from demur.reports.labels import label_point
from demur.reports.summary import Report

Legend = dict[str, Any]
"""What was drawn, by label; empty if there was nothing to draw."""

# Told apart with any common colour blindness, and on light or dark; the markers differ too, for print.
_COLOURS = ("#2f7fc9", "#e06c1f", "#199f8a", "#c463a8", "#c79a12", "#8570d8", "#d6455d", "#56b4e9")
_MARKERS = "osD^vPX"
_GREY = "#8a8f98"
_CEILING: dict[str, Any] = {"marker": "_", "linestyle": "", "markersize": 12, "mew": 1.4, "alpha": 0.7}
_SCORES = {"confidence": "Confidence", "vote_share": "Vote share (uncalibrated)"}


def accuracy_against(axes: Axes, report: Report, cost: Cost) -> Legend:
    """Each point is annotated with its place on its curve, or else its name."""
    legend = {}
    costs = []
    for curve in dict.fromkeys(f.curve for f in report.policies.values()):
        arms = [f for f in _arms_on(report, curve) if None not in (f.accuracy, getattr(f, cost))]
        if not arms:
            continue
        x, x_error = _column(arms, cost)
        y, y_error = _column(arms, "accuracy")
        style = _style(report, curve)
        axes.errorbar(x, y, y_error, x_error, fmt="none", color=style["color"], elinewidth=1, alpha=0.3)
        (legend[curve],) = axes.plot(x, y, linestyle="-" if len(arms) > 1 else "", markersize=7, **style)
        axes.plot(x, _column(arms, "any_right")[0], color=style["color"], **_CEILING)
        for f, *place in zip(arms, x, y, strict=True):
            label_point(axes, f.point or curve, place, style["color"])
        costs += x
    if not legend:
        return legend
    (legend["ceiling: any branch right"],) = axes.plot([], [], color=_GREY, **_CEILING)
    if report.budget and cost == report.cost:
        legend["budget"] = axes.axvline(report.budget, color=_GREY, linestyle=":")
        costs.append(report.budget)
    axes.set_ylabel("Accuracy")
    _percent(axes)
    _cost_axis(axes, costs, cost)
    return legend


def _cost_axis(axes: Axes, costs: list[float], cost: Cost) -> None:
    name = f"{UNITS[cost][0].upper()}{UNITS[cost][1:]} per problem"
    spread = max(costs) / min(costs) if min(costs) > 0 else 1
    if spread > 6:
        axes.set_xscale("log")
        axes.set(xlim=(min(costs) / 1.5, max(costs) * 1.5), xlabel=f"{name} (log scale)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if spread < 40 else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set(xlim=(0, axes.get_xlim()[1] * 1.05), xlabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    plain = FuncFormatter(lambda value, _: f"{value:,.10g}")
    axes.xaxis.set_major_formatter(EngFormatter() if cost == "flops" else plain)


def pass_at_k(axes: Axes, report: Report) -> Legend:
    legend = {}
    for key, f in report.policies.items():
        if len(f.pass_at_k) > 1:
            ks = [point.k for point in f.pass_at_k]
            style = _arm_style(report, f)
            (legend[key],) = axes.plot(ks, [point.rate for point in f.pass_at_k], **style)
            low = [point.interval[0] for point in f.pass_at_k]
            high = [point.interval[1] for point in f.pass_at_k]
            axes.fill_between(ks, low, high, color=style["color"], alpha=0.1, linewidth=0)
    axes.set(xlabel="Samples (k)", ylabel="pass@k")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _percent(axes)
    return legend


def risk_coverage(axes: Axes, report: Report, score: str) -> Legend:
    legend = {}
    for key, f in report.policies.items():
        if f.selective and f.selective.score == score:
            points = f.selective.risk_coverage
            x = [point.coverage for point in points]
            y = [point.error for point in points]
            (legend[key],) = axes.plot(x, y, markevery=len(points) // 12 + 1, **_arm_style(report, f))
    axes.set(xlabel="Coverage", ylabel="Error among answers", xlim=(0, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _percent(axes)
    return legend


def reliability(axes: Axes, report: Report, score: str) -> Legend:
    """Only confidence gets the diagonal: a vote share does not claim to lie on it."""
    legend = {}
    for key, f in report.policies.items():
        if f.selective and f.selective.score == score:
            bins = f.selective.reliability
            style = _arm_style(report, f)
            x = [b.score for b in bins]
            y = [b.accuracy for b in bins]
            y_error = _bars(y, [b.interval for b in bins])
            axes.errorbar(x, y, y_error, fmt="none", color=style["color"], elinewidth=1, alpha=0.3)
            (legend[key],) = axes.plot(x, y, **style)
    if score == "confidence":
        axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1, zorder=1)
    axes.set(xlabel=_SCORES[score], ylabel="Accuracy", xlim=(0, 1.03))
    _percent(axes)
    return legend


def _column(arms: Sequence[Figures], name: str) -> tuple[list[float], list[list[float]]]:
    values = [getattr(f, name) for f in arms]
    return values, _bars(values, [getattr(f, f"{name}_interval") for f in arms])


def _bars(values: Sequence[float], intervals: Sequence[Interval | None]) -> list[list[float]]:
    ends = [(value, interval or (value, value)) for value, interval in zip(values, intervals, strict=True)]
    return [[abs(interval[side] - value) for value, interval in ends] for side in (0, 1)]


def _arms_on(report: Report, curve: str) -> list[Figures]:
    return [report.policies[key] for key in report.curves.get(curve, [curve])]


def colour(report: Report, curve: str) -> str:
    return _COLOURS[_place(report, curve) % len(_COLOURS)]


def _place(report: Report, curve: str) -> int:
    return list(dict.fromkeys(f.curve for f in report.policies.values())).index(curve)


def _style(report: Report, curve: str) -> dict[str, Any]:
    """The same in every plot. Markers are hollow, so that one shows through another."""
    marker = _MARKERS[_place(report, curve) % len(_MARKERS)]
    return {"color": colour(report, curve), "marker": marker, "fillstyle": "none", "mew": 1.6, "zorder": 3}


def _arm_style(report: Report, f: Figures) -> dict[str, Any]:
    """The last arm of a curve is drawn solid; earlier ones are paler, with ever shorter dashes."""
    below = [other.point for other in _arms_on(report, f.curve)][::-1].index(f.point)
    dashes = (0, (5 / below, 2)) if below else "-"
    return {**_style(report, f.curve), "markersize": 4.5, "linestyle": dashes, "alpha": 1 / (1 + below / 2)}


def _percent(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.02), min(high, 1.02))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if high - low > 0.06 else 1))
