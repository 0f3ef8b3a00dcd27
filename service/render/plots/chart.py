"""The pieces of a Vega-Lite specification.

Fields have fixed names. A user's names appear only as values and titles, so none is read as a path or an expression.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from estimators.arrays import Ints
from estimators.data.timeline import Timeline

Spec: TypeAlias = dict[str, Any]

SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
WIDTH, HEIGHT = 420, 260
MOST_POINTS = 2000
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, ORANGE, PINK, SKY = PALETTE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY = "#6b7280"
CONFIG = {
    # Vega-Lite would write the axes' titles into the expression that describes each mark.
    "mark": {"aria": False},
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 14, "subtitleColor": GREY, "subtitleFontSize": 11, "offset": 10},
    "axis": {"gridColor": "#eceef1", "titleFontWeight": "normal", "titleFontSize": 12, "titleLimit": WIDTH},
    "axisQuantitative": {"tickCount": 7},
    "legend": {"orient": "bottom", "labelLimit": WIDTH, "symbolOpacity": 1},
}
_LONGEST_TEXT = 120
# Vega looks labels up in JavaScript objects, which have these keys already.
_RESERVED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)


def plot(name: str, title: str, layers: Sequence[Spec], notes: Iterable[str] = (), height: int = HEIGHT) -> Spec:
    return framed(name, title, notes) | {"width": WIDTH, "height": height, "layer": list(layers)}


def framed(name: str, title: str, notes: Iterable[str]) -> Spec:
    """All of a specification but its view. The `notes` stand under the title."""
    caption = " ".join(printable(note, 400) for note in notes if note)
    return {
        "$schema": SCHEMA,
        "name": name,
        "title": {"text": printable(title, 64), "subtitle": textwrap.wrap(caption, 84)},
        "description": f"{printable(title)}. {caption}".strip(),
        "config": CONFIG,
    }


def sheet(plots: Sequence[Spec]) -> Spec:
    """Several plots as one, two to a row."""
    views = [{key: part for key, part in one.items() if key not in ("$schema", "name", "config")} for one in plots]
    return {
        "$schema": SCHEMA,
        "config": CONFIG,
        "padding": 16,
        "spacing": 36,
        "columns": min(2, len(views)),
        "concat": views,
        "resolve": {"scale": dict.fromkeys(("color", "size"), "independent")},
    }


def layer(mark: str, data: Spec, encoding: Spec, **style: Any) -> Spec:
    return {"data": data, "mark": {"type": mark, **style}, "encoding": encoding}


def rows(**columns: Any) -> Spec:
    """Inline data from columns, or constants. A row with a number that is not finite is left out."""
    lists = {name: _cells(column) for name, column in columns.items()}
    count = min((len(cells) for cells in lists.values() if isinstance(cells, list)), default=1)
    lined = zip(*(cells if isinstance(cells, list) else [cells] * count for cells in lists.values()), strict=True)
    return {"values": [dict(zip(lists, row, strict=True)) for row in lined if all(map(_drawable, row))]}


def quantity(field: str, title: str | None = None, *, zero: bool = False, **more: Any) -> Spec:
    """A position on a numeric axis. One layer gives the title, and the others leave it out."""
    named = {} if title is None else {"title": printable(title), "scale": {"zero": zero}}
    return {"field": field, "type": "quantitative", **named, **more}


def whole_numbers(field: str, title: str, low: float, high: float) -> Spec:
    axis = {"format": "d", "tickMinStep": 1, "tickCount": min(int(high - low) + 1, 12), "grid": False}
    return quantity(field, title, axis=axis, scale={"domain": [low - 0.5, high + 0.5], "nice": False, "zero": False})


def period_axis(timeline: Timeline, first: int, last: int) -> tuple[Spec, Spec]:
    """An x axis that counts periods, and the layer that labels it as the time column would."""
    ticks = np.unique(np.linspace(first, last, 6).round().astype(np.int64)).tolist()
    names = [timeline.label(tick) for tick in ticks]
    time = quantity("x", timeline.time or "Period", axis={"values": ticks, "labels": False, "titlePadding": 20})
    time["scale"] |= {"nice": False}
    labels = rows(x=ticks, text=["" if name is None else str(name) for name in names])
    return time, layer("text", labels, {"x": X, "text": {"field": "text"}}, y="height", dy=13, fontSize=10)


def colours(names: Sequence[str], palette: Sequence[str] = PALETTE, **legend: Any) -> Spec:
    """Colour by the field `series`."""
    scale = {"domain": [printable(name) for name in names], "range": list(palette)}
    return {"field": "series", "type": "nominal", "scale": scale, "legend": {"title": None, **legend}}


X, Y = quantity("x"), quantity("y")
SPAN = {"x": X, "y": quantity("low"), "y2": {"field": "high"}}
DASHED = {"strokeDash": [4, 3], "color": GREY}


def rule(channel: str, value: float) -> Spec:
    """A dashed line across the plot, where `channel` (x or y) has this value."""
    return layer("rule", rows(**{channel: value}), {channel: quantity(channel)}, **DASHED)


def band(x: Any, low: Any, high: Any, colour: str = BLUE) -> Spec:
    return layer("area", rows(x=x, low=low, high=high), SPAN, color=colour, opacity=0.18)


def sampled(count: int, unit: str = "rows") -> tuple[Ints, str]:
    """The positions to draw, the same on every call, and what to say if they are not all."""
    if count <= MOST_POINTS:
        return np.arange(count), ""
    chosen = np.sort(np.random.default_rng(0).choice(count, MOST_POINTS, replace=False))
    return chosen, f"Points are a random sample of {MOST_POINTS:,} of the {count:,} {unit}."


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def printable(text: str, longest: int = _LONGEST_TEXT) -> str:
    """A label that Vega can draw. SVG has no way to hold a control character."""
    if _RESERVED.fullmatch(text):
        return f"{text} "
    if len(text) > longest:
        text = text[: longest // 2] + "…" + text[1 - longest // 2 :]
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def _cells(column: Any) -> Any:
    if isinstance(column, np.ndarray | np.generic):
        return column.tolist()
    if isinstance(column, list | tuple | range):
        return [_cells(cell) for cell in column]
    return printable(column) if isinstance(column, str) else column


def _drawable(cell: Any) -> bool:
    return not isinstance(cell, float) or math.isfinite(cell)
