"""The Bernoulli, Poisson and exponential distributions. Each likelihood depends on the data through its mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.ml.outcomes import refuse_values, require_binary, require_counts, require_variation
from estimators.core.optimise.maximiser import Point
from estimators.formula.design import Design
from estimators.likelihood.model import ClosedForm


@dataclass(frozen=True, slots=True)
class Distribution:
    """One observation's log-density (less `constant`), score and observed information, at a parameter and a value.

    All three are linear in the value, so they hold for the sample's mean too. `mean` is the distribution's own, and
    it is its own inverse.
    """

    parameter: str
    check: Callable[[Design], None]
    mean: Callable[[Floats], Floats]
    log_density: Callable[[Floats, Floats], Floats]
    score: Callable[[Floats, Floats], Floats]
    information: Callable[[Floats, Floats], Floats]
    constant: Callable[[Floats], Floats] = np.zeros_like
    ceiling: float = np.inf


def _require_some(design: Design) -> None:
    if not design.y.any(axis=-1).all():
        require_variation(design)


def _check_counts(design: Design) -> None:
    require_counts(design)
    rule = "A Poisson variable is a whole number. For the mean of any other outcome, use discrete/poisson."
    refuse_values(design, design.y != np.floor(design.y), rule)
    _require_some(design)


def _check_durations(design: Design) -> None:
    refuse_values(design, design.y < 0, "An exponential variable cannot be negative. Leave such rows out with where.")
    _require_some(design)


DISTRIBUTIONS = {
    "bernoulli": Distribution(
        "p",
        require_binary,
        mean=lambda p: p,
        log_density=lambda p, x: x * np.log(p) + (1 - x) * np.log1p(-p),
        score=lambda p, x: (x - p) / (p * (1 - p)),
        information=lambda p, x: x / p**2 + (1 - x) / (1 - p) ** 2,
        ceiling=1.0,
    ),
    "poisson": Distribution(
        "lambda",
        _check_counts,
        mean=lambda rate: rate,
        log_density=lambda rate, x: x * np.log(rate) - rate,
        score=lambda rate, x: (x - rate) / rate,
        information=lambda rate, x: x / rate**2,
        constant=lambda x: -special.gammaln(x + 1),
    ),
    "exponential": Distribution(
        "rate",
        _check_durations,
        mean=lambda rate: 1 / rate,
        log_density=lambda rate, x: np.log(rate) - rate * x,
        score=lambda rate, x: 1 / rate - x,
        information=lambda rate, _: 1 / rate**2,
    ),
}


def one_parameter_model(design: Design, law: Distribution) -> ClosedForm:
    law.check(design)
    weights = np.ones(design.sample.size) if design.weights is None else design.weights
    total, constant = weights.sum(axis=-1), np.vecdot(weights, law.constant(design.y))
    count = np.asarray(total)[..., None]
    average = np.vecdot(weights, design.y)[..., None] / count
    estimate = law.mean(average)
    identity = np.ones((*estimate.shape, 1))

    def at(parameter: Floats) -> Point:
        value = total * law.log_density(parameter, average)[..., 0] + constant
        root = np.sqrt(count * law.information(parameter, law.mean(parameter)))
        return Point(value, count * law.score(parameter, average), root[..., None])

    return ClosedForm(
        names=(law.parameter,),
        values=estimate,
        parameters=estimate,
        mapping=identity,
        at=at,
        observed=lambda parameter: (count * law.information(parameter, average))[..., None],
        scores=lambda: (View.of(law.score(estimate, design.y)[..., None, :]), identity),
        total_weight=total,
        ceiling=law.ceiling,
    )
