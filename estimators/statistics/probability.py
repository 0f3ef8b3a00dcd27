"""The moments of a random variable, or of two, from their distribution."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from estimators.arrays import Floats
from estimators.core.display.result import Result
from estimators.core.records import ByOrder, Vector
from estimators.core.spec import check_choice
from estimators.errors import InvalidRequest
from estimators.notes import Note
from estimators.statistics.distributions import FAMILIES, family_parameters
from estimators.statistics.given import given_list, given_table
from estimators.statistics.moments import shifted, working_order

_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True)
class PopulationMoments:
    """The lists start at order 1. A moment that does not exist is null."""

    mean: float
    variance: float
    std_dev: float
    skewness: float
    excess_kurtosis: float
    raw_moments: ByOrder[Sequence[float]]
    central_moments: ByOrder[Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class RandomVariable(PopulationMoments, Result):
    """The moments of one distribution. A named one has its `parameters`, defaults included."""

    main_part = "summary"

    method: str
    distribution: str | None = None
    parameters: Mapping[str, float] | None = None
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class MarginalDistribution(PopulationMoments):
    """One variable of a joint table. `other_means` is the mean of the other variable, given each of these values."""

    values: Vector
    probabilities: Vector
    other_means: Vector


@dataclass(frozen=True, kw_only=True)
class JointDistribution(Result):
    """Two discrete variables, and how they move together."""

    main_part = "summary"

    method: str
    x: MarginalDistribution
    y: MarginalDistribution
    covariance: float
    correlation: float
    independent: bool
    notes: Sequence[Note]


def random_variable(
    values: Sequence[float] | None = None,
    probabilities: Sequence[float] | None = None,
    *,
    distribution: str | None = None,
    parameters: Mapping[str, float] | None = None,
    moments: int = 4,
) -> RandomVariable:
    """The moments, up to order `moments`, of a table of values and probabilities or of a named distribution."""
    order, notes, reported = working_order(moments), [], None
    if distribution is not None:
        if values is not None or probabilities is not None:
            raise InvalidRequest("Give a distribution, or values and probabilities, not both.", field="distribution")
        check_choice("distribution", distribution, FAMILIES)
        exact = family_parameters(distribution, parameters or {})
        raw = FAMILIES[distribution].moments(order, *exact.values())
        result = _population(raw, shifted(raw, -raw[0]) if raw else [], moments)
        reported = {name: float(value) for name, value in exact.items()}
        if len(raw) < order:
            notes.append(Note("undefined_moments", f"Moments of order {len(raw) + 1} and above do not exist."))
    elif parameters is not None:
        raise InvalidRequest("parameters belong to a distribution. Name it.", field="distribution")
    elif values is None or probabilities is None:
        missing = "values" if values is None else "probabilities"
        raise InvalidRequest("Give both values and probabilities, or name a distribution.", field=missing)
    else:
        points = given_list("values", values)
        shares = _normalised(given_list("probabilities", probabilities, ("values", len(points))))
        result = _tabulated(points, shares, moments)
    if result.std_dev == 0:
        notes.append(Note("no_variation", "The variable is constant, so skewness and kurtosis are null."))
    return RandomVariable(
        **vars(result), method="random_variable", distribution=distribution, parameters=reported, notes=notes
    )


def joint_distribution(
    x: Sequence[float], y: Sequence[float], probabilities: Sequence[Sequence[float]], *, moments: int = 4
) -> JointDistribution:
    """The marginal moments, covariance and correlation of a table that has a row for each x and a column for each y."""
    xs, ys = _distinct("x", x), _distinct("y", y)
    table = _normalised(given_table("probabilities", probabilities, ("x", len(xs)), ("y", len(ys))))
    first, second = _marginal(xs, ys, table, moments), _marginal(ys, xs, table.T, moments)
    covariance = float(_deviations(xs, first.probabilities) @ table @ _deviations(ys, second.probabilities))
    scale, product = first.std_dev * second.std_dev, np.outer(first.probabilities, second.probabilities)
    message = "A variable is constant, so its skewness and kurtosis, and the correlation, are null."
    return JointDistribution(
        method="joint_distribution",
        x=first,
        y=second,
        covariance=covariance,
        correlation=min(max(covariance / scale, -1.0), 1.0) if scale else math.nan,
        independent=bool(np.allclose(table, product, rtol=_TOLERANCE, atol=0)),
        notes=[] if scale else [Note("no_variation", message)],
    )


def _distinct(field: str, values: Sequence[float]) -> Floats:
    points = given_list(field, values)
    if len(np.unique(points)) < len(points):
        raise InvalidRequest(f"{field} repeats a value. List it once, and add up its probabilities.", field=field)
    return points


def _normalised(probabilities: Floats) -> Floats:
    if (probabilities < 0).any():
        message = f"A probability is negative: {probabilities.min():.15g}. Give shares from 0 to 1."
        raise InvalidRequest(message, field="probabilities")
    total = probabilities.sum()
    if abs(total - 1) > _TOLERANCE:
        message = f"The probabilities sum to {total:.12g}. Make them sum to 1, within 1e-9."
        raise InvalidRequest(message, field="probabilities")
    return probabilities / total


def _marginal(points: Floats, others: Floats, table: Floats, moments: int) -> MarginalDistribution:
    shares = table.sum(axis=1)
    means = table @ others / np.where(shares > 0, shares, np.nan)
    result = _tabulated(points, shares, moments)
    return MarginalDistribution(**vars(result), values=points, probabilities=shares, other_means=means)


def _deviations(points: Floats, shares: Floats) -> Floats:
    """From the mean. Starting from the likeliest value removes a large offset exactly."""
    offsets = np.where(shares > 0, points - points[np.argmax(shares)], 0)
    return offsets - shares @ offsets


def _tabulated(points: Floats, shares: Floats, moments: int) -> PopulationMoments:
    points, shares, order = points[shares > 0], shares[shares > 0], working_order(moments)
    central = _power_sums(_deviations(points, shares), shares, order)
    return _population(_power_sums(points, shares, order), [Fraction(0), *central[1:]], moments)


def _power_sums(points: Floats, shares: Floats, order: int) -> list[Fraction]:
    """Scaling by a power of two is exact, and keeps high powers in range."""
    exponent = math.frexp(np.abs(points).max())[1]
    scaled = np.ldexp(points, -exponent)
    return [Fraction(math.fsum(shares * scaled**k)) * Fraction(2) ** (exponent * k) for k in range(1, order + 1)]


def _population(raw: Sequence[Fraction], central: Sequence[Fraction], moments: int) -> PopulationMoments:
    """The lists stop at the last moment that exists."""
    padding = [math.nan] * working_order(moments)
    about_zero, about_mean = ([*map(_rounded, exact), *padding] for exact in (raw, central))
    skewness = kurtosis = math.nan
    if len(central) > 2 and central[1]:
        skewness = math.sqrt(_rounded(central[2] ** 2 / central[1] ** 3)) * (-1 if central[2] < 0 else 1)
    if len(central) > 3 and central[1]:
        kurtosis = _rounded(central[3] / central[1] ** 2 - 3)
    return PopulationMoments(
        mean=about_zero[0],
        variance=about_mean[1],
        std_dev=math.sqrt(about_mean[1]),
        skewness=skewness,
        excess_kurtosis=kurtosis,
        raw_moments=about_zero[:moments],
        central_moments=about_mean[:moments],
    )


def _rounded(value: Fraction) -> float:
    return float(value) if abs(value) <= sys.float_info.max else math.nan
