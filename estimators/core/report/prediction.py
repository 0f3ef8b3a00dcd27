"""A model's linear index at new data."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.effects import components
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import critical_value
from estimators.core.records import Listing
from estimators.core.report.results import Prediction
from estimators.data.table import Data, as_table
from estimators.errors import EstimandError
from estimators.formula.design import Design
from estimators.formula.encoding import match_levels
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import Node, is_lag, walk
from estimators.notes import Note, counted


@dataclass(frozen=True, slots=True)
class Index:
    """x'b plus the absorbed effects, and its error, (..., m), in the rows of new data that have every value needed."""

    sample: Sample
    values: Floats
    errors: Floats
    df: float
    notes: tuple[Note, ...]

    def bounds(self, level: float, errors: Floats | None = None) -> tuple[Floats, Floats]:
        half = critical_value(level, self.df) * (self.errors if errors is None else errors)
        return self.values - half, self.values + half

    def listing(self, **columns: Floats) -> Listing[Prediction]:
        """The columns of `Prediction`, lined up with the rows of the new data."""
        return Listing(Prediction, **{name: self.sample.spread(column) for name, column in columns.items()})


@dataclass(frozen=True, slots=True)
class Absorbing:
    """For each absorbed effect: the values of its levels (..., G), and the regressors' parts in them (..., k, G)."""

    values: list[Floats]
    regressors: list[Floats]


def linear_index(
    design: Design,
    estimates: Estimates,
    aliases: Floats,
    data: Data,
    absorbing: Absorbing | None = None,
    needs: Iterable[Node] = (),
) -> Index:
    """`estimates` run along the design's regressors, and `aliases` (..., k, d) come from the solve.

    A row that the fitted data cannot pin down is NaN: one that breaks a collinearity of the sample, or pairs levels
    that no rows connect. The errors are NaN with absorbed effects, since their uncertainty would be left out.
    """
    with in_predict():
        sample = new_sample(design, data, needs)
        x = design.encoding.matrix(sample)
        pairs = zip(design.formula.effects, design.effects, strict=True) if design.formula.effects else ()
        codes = [match_levels(sample, sample.groups(*term), effect.levels, effect.distinct) for term, effect in pairs]
    index = estimates.filled().combined((), x.swapaxes(-1, -2))
    values, errors, notes = index.values, index.std_errors, []
    if absorbing is not None:
        values = values + sum(levels[..., rows] for levels, rows in zip(absorbing.values, codes, strict=True))
        errors = np.full_like(values, np.nan)
        message = "Predictions have null errors, which would leave out the uncertainty of the absorbed effects."
        notes.append(Note("prediction_errors_omitted", message))
    loose = _undetermined(design, x, aliases, codes, absorbing)
    if loose.any():
        values, errors = np.where(loose, np.nan, values), np.where(loose, np.nan, errors)
        message = f"The fitted data does not determine the mean in {counted(int(loose.sum()), 'row')} of predict."
        notes.append(Note("not_estimable", message))
    if sample.size < sample.table.rows:
        lacking = counted(sample.table.rows - sample.size, "row")
        notes.append(Note("rows_dropped", f"Predictions are null in {lacking} with missing values."))
    return Index(sample, values, errors, estimates.df, tuple(notes))


@contextmanager
def in_predict() -> Iterator[None]:
    """Errors raised inside are about the new data, whichever field they name."""
    try:
        yield
    except EstimandError as error:
        error.field, error.message = "predict", f"In predict: {error.message}"
        raise


def new_sample(design: Design, data: Data, needs: Iterable[Node]) -> Sample:
    effects = (node for term in design.formula.effects for node in term)
    nodes = [*(factor.node for factor in design.encoding.factors), *effects, *needs]
    table, spec, times = as_table(data), SampleSpec(), None
    if any(is_lag(part) for node in nodes for part in walk(node)):
        fitted = design.sample.spec
        spec = SampleSpec(entity=fitted.entity, time=fitted.time, frequency=fitted.frequency)
        times = None if fitted.time is None else design.sample.table[fitted.time]
    return Sample(table, spec, [("predict", node) for node in nodes], like=times)


def _undetermined(design: Design, x: Floats, aliases: Floats, codes: list[Ints], absorbing: Absorbing | None) -> Bools:
    loose = np.zeros(x.shape[-1], dtype=bool)
    if aliases.shape[-1]:
        size = np.abs(x) + np.abs(design.x).mean(axis=-1, keepdims=True)
        if absorbing is not None:
            x = x - sum(parts[..., rows] for parts, rows in zip(absorbing.regressors, codes, strict=True))
        directions = aliases.swapaxes(-1, -2)
        allowed = np.abs(directions) @ (size * np.maximum(10 * design.rounding[: design.regressors, None], 1e-8))
        loose = (np.abs(directions @ x) > allowed).any(axis=-2)
    for later in range(1, len(codes)):
        for earlier in range(later):
            labels = components(design.effects[earlier], design.effects[later])
            loose = loose | (labels[codes[earlier]] != labels[design.effects[earlier].count + codes[later]])
    return loose
