"""Margins across a grid of values, or across groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from estimators.core.display.plain import to_plain
from estimators.core.report.surface import PREDICTION
from estimators.data.column import level_text
from service.render.plots import chart
from service.render.plots.chart import BLUE, PALETTE, SPAN, Spec, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_MOST_TERMS = 6


def margin_plots(subject: PlotInputs) -> Iterator[Spec]:
    """One for each term. Across it runs the variable of `at` with the most values, or else the group."""
    margins = getattr(subject.result, "margins", None)
    records = [] if margins is None else to_plain(margins)
    settings = [_setting(record, (subject.result.heading or {}).get("over", "group")) for record in records]
    counts = {name: len({setting[name] for setting in settings}) for name in (settings[0] if settings else ())}
    varying = [name for name, count in counts.items() if count > 1]
    across = sorted(
        (name for name in varying if name[0] != "outcome"), key=lambda name: (name[0] != "at", -counts[name])
    )
    if not across:
        return
    terms = list(dict.fromkeys(record["term"] for record in records if np.isfinite(record["estimate"])))
    for term in terms[:_MOST_TERMS]:
        series: dict[str, list[tuple[Any, dict[str, Any]]]] = {}
        for record, setting in zip(records, settings, strict=True):
            if record["term"] == term:
                name = ", ".join(f"{key[1]} = {level_text(setting[key])}" for key in varying if key != across[0])
                series.setdefault(name, []).append((setting[across[0]], record))
        yield _margin_plot(term, across[0], series, subject.level)


def _setting(record: dict[str, Any], over: str) -> dict[tuple[str, str], Any]:
    own = {
        (field, title): record[field] for field, title in (("group", over), ("outcome", "outcome")) if field in record
    }
    return {("at", name): value for name, value in record.get("at", {}).items()} | own


def _margin_plot(
    term: str, across: tuple[str, str], series: dict[str, list[tuple[Any, dict[str, Any]]]], level: float
) -> Spec:
    names = list(series)[: len(PALETTE)]
    places = list(dict.fromkeys(place for place, _ in series[names[0]]))
    numeric = across[0] == "at" and all(type(place) in (int, float) for place in places)
    axis = quantity("x", across[1])
    if not numeric:
        domain = [chart.printable(level_text(place)) for place in places]
        axis = {"field": "x", "type": "nominal", "title": chart.printable(across[1]), "scale": {"domain": domain}}
    shared: Spec = {"x": axis} | ({"color": chart.colours(names)} if len(names) > 1 else {})
    shared |= {"xOffset": {"field": "series", "type": "nominal"}} if len(names) > 1 and not numeric else {}
    predicted, layers = term == PREDICTION, []
    for name in names:
        x = [place if numeric else level_text(place) for place, _ in series[name]]
        estimate, low, high = (
            [record[field] for _, record in series[name]] for field in ("estimate", "conf_low", "conf_high")
        )
        points = shared | {"y": quantity("y", "Average prediction" if predicted else "Effect")}
        style: Spec = {"opacity": 0.18} if numeric else {"size": 2}
        layers.append(
            layer(
                "area" if numeric else "rule",
                rows(x=x, low=low, high=high, series=name),
                SPAN | shared,
                color=BLUE,
                **style,
            )
        )
        style = {"point": True} if numeric else {"size": 60, "opacity": 1}
        layers.append(
            layer("line" if numeric else "circle", rows(x=x, y=estimate, series=name), points, color=BLUE, **style)
        )
    notes = [f"{'Bands' if numeric else 'Lines'} are pointwise {chart.percent(level)} confidence intervals."]
    notes += [f"The first {len(names)} of {len(series):,} series are drawn."] if len(names) < len(series) else []
    title = "Predicted margins" if predicted else f"Margins of {term}"
    return plot("margins", title, layers if predicted else [rule("y", 0), *layers], notes)
