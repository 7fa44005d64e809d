"""Labels beside a plot's points, placed so that they hide no point, curve or other label."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from demur.utils.escaping import spelt_out

_LONGEST = 36
_DIRECTIONS = ((1, -1), (-1, 1), (1, 0), (-1, 0), (1, 1), (-1, -1), (0, 1), (0, -1))
_DISTANCES = (6, 16, 28, 42, 58)  # in points
_MARKER = 5  # the radius that a point keeps clear, in points


def label_point(axes: Axes, text: str, place: Sequence[float], colour: str) -> None:
    """A long text keeps its two ends, where names differ."""
    half = _LONGEST // 2
    short = text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}"
    leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.7, "shrinkA": 0, "shrinkB": _MARKER}
    x, y = place
    label = axes.annotate(spelt_out(short), (x, y), (0, 0), textcoords="offset points", arrowprops=leader)
    label.set(color=colour, in_layout=False)


def spread_labels(figure: Figure, axes: Axes) -> None:
    """Each takes the nearest free place. One that finds none is left out: the legend still has its marker."""
    labels = [text for text in axes.texts if isinstance(text, Annotation)]
    if not labels:
        return
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    scale = figure.dpi / 72
    centres = axes.transData.transform([label.xy for label in labels])
    marked = [line for line in axes.lines if line.get_marker() != "None"]
    markers = [centre for line in marked for centre in axes.transData.transform(line.get_xydata())]
    taken = [Bbox([centre, centre]).padded(_MARKER * scale) for centre in markers]
    lines = [line for line in axes.lines if line.get_linestyle() == "-"]
    paths = [line.get_transform().transform_path(line.get_path()) for line in lines]
    for label, centre in zip(labels, centres, strict=True):
        width, height = Text.get_window_extent(label).size
        for distance, (across, up) in ((d, way) for d in _DISTANCES for way in _DIRECTIONS):
            left = across * distance * scale + (across - 1) * width / 2
            bottom = up * distance * scale + (up - 1) * height / 2
            box = Bbox.from_bounds(centre[0] + left, centre[1] + bottom, width, height)
            inside = axes.bbox.count_contains(box.corners()) == 4
            crossed = any(path.intersects_bbox(box, filled=False) for path in paths)
            if inside and not crossed and not box.count_overlaps(taken):
                label.set(position=(left / scale, bottom / scale), verticalalignment="bottom")
                taken.append(box.padded(scale))
                break
        else:
            label.remove()
