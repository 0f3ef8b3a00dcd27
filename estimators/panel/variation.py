"""How much each column of a panel varies between entities, and how much within them."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Lengths
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.fit import LinearFit
from estimators.core.records import Key, Listing, Number
from estimators.lazy import lazy
from estimators.panel.structure import Panel

# A share of a sum of squares that a subtraction of sums cannot tell from nothing.
_ROUNDING_SHARE = 1e-13


@dataclass(frozen=True, slots=True, kw_only=True)
class PanelVariable:
    """Standard deviations as Stata's xtsum has them: of all rows, of the entities' means, and around those means."""

    name: Key[str]
    mean: Number
    std_dev: Number
    between_std_dev: Number
    within_std_dev: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class PanelDescription:
    """The rows used. A balanced panel has each entity once in each period."""

    entities: int
    periods: int
    balanced: bool
    min_periods: int
    mean_periods: float
    max_periods: int
    variables: Listing[PanelVariable]


@dataclass(frozen=True)
class Variation:
    """Of the design's p columns: each entity's weighted `means` (..., p, G), and the length of what is left `within`
    entities (..., p). `sizes` (G,) are the entities' weights."""

    means: Floats
    within: Floats
    sizes: Floats

    @classmethod
    def of(cls, panel: Panel) -> "Variation":
        view, sizes = View.of(panel.design.matrix).centred(), panel.entities.totals(panel.weights)
        means, squares = view.group_moments(panel.entities, panel.weights)
        means /= sizes
        left = squares - np.square(means) @ sizes
        means += view.shaped(view.shift)[..., None]
        return cls(means, np.sqrt(np.where(left > _ROUNDING_SHARE * squares, left, 0)), sizes)

    @classmethod
    def absorbed_in(cls, fit: LinearFit) -> "Variation":
        """From a fit that absorbed the entities and nothing else, which has done the work already."""
        assert fit.absorbed is not None and fit.absorber is not None
        return cls(fit.absorbed.levels[0], row_norms(fit.factored.triangle), fit.absorber.sizes)

    @lazy
    def mean(self) -> Floats:
        return self.means @ self.sizes / self.sizes.sum()

    @lazy
    def between(self) -> Floats:
        """(..., p, p): a triangle of the means' centred cross products, with each entity at its weight."""
        return _centred_triangle(self.means, self.mean, self.sizes)

    @lazy
    def among_entities(self) -> Floats:
        """As `between`, with each entity counted once."""
        if np.ptp(self.sizes) == 0:
            return self.between / np.sqrt(self.sizes[0])
        return _centred_triangle(self.means, self.means.mean(axis=-1), None)

    @lazy
    def lengths(self) -> Lengths:
        """Of the columns in levels, against which a transform is judged to have wiped one out."""
        centred = np.hypot(self.within, row_norms(self.between))
        return Lengths(centred, np.hypot(centred, np.sqrt(self.sizes.sum()) * self.mean))

    @property
    def noise(self) -> Floats:
        """(..., p): a part of a column that is no longer than this is rounding."""
        return 1e-9 * self.lengths.centred + 1e-13 * self.lengths.raw

    def overall(self, panel: Panel) -> Floats:
        """(..., p, p): a triangle of the rows' centred cross products."""
        return _centred_triangle(panel.design.matrix, self.mean, panel.weights)


def describe(panel: Panel, variation: Variation) -> PanelDescription:
    design, entities, periods, counts = panel.design, panel.entities, panel.periods, panel.counts
    balanced = len(entities.codes) == entities.count * periods.count
    if balanced:
        seen = np.zeros(len(entities.codes), dtype=bool)
        seen[entities.codes * periods.count + periods.codes] = True
        balanced = bool(seen.all())
    # The outcome goes first, and the intercept is left out.
    shown, noise = [design.regressors, *design.slopes], design.rounding * variation.lengths.raw

    def deviation(lengths: Floats, variance_per_square: float) -> Floats:
        return np.where(lengths > noise, lengths, 0)[..., shown] * np.sqrt(variance_per_square)

    size, per_row = variation.sizes.mean(), design.nobs / variation.sizes.sum() / (design.nobs - 1)
    variables = Listing(
        PanelVariable,
        name=[design.names[position] for position in shown],
        mean=variation.mean[..., shown],
        std_dev=deviation(variation.lengths.centred, per_row),
        between_std_dev=deviation(row_norms(variation.among_entities) * np.sqrt(size), 1 / size / (entities.count - 1)),
        within_std_dev=deviation(variation.within, per_row),
    )
    return PanelDescription(
        entities=entities.count,
        periods=periods.count,
        balanced=balanced,
        min_periods=int(counts.min()),
        mean_periods=float(counts.mean()),
        max_periods=int(counts.max()),
        variables=variables,
    )


def squared_correlation(columns: Floats, slopes: Floats, noise: Floats) -> Number:
    """Of the last of the centred `columns` (..., k + 1, m) with the others times `slopes` (..., k).

    NaN if either is within the columns' `noise` (..., k + 1).
    """
    index, outcome = np.vecmat(slopes, columns[..., :-1, :]), columns[..., -1, :]
    spreads = row_norms(index), row_norms(outcome)
    vary = (spreads[0] > row_norms(slopes * noise[..., :-1])) & (spreads[1] > noise[..., -1])
    return (np.vecdot(index, outcome) / np.where(vary, spreads[0] * spreads[1], np.nan)) ** 2


def _centred_triangle(matrix: Floats, mean: Floats, weights: Floats | None) -> Floats:
    view = View.of(matrix)
    view.shift[:] = mean
    return triangle(view, None if weights is None else np.sqrt(weights))
