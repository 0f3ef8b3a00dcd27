"""A synthetic control's path, and the weights that make it."""

from collections.abc import Iterator

import numpy as np

from estimators.data.column import level_text
from service.render.plots import chart
from service.render.plots.chart import BLUE, DASHED, RED, Spec, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_MOST_WEIGHTS = 15


def paths(subject: PlotInputs) -> Iterator[Spec]:
    result, timeline, names = subject.result, subject.sample.timeline, ("Treated", "Synthetic")
    path, periods = result.path.columns, np.unique(timeline.periods)
    time, labels = chart.period_axis(timeline, periods[0], periods[-1])
    axes = {"x": time, "y": quantity("y", subject.design.names[-1]), "color": chart.colours(names, (RED, BLUE))}
    start = path["time"].index(result.first_period)
    layers = [
        rule("x", periods[start - 1 : start + 1].mean()),
        layer("line", rows(x=periods, y=path["synthetic"], series=names[1]), axes, strokeDash=DASHED["strokeDash"]),
        layer("line", rows(x=periods, y=path["treated"], series=names[0]), axes),
        labels,
    ]
    note = f"From {level_text(result.first_period)} on, the mean gap is {result.att.estimate:,.6g}."
    yield plot("synthetic_path", "The treated and their synthetic control", layers, [note])


def weights(subject: PlotInputs) -> Iterator[Spec]:
    table = subject.result.entity_weights.columns
    used = np.count_nonzero(table["weight"])
    shown = np.argsort(-table["weight"], kind="stable")[: min(used, _MOST_WEIGHTS)]
    entities = [chart.printable(level_text(table["entity"][place])) for place in shown]
    axes = {
        "y": {"field": "entity", "type": "nominal", "title": None, "scale": {"domain": entities}},
        "x": quantity("weight", "Weight", zero=True),
    }
    notes = [f"Controls with weight: {used:,} of {subject.result.controls:,}."]
    if len(shown) < used:
        notes.append(f"The largest {len(shown)} are shown.")
    bars = layer("bar", rows(entity=entities, weight=table["weight"][shown]), axes, color=BLUE)
    yield plot("entity_weights", "Weights of the controls", [bars], notes, height=max(17 * len(shown), 80))
