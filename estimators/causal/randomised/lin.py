"""One arm against the control, by Lin's (2013) regression: on the arm, the covariates, and the arm times the centred
covariates. All the outcomes share one QR, and a leading axis holds other assignments of the same rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.randomised.metrics import linearised, nonzero
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.rank import Reduction
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import infer
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.scores import Scores
from estimators.errors import NotIdentified, Unbatchable, listing
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

_NAMES = ("control", "effect")
_FULL_LEVERAGE = 1 - 1e-9
# Rows whose temporaries fit the cache.
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Pair:
    """The rows of an arm and of the control. `design` holds their clusters, and the arm's dummy as its one column.

    `covariates` is (k, n), with `names` and `rounding` along it. Each of `metrics` is one column, or a ratio's two.
    """

    design: Design
    covariates: Floats
    names: Sequence[str]
    rounding: Floats
    metrics: Sequence[Sequence[Floats]]

    @lazy
    def treated(self) -> Bools:
        treated: Bools = self.design.matrix[0] == 1
        return treated

    @lazy
    def centre(self) -> Floats:
        centre: Floats = self.covariates.mean(axis=1)
        return centre

    @property
    def width(self) -> int:
        return 2 + 2 * len(self.covariates) + len(self.metrics)


@dataclass(frozen=True)
class Contrasts:
    """For each metric, the `estimates` of the control's adjusted mean and of the effect.

    `sizes` (..., m) are the metrics' root mean squares, and `kept` the columns that are not collinear.
    """

    estimates: Sequence[Estimates]
    sizes: Floats
    kept: Ints
    notes: Sequence[Note]

    def effect_and_lift(self, place: int) -> Estimates:
        own = self.estimates[place]
        control, effect = own.values
        control = nonzero(control, self.sizes[place])
        lift = effect / control
        slopes = np.nan_to_num([[0, 1], [-lift / control, 1 / control]])
        return own.transformed(("effect", "lift"), np.array([effect, lift]), slopes)


def contrasts(pair: Pair, treated: Bools) -> Contrasts:
    """Under the assignment `treated` (..., n), in which both arms have rows. Errors are HC2, or clustered."""
    count, nobs = len(pair.covariates), pair.design.nobs
    matrix, defined = _matrix(pair, treated)
    rounding = np.concatenate(([DOUBLE_ROUNDING] * 2, *[pair.rounding] * 2, [DOUBLE_ROUNDING] * len(pair.metrics)))
    factored = Factored(matrix, constant=True, rounding=rounding)
    columns, outcomes = _regressors(pair, factored), np.arange(2 + 2 * count, pair.width)
    reduced = factored.reduce(columns.tolist(), outcomes.tolist())
    shaped, first, rank = factored.view.shaped, len(columns), len(reduced.kept)
    view = factored.view.part(np.concatenate((columns, outcomes)))

    # The two estimates, as combinations of the coefficients of the shifted columns.
    combinations = np.zeros((len(view.shift), 2, first))
    combinations[:, 0] = np.concatenate(([1, 0], pair.centre, np.zeros(count)))[columns] - view.shift[:, :first]
    combinations[:, 1, 1] = 1
    values = reduced.coefficients[:, first:] @ combinations.mT
    values[:, :, 0] += view.shift[:, first:]
    sizes = factored.resolution[..., outcomes] / (DOUBLE_ROUNDING * math.sqrt(nobs))
    perfect = shaped(reduced.margin[:, first:]) <= 1
    values = shaped(values)
    values = np.where(perfect[..., None] & (np.abs(values) <= DOUBLE_ROUNDING * sizes[..., None]), 0, values)
    values = np.where(defined[..., None], values, np.nan)

    # An arm that its own regression fits exactly has residuals of zero, which would pass for no noise.
    smaller = np.minimum(treated.sum(axis=-1), (~treated).sum(axis=-1))
    saturated = smaller <= np.count_nonzero(columns < 2 + count) - 1
    if saturated.any() or any(groups.count < 2 for groups in pair.design.clusters):
        if treated.ndim > 1:
            raise Unbatchable
        unknown = [Estimates(_NAMES, own, np.full((2, 1), np.nan)) for own in values]
        return Contrasts(unknown, sizes, columns[reduced.kept], ())

    directions, upper = np.linalg.qr((combinations @ reduced.inverse).mT)
    blind = _write_scores(matrix, view, reduced, directions, hc2=not pair.design.clusters)
    sigmas = np.where(perfect, np.nan, shaped(reduced.remainder[:, first:]) / math.sqrt(nobs - rank))
    basis = shaped(upper.mT)

    def inferred(place: int) -> tuple[Estimates, Sequence[Note]]:
        sigma = sigmas[..., place]
        scores = Scores(
            View.of(matrix, (0, 1)), matrix[..., outcomes[place], :], np.eye(2), basis, rank, sigma=sigma, linear=True
        )
        found = infer(_NAMES, values[..., place, :], scores, pair.design, "cluster" if pair.design.clusters else "HC0")
        return replace(found.estimates, blind=None if blind is None else sigma * basis @ blind), found.notes

    inferences = parallel_map(inferred, range(len(outcomes)), matrix.size)
    notes = [note for _, own in inferences for note in own]
    return Contrasts([estimates for estimates, _ in inferences], sizes, columns[reduced.kept], notes)


def _matrix(pair: Pair, treated: Bools) -> tuple[Floats, Bools]:
    """(..., p, n): ones, the arm, the covariates, their interactions and the metrics; and which metrics are defined."""
    count, batch = len(pair.covariates), treated.shape[:-1]
    check_size(pair.width, treated.size)
    matrix = np.empty((*batch, pair.width, treated.shape[-1]))
    defined = np.ones((*batch, len(pair.metrics)), dtype=bool)

    def write(column: int) -> None:
        target, place = matrix[..., column, :], column - 2 - 2 * count
        if column < 2:
            target[...] = treated if column else 1.0
        elif column < 2 + count:
            target[...] = pair.covariates[column - 2]
        elif place < 0:
            np.subtract(pair.covariates[place], pair.centre[place], out=target)
            target *= treated
        elif len(parts := pair.metrics[place]) == 1:
            target[...] = parts[0]
        else:
            values = linearised(parts[0], parts[1], treated)
            defined[..., place] = np.isfinite(values).all(axis=-1)
            target[...] = np.where(defined[..., place, None], values, 0)

    parallel_map(write, range(pair.width), matrix.size)
    return matrix, defined


def _regressors(pair: Pair, factored: Factored) -> Ints:
    """The columns to regress on. A covariate that is collinear with earlier ones goes with its interaction."""
    count = len(pair.covariates)
    order = np.array([0, *range(2, 2 + count), 1])
    reduced = factored.reduce(order.tolist())
    kept = order[reduced.kept]
    if kept[-1] != 1:
        # The slopes of the arm on the covariates, times their spreads, show which of them tell the arms apart.
        parts = np.abs(reduced.coefficients[0, -1, 1:-1]) * pair.covariates.std(axis=1)
        names = listing(name for name, part in zip(pair.names, parts, strict=True) if part > 1e-6)
        raise NotIdentified(
            f"The effect is not identified: {names} can tell {pair.design.names[0]} from the control exactly. "
            "Use only covariates that were fixed before the assignment.",
            field="covariates",
        )
    return np.concatenate(([0, 1], kept[1:-1], kept[1:-1] + count))


def _write_scores(matrix: Floats, view: View, reduced: Reduction, directions: Floats, hc2: bool) -> Floats | None:
    """In one pass, and in place: the first two columns become the rows' loadings on the two orthonormal `directions`,
    and the metrics become their residuals. `view` has the regressors, and then the metrics.

    Under `hc2`, a loading is divided by the root of one less the row's leverage. Rows of leverage one then count for
    nothing, and their loadings (2, r) are returned, since no error exists for what rests on them.
    """
    _, first, rank = reduced.inverse.shape
    metrics = view.pick[first]
    shift = view.shaped(view.shift)[..., None]
    # From the regressors to the loadings, the whitened regressors and the fitted values.
    maps = (reduced.inverse @ directions).mT, reduced.inverse.mT, reduced.coefficients[:, first:]
    projection = view.shaped(np.concatenate(maps, axis=1))

    def write(rows: slice) -> Floats:
        regressors = matrix[..., view.pick[:first], rows]
        regressors -= shift[..., :first, :]
        projected = projection @ regressors
        loadings, whitened = projected[..., :2, :], projected[..., 2 : 2 + rank, :]
        residuals = matrix[..., metrics:, rows]
        residuals -= shift[..., first:, :]
        residuals -= projected[..., 2 + rank :, :]
        blind = np.empty((2, 0))
        if hc2:
            leverage = np.einsum("...ij,...ij->...j", whitened, whitened)
            if (full := leverage > _FULL_LEVERAGE).any():
                if view.batch:
                    raise Unbatchable
                blind = loadings[:, full]
                leverage[full] = -np.inf
            loadings *= 1 / np.sqrt(1 - leverage[..., None, :])
        matrix[..., :2, rows] = loadings
        return blind

    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, view.rows, _BLOCK_ROWS)]
    blind = np.hstack(parallel_map(write, blocks, view.size))
    return blind if blind.size else None
