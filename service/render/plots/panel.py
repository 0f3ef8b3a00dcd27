"""The pooled line against the lines within entities, and the estimates of each period."""

from collections.abc import Iterator

import numpy as np

from service.render.plots import chart
from service.render.plots.chart import BLUE, GREY, RED, Spec, X, Y, layer, plot, quantity, rows, rule, sampled
from service.render.plots.inputs import PlotInputs

_MOST_LINES = 30
_MOST_TERMS = 5


def pooled_against_within(subject: PlotInputs) -> Iterator[Spec]:
    """Along the first term with both slopes. Each line passes through the means of its rows."""
    result, design, sample = subject.result, subject.design, subject.sample
    slopes = dict(zip(result.estimates.names, result.estimates.values, strict=True))
    terms = [term for term in design.terms if np.isfinite(slopes.get(term, np.nan) + result.pooled_slopes.get(term, 0))]
    if not terms:
        return
    term, weights = terms[0], np.ones(sample.size) if sample.weights is None else sample.weights
    x, within, pooled = design.x[design.terms.index(term)], slopes[term], result.pooled_slopes[term]
    others = np.array([slopes[other] if other in terms[1:] else 0 for other in design.terms]) @ design.x
    y = design.y - others + subject.average(others)
    groups = design.effects[0]
    x_means, y_means = (groups.totals(weights * values) / groups.totals(weights) for values in (x, y))
    # Taken from the residuals, the points are also free of any further effects.
    shown, note = sampled(sample.size)
    own = groups.codes[shown]
    heights = y_means[own] + within * (x[shown] - x_means[own]) + subject.residuals[shown]

    lined = np.sort(np.random.default_rng(0).choice(groups.count, min(groups.count, _MOST_LINES), replace=False))
    ends = np.array([(part.min(), part.max()) for part in (x[groups.codes == code] for code in lined)]).ravel()
    codes, span = np.repeat(lined, 2), np.array([x.min(), x.max()])
    names = f"Within {groups.name}: slope {within:.4g}", f"Pooled: slope {pooled:.4g}"
    inside = rows(x=ends, y=y_means[codes] + within * (ends - x_means[codes]), group=codes, series=names[0])
    overall = rows(x=span, y=subject.average(y) + pooled * (span - subject.average(x)), series=names[1])
    adjusted = len(terms) > 1 or len(result.absorbed) > 1
    axes = {"x": quantity("x", term), "y": quantity("y", design.names[-1] + ", adjusted" * adjusted)}
    lines = {"x": X, "y": Y, "color": chart.colours(names, (BLUE, RED))}
    layers = [
        layer("circle", rows(x=x[shown], y=heights), axes, color=GREY, size=16, opacity=0.35),
        layer("line", inside, lines | {"detail": {"field": "group", "type": "nominal"}}, size=1.5),
        layer("line", overall, lines, size=2.5),
    ]
    notes = ["The other terms and effects are held at their means, by the within estimates." * adjusted, note]
    if len(lined) < groups.count:
        notes.append(f"Lines are drawn for a sample of {len(lined)} of the {groups.count:,} values of {groups.name}.")
    yield plot("pooled_against_within", "Pooled against within", layers, notes)


def period_estimates(subject: PlotInputs) -> Iterator[Spec]:
    """The first slopes of a Fama-MacBeth regression, period by period."""
    times, paths = subject.result.paths
    design = subject.design
    shown, note = sampled(len(times), "periods")
    axis = f"Periods of {design.sample.spec.time}, from {times[0]} to {times[-1]}"
    estimated = [place for place in design.slopes or range(1) if np.isfinite(paths[place]).all()]
    for place in estimated[:_MOST_TERMS]:
        axes = {"x": chart.whole_numbers("x", axis, 1, len(times)), "y": quantity("y", "Estimate")}
        line = layer("line", rows(x=shown + 1, y=paths[place, shown]), axes, color=BLUE, size=1.5)
        layers, notes = [rule("y", paths[place].mean()), line], ["The dashed line is their mean.", note]
        yield plot("period_estimates", f"Estimates of {design.terms[place]} by period", layers, notes)
