"""Turning a plot into an image file, or into SVG that takes its page's colours."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demur.errors import InputError
from demur.reports.labels import spread_labels
from demur.reports.plots import Legend, accuracy_against
from demur.reports.summary import Report
from demur.utils.escaping import spelt_out

_INK = "#1b1e24"
_FORMATS = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}  # the same run, the same bytes
_FILE = (6.0, 3.8)
_WIDE = (10.5, 4.4)
_NARROW = (4.0, 3.2)
"""In inches, without the legend."""
_LETTERS_PER_INCH = 12
_HANDLE = 8  # the letters' worth of room that a legend's marker takes
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 10,
    "pdf.fonttype": 42,
    "svg.hashsalt": "demur",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.12,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"], _INK
    ),
}


def plot_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise InputError(f"Cannot tell which kind of image {path} is. End its name in .png, .svg or .pdf.")
    return kind


def accuracy_plot(report: Report, kind: str) -> bytes:
    """Accuracy against the report's cost, on white."""
    draw = partial(accuracy_against, report=report, cost=report.cost)
    image = _render(draw, _STYLE, _FILE, format=kind, dpi=200, metadata=_FORMATS[kind])
    if image is None:
        raise InputError("No row has a reference, so there is no accuracy to plot. Leave out --plot.")
    return image


def inline_svg(draw: Callable[[Axes], Legend], *, wide: bool = False) -> str | None:
    """None if there is nothing to draw. Unless it is `wide`, its text can be read on a phone."""
    blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        settings = {**_STYLE, "svg.fonttype": "none"}
        size = _WIDE if wide else _NARROW
        image = _render(draw, settings, size, format="svg", transparent=True, metadata=blank)
    if image is None:
        return None
    svg = image.decode()
    return svg[svg.index("<svg") :].replace(f": {_INK}", ": currentColor")


def _render(
    draw: Callable[[Axes], Legend], settings: dict[str, Any], inches: tuple[float, float], **saving: Any
) -> bytes | None:
    width, height = inches
    with style.context(["default", settings]):
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        legend = draw(axes)
        if not legend:
            return None
        room = int(width * _LETTERS_PER_INCH)
        labels = [textwrap.fill(spelt_out(label), room - _HANDLE) for label in legend]
        lines = sum(label.count("\n") + 1 for label in labels)
        columns = max(1, min(len(labels), room // (max(map(len, labels)) + _HANDLE)))
        figure.legend(legend.values(), labels, loc="outside lower center", ncols=columns)
        figure.set_size_inches(width, height + 0.22 * math.ceil(lines / columns))
        spread_labels(figure, axes)
        image = io.BytesIO()
        figure.savefig(image, **saving)
    return image.getvalue()
