"""Means in bins, and the fits on both sides of a cutoff."""

from collections.abc import Iterator

from service.render.plots.chart import BLUE, RED, Spec, X, Y, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs


def binned_fits(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    yield _jump(subject, "discontinuity", "outcome", subject.design.names[-1])
    if result.first_stage is not None:
        yield _jump(subject, "first_stage", "treatment", result.treatment)


def _jump(subject: PlotInputs, name: str, field: str, title: str) -> Spec:
    result = subject.result
    bins, curves = result.bins.columns, result.curves.columns
    right = curves["side"].index("right")
    gap = curves[field][right] - curves[field][right - 1]
    notes = [
        f"Points are means in even bins. Lines are the fits within {result.bandwidth:,.6g} of the cutoff, whose gap "
        f"is {gap:,.6g}."
    ]
    if subject.design.slopes:
        notes.append("Covariates are held at their means.")
    if (hidden := result.nobs - int(bins["nobs"].sum())) > 0:
        notes.append(f"Rows that lie farther out ({hidden:,}) are not drawn.")
    size = {"field": "rows", "type": "quantitative", "scale": {"range": [8, 80]}, "legend": None}
    axes = {"x": quantity("x", result.running), "y": quantity("y", title), "size": size}
    lines = rows(x=curves["running"], y=curves[field], side=curves["side"])
    layers = [
        rule("x", result.cutoff),
        layer("circle", rows(x=bins["running"], y=bins[field], rows=bins["nobs"]), axes, color=BLUE, opacity=0.8),
        layer("line", lines, {"x": X, "y": Y, "detail": {"field": "side", "type": "nominal"}}, color=RED),
    ]
    return plot(name, f"The jump in {title}", layers, notes)
