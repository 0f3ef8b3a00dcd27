"""The log-likelihood along one parameter, and the three tests as they appear on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.hypotheses import Hypothesis, parse_hypothesis
from estimators.core.records import Test
from estimators.formula.encoding import INTERCEPT
from service.render.plots import chart
from service.render.plots.chart import BLUE, GREEN, PINK, RED, Spec, X, Y, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_POINTS, _REACH = 40, 3.5
_BOUNDS = {"p": (0, 1), "lambda": (0, math.inf), "rate": (0, math.inf), "sigma2": (0, math.inf)}
# Each point of a logit's, probit's or Poisson's curve is a fit of its own.
_MOST_REFITTED_CELLS = 500_000
_KEPT = ("formula", "variable", "distribution", "offset", "method", "drop_singletons")


@dataclass(frozen=True, slots=True)
class Null:
    """A hypothesis that the parameter at `place` has this `value`."""

    place: int
    value: float
    tests: Hypothesis


def likelihood_curve(subject: PlotInputs) -> Iterator[Spec]:
    """Along the parameter of the first hypothesis that fixes one, or else the first that is not the intercept."""
    estimates, null = subject.result.estimates, _null(subject)
    known = np.flatnonzero(np.isfinite(estimates.std_errors)).tolist()
    if null or known:
        yield from _curve(
            subject, null.place if null else min(known, key=lambda j: estimates.names[j] == INTERCEPT), null
        )


def tested_curve(subject: PlotInputs) -> Iterator[Spec]:
    """For a model whose curve is costly: only when a hypothesis calls for it."""
    result = subject.result
    if len(subject.fitted) * len(result.coefficients) <= _MOST_REFITTED_CELLS and (null := _null(subject)):
        yield from _curve(subject, null.place, null)


def _null(subject: PlotInputs) -> Null | None:
    estimates = subject.result.estimates
    for tests in subject.result.hypotheses or ():
        if tests.estimate is not None and np.isfinite(tests.wald.statistic):
            families = subject.design.encoding.families if "formula" in subject.arguments else {}
            restriction = parse_hypothesis(tests.hypothesis, estimates, families)
            gaps, slopes = restriction.at(estimates.names, np.zeros(len(estimates.names)))
            if restriction.linear and len(places := np.flatnonzero(slopes[0])) == 1:
                return Null(int(places[0]), float(-gaps[0] / slopes[0, places[0]]) + 0.0, tests)
    return None


def _curve(subject: PlotInputs, place: int, null: Null | None) -> Iterator[Spec]:
    estimates, top = subject.result.estimates, float(subject.result.fit.log_likelihood)
    name, estimate = estimates.names[place], float(estimates.values[place])
    grid = _grid(subject, place, estimate if null is None else null.value)
    heights = _profile(subject, name, grid)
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


def _grid(subject: PlotInputs, place: int, null: float) -> Floats:
    """Values around the estimate and the null, both among them, inside the parameter's range."""
    estimates = subject.result.estimates
    estimate, error = estimates.values[place], estimates.std_errors[place]
    bounded = subject.analysis.path.startswith("likelihood/") and place == len(estimates.names) - 1
    floor, ceiling = _BOUNDS[estimates.names[place]] if bounded else (-math.inf, math.inf)
    least, most = sorted((estimate, null))
    margin = max(error, (most - least) / 6)
    low = max(min(estimate - _REACH * error, least - margin), least - 0.7 * (least - floor))
    high = min(max(estimate + _REACH * error, most + margin), most + 0.7 * (ceiling - most))
    grid = np.linspace(low, high, _POINTS)
    apart = np.abs(grid[:, None] - [least, most]).min(axis=1) > (high - low) / (4 * _POINTS)
    return np.unique([*grid[apart], null, *([estimate] if most - least > 1e-6 * error else [])])


def _profile(subject: PlotInputs, name: str, grid: Floats) -> Floats:
    """The restricted maximum at each value, from its LR statistic. There is none with sampling weights."""
    arguments = subject.selection | {key: subject.arguments[key] for key in _KEPT if key in subject.arguments}
    # The curve is the same under any covariance, but only the classical one comes with LR tests.
    arguments |= {
        "vcov": "classical",
        "hypotheses": [f"`{name.replace('`', '')}` = {value!r}" for value in grid.tolist()],
    }
    result = subject.analysis.run(subject.table, arguments)
    if result.nobs != subject.result.nobs:
        # Rows without a cluster came back in, so this is another likelihood.
        return np.full(len(grid), np.nan)
    ratios = np.array([np.nan if tests.lr is None else tests.lr.statistic for tests in result.hypotheses])
    return result.fit.log_likelihood - ratios / 2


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
