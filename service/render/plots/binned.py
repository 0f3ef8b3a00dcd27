"""The points of a binned scatter."""

from collections.abc import Iterator

from estimators.notes import counted
from service.render.plots.chart import BLUE, Spec, layer, plot, quantity, rows
from service.render.plots.inputs import PlotInputs


def binned_scatter(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    bins = result.bins.columns
    notes = [f"Means of {counted(result.nobs, 'row')} in {counted(len(result.bins), 'bin')}, cut at quantiles."]
    outcome = result.outcome
    if result.adjusted:
        outcome += ", adjusted"
        notes.append("The other terms and effects are held at their means.")
    axes = {"x": quantity("x", result.binned), "y": quantity("y", outcome)}
    points = layer("circle", rows(x=bins["x"], y=bins["estimate"]), axes, color=BLUE, size=50, opacity=1)
    yield plot("binned_scatter", "Binned scatter", [points], notes)
