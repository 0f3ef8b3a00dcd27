"""Covariances and correlations, with the test of each pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.least_squares import Factored
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.p_values import critical_value, t_probability, t_test
from estimators.core.records import Along, Alternative, Key, Listing, Matrix, Number, Silent, Test
from estimators.core.spec import check_level
from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded, TooFewObservations, listing
from estimators.formula.design import DOUBLE_ROUNDING, column_rounding
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.quantities import quantity
from estimators.formula.sample import Sample
from estimators.formula.syntax import Names, Node, label
from estimators.notes import Note, appended
from estimators.runtime.budget import check_deadline, check_size
from estimators.statistics.selection import StatisticSpec, chosen_variables

MOST_VARIABLES = 500


@dataclass(frozen=True)
class CorrelationSpec(StatisticSpec):
    variables: Names | None = None
    _: KW_ONLY
    level: float = 0.95
    alternative: Alternative = "two_sided"


@dataclass(frozen=True, slots=True, kw_only=True)
class CorrelatedPair:
    """Pearson's correlation, with its t test of zero and Fisher's interval."""

    x: Key[str]
    y: Key[str]
    estimate: Number
    statistic: Number
    p_value: Number
    conf_low: Number
    conf_high: Number


@dataclass(frozen=True, kw_only=True)
class Correlations(Result):
    """The matrices run in the order of `variables`. With only one pair, its test is also `tests.t`."""

    main_part = "pairs"

    method: str
    nobs: int
    variables: Sequence[str]
    covariance: Annotated[Matrix, Along("variables")]
    correlation: Annotated[Matrix, Along("variables")]
    pairs: Listing[CorrelatedPair]
    tests: Silent[Mapping[str, Test]] | None = None
    notes: Sequence[Note]


@estimator(CorrelationSpec)
def correlation(table: Table, spec: CorrelationSpec) -> Correlations:
    """Pearson's correlations over the rows where every variable is present, so that the matrices are semidefinite.

    Covariances divide by n - 1. The test is t with n - 2 degrees of freedom, and the interval takes atanh(r) as normal
    with variance 1 / (n - 3) (Fisher, 1921).
    """
    check_level(spec.level)
    nodes, notes = chosen_variables(table, spec.variables, spec)
    _check_count(len(nodes))
    sample = Sample(table, spec.sampling, [("variables", node) for node in nodes])
    nobs, names = sample.size, [label(node) for node in nodes]
    root, noise = _centred_root(sample, nodes)
    directions = root / np.where(np.isnan(noise), np.nan, row_norms(root))[..., None]
    first, second = np.triu_indices(len(names), 1)
    sine = _sines(directions)
    perfect = sine <= noise[..., first] + noise[..., second]
    matrix = np.clip(directions @ directions.swapaxes(-1, -2), -1, 1)
    estimate = np.where(perfect, np.sign(matrix[..., first, second]), matrix[..., first, second])
    matrix[..., first, second] = matrix[..., second, first] = estimate
    matrix[..., range(len(names)), range(len(names))] = np.where(np.isnan(noise), np.nan, 1)
    tangent = estimate / np.where(perfect, np.nan, sine)
    statistic = tangent * math.sqrt(nobs - 2)
    half = critical_value(spec.level, math.inf) / math.sqrt(nobs - 3) if nobs > 3 else math.nan
    pairs = Listing(
        CorrelatedPair,
        x=[names[index] for index in first],
        y=[names[index] for index in second],
        estimate=estimate,
        statistic=statistic,
        p_value=t_probability(statistic, nobs - 2, spec.alternative),
        # This is atanh(r), without the digits that r loses near one.
        conf_low=np.tanh(np.arcsinh(tangent) - half),
        conf_high=np.tanh(np.arcsinh(tangent) + half),
    )
    test = t_test("the correlation is zero", pairs[0].statistic, nobs - 2, spec.alternative)
    return Correlations(
        method="correlation",
        nobs=nobs,
        variables=names,
        covariance=root @ root.swapaxes(-1, -2) / (nobs - 1),
        correlation=matrix,
        pairs=pairs,
        tests={"t": test} if len(pairs) == 1 else None,
        notes=(*notes, *sample.notes, *_null_notes(names, np.isnan(noise), pairs, perfect, nobs)),
    )


def _check_count(count: int) -> None:
    if count < 2:
        raise InvalidRequest("A correlation needs two variables. Name another.", field="variables")
    if count > MOST_VARIABLES:
        message = f"There are {count:,} variables, past the limit of {MOST_VARIABLES}. Name fewer."
        raise LimitExceeded(message, field="variables")


def _centred_root(sample: Sample, nodes: Sequence[Node]) -> tuple[Floats, Floats]:
    """A root (..., k, k) of the centred cross products; and the share of each row that is rounding, NaN if all is."""
    check_size(len(nodes) + 1, math.prod(sample.table.batch) * sample.size)
    columns = [plain_column(node) for node in nodes]
    matrix = np.empty((*sample.table.batch, len(nodes) + 1, sample.size))
    Encoding(((), *columns)).fill(lambda factor, _: quantity(sample, factor.node, "variables"), matrix)
    if sample.size < 2:
        causes = appended(sample.notes)
        raise TooFewObservations(f"There is one usable row.{causes} A correlation needs two, and its test three.")
    factored = Factored(matrix, constant=True)
    root = factored.triangle[..., 1:, 1:]
    length = row_norms(root)
    raw = np.hypot(length, factored.view.shaped(factored.view.shift)[..., 1:] * math.sqrt(sample.size))
    rounding = np.array([column_rounding(sample, parts) for parts in columns])
    return root, rounding * raw / np.where(length > DOUBLE_ROUNDING * raw, length, np.nan)


def _sines(directions: Floats) -> Floats:
    """sqrt(1 - r^2) of each pair of unit vectors, from their difference and sum: 1 - r^2 itself cancels near one."""
    sines = []
    for index in range(directions.shape[-2] - 1):
        check_deadline()
        one, later = directions[..., index, None, :], directions[..., index + 1 :, :]
        sines.append(row_norms(later - one) * row_norms(later + one) / 2)
    return np.concatenate(sines, axis=-1)


def _null_notes(
    names: Sequence[str], flat: Bools, pairs: Listing[CorrelatedPair], perfect: Bools, nobs: int
) -> list[Note]:
    notes = []
    if flat.any():
        which = listing(names[index] for index in np.unique(np.nonzero(flat)[-1]))
        notes.append(Note("no_variation", f"No variation in {which}, so those correlations are null."))
    if perfect.any():
        x, y = pairs.columns["x"], pairs.columns["y"]
        which = listing(f"{x[index]}, {y[index]}" for index in np.unique(np.nonzero(perfect)[-1]))
        notes.append(Note("perfect_fit", f"Perfectly correlated, so with null tests and intervals: {which}."))
    if nobs == 3:
        notes.append(Note("degenerate_inference", "Fisher's interval needs four rows, so it is null."))
    return notes
