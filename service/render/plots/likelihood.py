"""The log-likelihood along one parameter, and the three tests as they appear on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis, parse_hypothesis
from estimators.core.inference.lr_lm import Likelihood
from estimators.core.records import Test
from estimators.formula.encoding import INTERCEPT
from service.render.plots import chart
from service.render.plots.chart import BLUE, GREEN, PINK, RED, Spec, X, Y, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_POINTS, _REACH = 40, 3.5
# Each point of a logit's, probit's or Poisson's curve is a fit of its own.
_MOST_REFITTED_CELLS = 500_000


@dataclass(frozen=True, slots=True)
class Null:
    """A hypothesis that the parameter at `place` has this `value`."""

    place: int
    value: float
    tests: Hypothesis


def likelihood_curve(subject: PlotInputs) -> Iterator[Spec]:
    """Along the parameter of the first hypothesis that fixes one, or else the first that is not the intercept."""
    estimates, null = subject.fit.estimates, _null(subject)
    known = np.flatnonzero(np.isfinite(estimates.std_errors)).tolist()
    if null or known:
        yield from _curve(
            subject, null.place if null else min(known, key=lambda j: estimates.names[j] == INTERCEPT), null
        )


def tested_curve(subject: PlotInputs) -> Iterator[Spec]:
    """For a model whose curve is costly: only when a hypothesis calls for it."""
    if subject.sample.size * len(subject.result.coefficients) <= _MOST_REFITTED_CELLS and (null := _null(subject)):
        yield from _curve(subject, null.place, null)


def _null(subject: PlotInputs) -> Null | None:
    estimates = subject.fit.estimates
    for tests in subject.result.hypotheses or ():
        if tests.estimate is not None and np.isfinite(tests.wald.statistic):
            restriction = parse_hypothesis(tests.hypothesis, estimates, subject.fit.families)
            gaps, slopes = restriction.at(estimates.names, np.zeros(len(estimates.names)))
            if restriction.linear and len(places := np.flatnonzero(slopes[0])) == 1:
                return Null(int(places[0]), float(-gaps[0] / slopes[0, places[0]]) + 0.0, tests)
    return None


def _curve(subject: PlotInputs, place: int, null: Null | None) -> Iterator[Spec]:
    likelihood = subject.fit.likelihood
    # Under sampling weights the objective is no likelihood.
    if likelihood is None or likelihood.obstacle is not None or subject.design.weight_type == "probability":
        return
    estimates, top = subject.fit.estimates, float(subject.result.fit.log_likelihood)
    name, estimate = estimates.names[place], float(estimates.values[place])
    grid = _grid(estimates, likelihood, place, estimate if null is None else null.value)
    heights = top + _profile(estimates, likelihood, place, grid)
    known = np.isfinite(heights)
    if known.sum() < _POINTS / 2:
        return
    axes = {"x": quantity("x", name), "y": quantity("y", "Log-likelihood")}
    layers = [
        layer("line", rows(x=grid, y=heights), axes, color=BLUE, interpolate="monotone"),
        layer("circle", rows(x=estimate, y=top), {"x": X, "y": Y}, color=BLUE, size=60, opacity=1),
    ]
    notes = [f"The maximum is at {estimate:.4g}."]
    if len(estimates.names) > 1:
        notes.append("The other parameters are fitted anew at each value.")
    if null is not None and known[grid == null.value].all():
        layers += _three_tests(null, estimate, top, grid[known], heights[known])
        notes.append(f"The dashed line is the null, {null.value:.4g}.")
    yield plot("likelihood_curve", f"Log-likelihood along {name}", layers, notes)


def _grid(estimates: Estimates, likelihood: Likelihood, place: int, null: float) -> Floats:
    """Values around the estimate and the null, both among them, inside the parameter's range."""
    estimate, error, bounds = estimates.values[place], estimates.std_errors[place], likelihood.bounds
    floor, ceiling = (0, bounds.ceiling) if bounds and bounds.name == estimates.names[place] else (-math.inf, math.inf)
    least, most = sorted((estimate, null))
    margin = max(error, (most - least) / 6)
    low = max(min(estimate - _REACH * error, least - margin), least - 0.7 * (least - floor))
    high = min(max(estimate + _REACH * error, most + margin), most + 0.7 * (ceiling - most))
    grid = np.linspace(low, high, _POINTS)
    apart = np.abs(grid[:, None] - [least, most]).min(axis=1) > (high - low) / (4 * _POINTS)
    return np.unique([*grid[apart], null, *([estimate] if most - least > 1e-6 * error else [])])


def _profile(estimates: Estimates, likelihood: Likelihood, place: int, grid: Floats) -> Floats:
    """How far the maximum falls with the parameter held at each value."""
    picked, name = np.eye(len(estimates.names))[[place]], estimates.names[place]
    maxima = (likelihood.restricted(picked, estimates.values[[place]] - value, name) for value in grid)
    return np.array([min(found.point.value - likelihood.value, 0) if found.converged else np.nan for found in maxima])


def _three_tests(null: Null, estimate: float, top: float, grid: Floats, heights: Floats) -> list[Spec]:
    """Wald measures the distance to the null, LR the drop to it, and LM the slope there."""
    value, reach = null.value, float(np.ptp(grid)) / 8
    height, slope = (float(np.interp(value, grid, along)) for along in (heights, np.gradient(heights, grid)))
    strokes: list[tuple[str, Test | None, list[float], list[float]]] = [
        ("Wald, the distance", null.tests.wald, [value, estimate], [top, top]),
        ("LR, the drop", null.tests.lr, [value, value], [height, top]),
        (
            "LM, the slope",
            null.tests.lm,
            [value - reach, value + reach],
            [height - slope * reach, height + slope * reach],
        ),
    ]
    drawn = [(f"{title}: {test.statistic:.4g} (p = {test.p_value:.3g})", x, y) for title, test, x, y in strokes if test]
    colour = chart.colours([title for title, _, _ in drawn], (RED, GREEN, PINK), direction="vertical")
    encoding = {"x": X, "y": Y, "color": colour}
    return [rule("x", value), *(layer("line", rows(x=x, y=y, series=title), encoding, size=3) for title, x, y in drawn)]
