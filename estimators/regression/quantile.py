"""Quantile regression (Koenker and Bassett, 1978)."""

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov, infer
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.records import Number
from estimators.core.report.fit import Fit, index_rows
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import KERNELS, MarginSpec
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest
from estimators.formula.design import Design, build_design
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted
from estimators.regression.simplex import CheckLoss
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

_FARTHEST = 1e-6
# With fewer rows than this beyond the plane, its distribution is far from normal (Chernozhukov, 2005).
_THIN_TAIL = 5


@dataclass(frozen=True, kw_only=True)
class QuantileSpec(MarginSpec):
    quantile: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _FARTHEST <= self.quantile <= 1 - _FARTHEST:
            message = f"quantile is {self.quantile}. Give a share from 0.000001 to 0.999999, such as 0.5."
            raise InvalidRequest(message, field="quantile")

    @property
    def covariances(self) -> Collection[str]:
        return "classical", "robust", "cluster", *KERNELS, "conley"


@dataclass(frozen=True, kw_only=True)
class QuantileStatistics:
    """`objective` is the least sum of check losses. `pseudo_r_squared` is the share of it that the terms remove
    (Koenker and Machado). The errors measure density between the fits at `quantile` plus and minus `bandwidth`."""

    quantile: float
    objective: Number
    pseudo_r_squared: Number
    bandwidth: Number


@dataclass(frozen=True, kw_only=True)
class QuantileResult(ModelResult):
    """A fitted conditional quantile."""

    fit: QuantileStatistics


@dataclass(frozen=True, slots=True)
class _Plane:
    """`residuals` that are within `rounding` (n,) of zero are zero."""

    coefficients: Floats
    residuals: Floats
    rounding: Floats
    tied: bool


@estimator(QuantileSpec)
def quantile(table: Table, spec: QuantileSpec) -> QuantileResult:
    """The linear conditional quantile: a plane through k rows that exactly minimises the sum of check losses.

    Errors are Hendricks and Koenker's (1992) sandwich, with t on n - k degrees of freedom, as quantreg's `nid`.
    """
    table.require_single()
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec)
    plain, share = fit_linear(design), spec.quantile
    if not len(plain.solution.kept):
        raise InvalidData("Every term is zero in the rows used. Add a term that is not.", field="formula")
    bandwidth = _hall_sheather(share, design.nobs)
    plane, below, above = _planes(plain, [share, share - bandwidth, share + bandwidth])
    gaps = below.residuals - above.residuals
    density = 2 * bandwidth / np.where(gaps > below.rounding + above.rounding, gaps, np.inf)
    inference = _inference(plain, plane, density, spec)
    fit = Fit(
        method="quantile",
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=plain.df_residual,
        notes=[*plain.notes, *(() if plain.solution.perfect else _notes(design, plane, density, share))],
        slopes=design.slopes,
        per_row=partial(index_rows, design, inference.estimates),
        mean=Mean(design.encoding),
        aliases=plain.solution.aliases,
    )
    objective = _loss(plane.residuals, design.weights, share)
    level = np.quantile(design.y, share, method="inverted_cdf", weights=design.weights) if design.constant else 0
    baseline = _loss(design.y - level, design.weights, share) or math.nan
    statistics = QuantileStatistics(
        quantile=share, objective=objective, pseudo_r_squared=1 - objective / baseline, bandwidth=bandwidth
    )
    return report(QuantileResult, fit, spec, fit=statistics)


def _hall_sheather(share: float, nobs: int) -> float:
    point = special.ndtri(share)
    density = math.exp(-(point**2) / 2) / math.sqrt(2 * math.pi)
    bandwidth = (special.ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * point**2 + 1) / nobs) ** (1 / 3)
    while bandwidth >= min(share, 1 - share):
        bandwidth /= 2
    return float(bandwidth)


def _planes(plain: LinearFit, shares: list[float]) -> list[_Plane]:
    """The simplex finds the rows on whitened columns; the plane through them is then solved for on the data's own."""
    design, kept = plain.design, plain.solution.kept
    view = plain.factored.view.part(kept)
    check_size(len(kept), 4 * view.rows)
    x, centre = view.block(slice(None)), np.median(design.y[:: view.rows // 1000 + 1]) if design.constant else 0.0
    y, whitened = design.y - centre, plain.solution.whitener[kept].T @ x
    loss = CheckLoss.of(whitened, y, design.weights)
    sizes, magnitudes = np.abs(x + view.shift.T), np.abs(design.y)

    def fit(share: float) -> _Plane:
        vertex, coefficients = loss.minimise(share), np.full(design.regressors, np.nan)
        rows = np.sort(vertex.rows)
        slopes = np.linalg.solve(x[:, rows].T, y[rows])
        residuals, rounding = y - slopes @ x, magnitudes + np.abs(slopes) @ sizes
        rounding = 1e-14 * (rounding + rounding[rows].mean())
        residuals[rows] = 0
        residuals[np.abs(residuals) <= rounding] = 0
        coefficients[kept] = slopes
        if design.constant:
            coefficients[0] += centre - view.shift[0] @ slopes
        return _Plane(coefficients, residuals, rounding, vertex.tied)

    return parallel_map(fit, shares, x.size)


def _inference(plain: LinearFit, plane: _Plane, density: Floats, spec: QuantileSpec) -> Inference:
    """The bread is X'FX, with F the errors' density at zero. Independent rows use the scores' known variance."""
    design, kept, share = plain.design, plain.solution.kept, spec.quantile
    weights, kind = density if design.weights is None else density * design.weights, choose_vcov(spec, design)
    bread = Factored(design.matrix, weights, constant=design.constant, rounding=design.rounding).solve(kept.tolist())
    usable = len(bread.kept) == len(kept) and not plain.solution.perfect
    basis = np.zeros((design.regressors, len(bread.kept)))
    basis[kept] = bread.basis
    independent, spread = kind in ("classical", "robust"), math.sqrt(share * (1 - share))
    scores = Scores(
        view=bread.instruments if usable else View.of(design.matrix, kept),
        multipliers=np.full(len(density), spread) if independent else np.where(plane.residuals < 0, share - 1, share),
        whitener=bread.whitener,
        basis=basis,
        parameters=len(kept),
        sigma=_yardstick(design, density) * spread if usable else math.nan,
        linear=True,
    )
    inference = infer(design.terms, plane.coefficients, scores, design, "HC0" if independent else kind, spec.hac_lags)
    info = dataclasses.replace(inference.info, type="nid" if independent else kind)
    return dataclasses.replace(inference, info=info)


def _yardstick(design: Design, density: Floats) -> float:
    """What scales the bread to the covariance of identically distributed errors."""
    weight = 1.0 if design.weights is None or design.weight_type == "frequency" else design.weights.mean()
    return math.sqrt(weight / np.median(density[density > 0]))


def _loss(residuals: Floats, weights: Floats | None, share: float) -> float:
    losses = residuals * (share - (residuals < 0))
    return float(losses.sum() if weights is None else losses @ weights)


def _notes(design: Design, plane: _Plane, density: Floats, share: float) -> list[Note]:
    notes = []
    if not design.constant:
        notes.append(Note("uncentred_r_squared", "Without an intercept, pseudo R-squared is measured around zero."))
    if plane.tied:
        notes.append(Note("not_unique", "Other coefficients may reach the same minimum; these are one vertex of them."))
    if flat := np.count_nonzero(density == 0):
        message = f"The fits beside the quantile meet or cross at {counted(flat, 'row')}, where density counts as zero."
        notes.append(Note("quantiles_cross", message))
    if (ties := np.count_nonzero(plane.residuals == 0)) > design.regressors + len(density) / 20:
        message = f"{ties:,} rows lie on the fit. The errors assume a continuous outcome, and are unreliable here."
        notes.append(Note("discrete_outcome", message))
    if design.nobs * min(share, 1 - share) < _THIN_TAIL:
        message = f"Fewer than {_THIN_TAIL} rows lie beyond this quantile, so its errors are unreliable."
        notes.append(Note("extreme_quantile", message))
    return notes
