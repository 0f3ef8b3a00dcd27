"""The vector error-correction model: D y(t) = alpha beta' y(t-1) + lagged changes + deterministic terms + u(t)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.records import Key, Lead, Rows, Silent
from estimators.data.groups import shared
from estimators.data.table import Table
from estimators.errors import InvalidRequest, NotIdentified, listing
from estimators.formula.encoding import INTERCEPT
from estimators.notes import Note, counted
from estimators.time_series.arma.seasons import season_length
from estimators.time_series.future import future_of
from estimators.time_series.multivariate.johansen import Johansen, RankTest, Trend
from estimators.time_series.multivariate.regression import Columns, Regression, Stacked, lagged_columns
from estimators.time_series.multivariate.responses import Autoregression
from estimators.time_series.multivariate.results import (
    MultivariateResult,
    System,
    kronecker,
    multivariate_report,
    split_rows,
)
from estimators.time_series.multivariate.variables import MultivariateSpec, Variables
from estimators.time_series.series import check_count

_SIZE = 0.05
# The common trends' roots are one but for rounding, whose square root is what repeated eigenvalues keep.
_EXPLOSIVE = 1 + 1e-6


@dataclass(frozen=True, kw_only=True)
class VecmSpec(MultivariateSpec):
    """`lags` counts lagged differences. Without `rank`, the trace test chooses it. `period` counts the seasons."""

    lags: int = 1
    trend: Trend = "constant"
    rank: int | None = None
    seasonal: bool = False
    period: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("lags", self.lags)
        check_count("rank", self.rank)
        check_count("period", self.period, 2)
        if self.rank is not None and self.rank > len(self.variables):
            message = f"rank is {self.rank}, and there are {len(self.variables)} variables. Give no more than that."
            raise InvalidRequest(message, field="rank")
        if self.period is not None and not self.seasonal:
            raise InvalidRequest("period counts the seasonal dummies. Set seasonal to true.", field="period")


@dataclass(frozen=True, kw_only=True)
class Relation:
    """A combination of the levels that is stationary. The coefficients that normalise it have no errors."""

    name: Key[str]
    coefficients: Silent[Rows]


@dataclass(frozen=True, kw_only=True)
class VecmResult(MultivariateResult):
    """`rank` counts the relations in `cointegration`. Responses and forecasts are of the levels."""

    rank_tests: Lead[Sequence[RankTest]]
    rank: int
    cointegration: Lead[Sequence[Relation]]


@dataclass(frozen=True)
class _Terms:
    """The model's columns in the fitted periods. `fixed` stand outside the relations, and `restricted` inside."""

    fixed: Columns
    lagged: Sequence[Columns]
    levels: Columns
    restricted: Columns
    changes: Columns

    @property
    def long_run(self) -> list[str]:
        return [*self.levels.names, *self.restricted.names]


@estimator(VecmSpec)
def vecm(table: Table, spec: VecmSpec) -> VecmResult:
    """Johansen's maximum likelihood, with the residual covariance over T, under z.

    The relations converge faster than the rest, so the equations' and the responses' errors take them as known.
    """
    variables = Variables.read(table, spec, intercept=True)
    count, seasons = len(variables.names), _seasons(variables, spec)
    terms = _terms(variables, spec, seasons)
    stacked = Stacked.of([terms.fixed], [*terms.lagged, terms.levels, terms.restricted, terms.changes])
    johansen = Johansen.of(stacked, len(terms.long_run), count)
    rank_tests = johansen.tests(spec.trend)
    rank = _chosen_rank(rank_tests) if spec.rank is None else spec.rank
    beta = _normalised(johansen.vectors[..., :rank], terms)
    gaps = beta[..., :count, :].mT @ terms.levels.values + beta[..., count:, :].mT @ terms.restricted.values
    relations = Columns([f"relation{place + 1}" for place in range(rank)], gaps)
    regression = Regression.of(Stacked.of([terms.fixed], [*terms.lagged, relations, terms.changes]), count)
    short = len(regression.terms) - rank
    alpha, dynamics = regression.coefficients[..., short:], _in_levels(variables, regression, beta, spec)
    by_relation, joint = _relation_estimates(stacked, terms, relations.names, beta, alpha, dynamics.impact)
    fixed, restricted = _deterministic(spec.trend, seasons, variables.size, variables.size + spec.horizon)
    shifts = regression.coefficients[..., : stacked.fixed] @ fixed.values
    shifts += alpha @ beta[..., count:, :].mT @ restricted.values
    times = future_of(variables.design, variables.design.encoding, None, spec.horizon).times
    tests, test_notes = regression.portmanteau(spec.lags + 1, count**2 * spec.lags + count * rank)
    system = System(
        method="vecm",
        variables=variables,
        regression=regression,
        dynamics=dynamics,
        shown=[*range(short, short + rank), *range(stacked.fixed, short), *range(stacked.fixed)],
        df=math.inf,
        parameters=count * len(regression.terms) + rank * (len(terms.long_run) - rank),
        tests=tests,
        notes=[*(_rank_notes(rank, count) if spec.rank is None else ()), *_stability_notes(dynamics), *test_notes],
        relations=joint,
    )
    tables = zip(relations.names, split_rows(by_relation, spec), strict=True)
    return multivariate_report(
        VecmResult,
        system,
        spec,
        lags=spec.lags,
        rank_tests=rank_tests,
        rank=rank,
        cointegration=[Relation(name=name, coefficients=rows) for name, rows in tables],
        forecast=dynamics.forecast(variables.values, shifts, times, spec.level),
    )


def _seasons(variables: Variables, spec: VecmSpec) -> int:
    if not spec.seasonal:
        return 1
    seasons = season_length(variables.design.sample, spec.period)
    if seasons is None:
        message = "The calendar shows no seasons. Name a time of quarters or months, or give their number in period."
        raise InvalidRequest(message, field="seasonal")
    return seasons


def _deterministic(trend: Trend, seasons: int, start: int, stop: int) -> tuple[Columns, Columns]:
    """Outside the relations and inside, in these periods of the series, from 0.

    Season 1 is that of the first period. The trend is lagged, as the levels are, and is 1 beside the first of them.
    """
    periods = np.arange(start, stop, dtype=np.float64)
    outside = {INTERCEPT: np.ones_like(periods)} if trend in ("constant", "restricted_trend") else {}
    outside |= {f"season[{season + 1}]": (periods % seasons == season) - 1 / seasons for season in range(1, seasons)}
    inside = {"restricted_constant": {INTERCEPT: np.ones_like(periods)}, "restricted_trend": {"trend": periods}}
    fixed, restricted = (
        Columns(list(named), np.reshape(list(named.values()), (len(named), len(periods))))
        for named in (outside, inside.get(trend, {}))
    )
    return fixed, restricted


def _terms(variables: Variables, spec: VecmSpec, seasons: int) -> _Terms:
    start, count, values = spec.lags + 1, len(variables.names), variables.values
    deterministic = {"none": 0, "restricted_trend": 2}.get(spec.trend, 1) + seasons - 1
    purpose = f"a VECM of {counted(spec.lags, 'lag')}" + (f" and {seasons:,} seasons" if seasons > 1 else "")
    variables.require_rows(start, deterministic + count * start, purpose, "Use fewer variables or lags.", "lags")
    names, changes = [f"D({name})" for name in variables.names], np.diff(values, prepend=values[..., :1])
    # A change keeps the rounding of the levels that it came from.
    rounding = variables.rounding * (row_norms(values) / row_norms(changes)).reshape(-1, count).max(axis=0)
    fixed, restricted = _deterministic(spec.trend, seasons, start, variables.size)
    return _Terms(
        fixed,
        lagged_columns(names, changes, rounding, spec.lags, start),
        Columns(variables.names, values[..., start - 1 : -1], variables.rounding),
        restricted,
        Columns(names, changes[..., start:], rounding),
    )


def _chosen_rank(tests: Sequence[RankTest]) -> int:
    """The first that the trace test does not reject."""
    rejected = np.stack([test.trace.p_value <= _SIZE for test in tests], axis=-1)
    return int(shared(rejected.cumprod(axis=-1).sum(axis=-1, keepdims=True))[0])


def _normalised(vectors: Floats, terms: _Terms) -> Floats:
    """(..., m, rank), with the identity on top."""
    rank = vectors.shape[-1]
    # The vectors make combinations of length one, so these are the first variables' parts in them.
    parts = vectors[..., :rank, :] * row_norms(terms.levels.values[..., :rank, :])[..., None]
    if rank and (np.linalg.svd(parts, compute_uv=False)[..., -1] < 1e-9).any():
        names = listing(terms.levels.names[:rank])
        message = f"The relations cannot be solved for {names}. Put variables first that take part in them."
        raise NotIdentified(message, field="variables")
    beta = np.asarray(np.linalg.solve(vectors[..., :rank, :].mT, vectors.mT).mT, np.float64)
    beta[..., :rank, :] = np.eye(rank)
    return beta


def _in_levels(variables: Variables, regression: Regression, beta: Floats, spec: VecmSpec) -> Autoregression:
    """The same model as a VAR of one more lag."""
    count, fixed = len(variables.names), regression.stacked.fixed
    size = count * (spec.lags + 1)
    # Each lagged change and each relation, as a combination of the lagged levels.
    mapping = np.zeros((*beta.shape[:-2], size, len(regression.terms) - fixed))
    mapping[..., : size - count] = np.eye(size, size - count) - np.eye(size, size - count, -count)
    mapping[..., :count, size - count :] = beta[..., :count, :]
    return Autoregression(
        variables.names,
        np.eye(count, size) + regression.coefficients[..., fixed:] @ mapping.mT,
        regression.residual_root / math.sqrt(regression.nobs),
        mapping @ regression.basis[..., fixed:, :],
        regression.nobs,
        spec.horizon,
    )


def _relation_estimates(
    stacked: Stacked, terms: _Terms, names: Sequence[str], beta: Floats, alpha: Floats, impact: Floats
) -> tuple[Estimates, Estimates]:
    """With the relations as a batch axis, and jointly (Lütkepohl, 2005, section 7.2.2).

    The free ones' covariance is the inverse of alpha' Sigma^-1 alpha, times that of their levels' cross products.
    """
    batch, (levels, rank) = beta.shape[:-2], beta.shape[-2:]
    stop = len(stacked.names) - len(terms.changes.names)
    short = stop - levels
    inverse = stacked.factored.reduce([*range(short), *range(short + rank, stop)]).inverse
    basis = np.zeros((*batch, levels, levels - rank))
    basis[..., rank:, :] = stacked.factored.view.shaped(inverse[:, short:, inverse.shape[-1] - (levels - rank) :])
    across = np.linalg.inv(np.linalg.qr(np.linalg.solve(impact, alpha), mode="r"))
    root = row_norms(across)[..., None, None] * basis[..., None, :, :]
    joint_names = [f"{name}.{term}" for name in names for term in terms.long_run]
    joint = Estimates(joint_names, beta.mT.reshape(*batch, rank * levels), kronecker(across, basis))
    return Estimates(terms.long_run, beta.mT, root), joint


def _rank_notes(rank: int, count: int) -> list[Note]:
    if rank == 0:
        return [Note("no_cointegration", "The trace test finds no relation at 5%, so this is a VAR in differences.")]
    message = "The trace test finds full rank at 5%: the variables look stationary, and this is a VAR in levels."
    return [Note("full_rank", message)] if rank == count else []


def _stability_notes(dynamics: Autoregression) -> list[Note]:
    largest = np.max(dynamics.largest_root())
    message = (
        f"The model has a root of modulus {largest:.4g}, so responses and forecasts explode, and the errors are not "
        "valid. Try a lower rank or another trend, or take logs."
    )
    return [Note("unstable_process", message)] if largest > _EXPLOSIVE else []
