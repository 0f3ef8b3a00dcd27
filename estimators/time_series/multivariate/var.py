"""Vector autoregressions (Sims, 1980), as in Lütkepohl (2005), chapter 3."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.lr_lm import criteria
from estimators.core.records import Key, Lead, Listing, Number, Test
from estimators.data.groups import shared
from estimators.data.table import Data, Table
from estimators.errors import EstimandError, InvalidRequest
from estimators.formula.encoding import INTERCEPT
from estimators.formula.syntax import Names
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline
from estimators.time_series.future import future_of
from estimators.time_series.multivariate.regression import (
    Columns,
    Regression,
    Stacked,
    gaussian_likelihood,
    lagged_columns,
)
from estimators.time_series.multivariate.responses import Autoregression, VariableForecast
from estimators.time_series.multivariate.results import MultivariateResult, System, multivariate_report
from estimators.time_series.multivariate.variables import MultivariateSpec, Variables
from estimators.time_series.series import check_count

DEFAULT_MAX_LAGS = 8
_DETERMINISTIC = {"none": (), "constant": (INTERCEPT,), "trend": (INTERCEPT, "trend")}


@dataclass(frozen=True, kw_only=True)
class VarSpec(MultivariateSpec):
    """Without `lags`, BIC chooses from 1 to `max_lags`. `future` has the `exogenous` terms' columns ahead."""

    lags: int | None = None
    max_lags: int | None = None
    trend: Literal["constant", "trend", "none"] = "constant"
    exogenous: Names = ()
    future: Data | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("lags", self.lags, 1)
        check_count("max_lags", self.max_lags, 1)
        if self.lags is not None and self.max_lags is not None:
            raise InvalidRequest(
                "max_lags bounds a choice that lags has made. Remove one of the two.", field="max_lags"
            )


@dataclass(frozen=True, slots=True, kw_only=True)
class GrangerTest(Test):
    """That the lags of `impulse` add nothing to the equation of `response`."""

    impulse: Key[str]
    response: Key[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class LagCandidate:
    """A VAR of so many `lags`, on the periods that all the candidates share."""

    lags: Key[int]
    log_likelihood: Number
    aic: Number
    bic: Number


@dataclass(frozen=True, kw_only=True)
class VarResult(MultivariateResult):
    """It is `stable` if `largest_root`, the largest modulus of the companion matrix's eigenvalues, is under one."""

    granger: Lead[Sequence[GrangerTest]]
    stable: bool
    largest_root: Number
    candidates: Listing[LagCandidate] | None


@estimator(VarSpec)
def var(table: Table, spec: VarSpec) -> VarResult:
    """Each variable on the lags of all, by least squares, with the residual covariance over T - k.

    Equations use t(T - k). Responses, with errors by the delta method, and forecasts use z.
    """
    variables = Variables.read(table, spec, spec.exogenous, intercept=spec.trend != "none")
    count, deterministic = len(variables.names), len(_DETERMINISTIC[spec.trend])
    lags, candidates = _chosen_lags(variables, spec) if spec.lags is None else (spec.lags, None)
    regression = Regression.of(_stacked(variables, spec, lags, "lags"), count)
    fixed, df = regression.stacked.fixed, regression.df_residual
    dynamics = Autoregression(
        variables.names,
        regression.coefficients[..., fixed:],
        regression.residual_root / math.sqrt(df),
        regression.basis[..., fixed:, :],
        regression.nobs,
        spec.horizon,
    )
    largest = dynamics.largest_root()
    tests, test_notes = regression.portmanteau(lags, count**2 * lags)
    forecast, forecast_notes = _forecast(variables, regression, dynamics, spec)
    system = System(
        method="var",
        variables=variables,
        regression=regression,
        dynamics=dynamics,
        shown=[*range(deterministic), *range(fixed, len(regression.terms)), *range(deterministic, fixed)],
        df=df,
        parameters=count * (regression.nobs - df),
        tests=tests,
        notes=[*_limit_notes(lags, candidates), *_stability_notes(largest), *test_notes, *forecast_notes],
    )
    return multivariate_report(
        VarResult,
        system,
        spec,
        lags=lags,
        granger=_granger(dynamics, df),
        stable=bool(shared(np.asarray(largest < 1)[..., None])[0]),
        largest_root=largest,
        candidates=candidates,
        forecast=forecast,
    )


def _deterministic(trend: str, start: int, stop: int) -> Columns:
    """In these periods of the series, from 0."""
    names = _DETERMINISTIC[trend]
    return Columns(names, np.arange(start + 1.0, stop + 1) ** np.arange(len(names))[:, None])


def _stacked(variables: Variables, spec: VarSpec, lags: int, field: str) -> Stacked:
    """Lags stand in rising order, so the first columns are those of a VAR with fewer."""
    design, start = variables.design, max(lags, variables.lead)
    regressors = len(_DETERMINISTIC[spec.trend]) + design.regressors + lags * len(variables.names)
    purpose = f"a VAR of {counted(lags, 'lag')}" if field == "lags" else f"a choice among {counted(lags, 'lag')}"
    variables.require_rows(start, regressors, purpose, f"Use fewer variables, or set {field} lower.", field)
    exogenous = Columns(design.terms, variables.exogenous(start), design.rounding[: design.regressors])
    lagged = lagged_columns(variables.names, variables.values, variables.rounding, lags, start)
    current = Columns(variables.names, variables.values[..., start:], variables.rounding)
    return Stacked.of([_deterministic(spec.trend, start, variables.size), exogenous], [*lagged, current])


def _chosen_lags(variables: Variables, spec: VarSpec) -> tuple[int, Listing[LagCandidate]]:
    most, count = spec.max_lags or DEFAULT_MAX_LAGS, len(variables.names)
    stacked = _stacked(variables, spec, most, "max_lags")
    outcomes, rows = range(len(stacked.names) - count, len(stacked.names)), []
    for lags in range(1, most + 1):
        check_deadline()
        reduction = stacked.independent([*range(stacked.fixed + count * lags), *outcomes])
        value = gaussian_likelihood(stacked.factored.view.shaped(reduction.remainder[:, -count:]), stacked.nobs)
        rows.append(criteria(value, count * (len(reduction.kept) - count), stacked.nobs))
    columns = {name: np.stack([row[name] for row in rows], axis=-1) for name in rows[0]}
    # In a short series a VAR that nearly fits exactly would win, so unless asked for, terms take half the rows at most.
    eligible = spec.max_lags or max((stacked.nobs // 2 - stacked.fixed) // count, 1)
    best = shared(columns["bic"][..., :eligible].argmin(axis=-1)[..., None])
    return int(best[0]) + 1, Listing(LagCandidate, lags=np.arange(1, most + 1), **columns)


def _granger(dynamics: Autoregression, df: int) -> list[GrangerTest]:
    """All the pairs are tested at once, as a batch."""
    names = dynamics.names
    count, size = dynamics.lagged.shape[-2:]
    impulses, responses = np.nonzero(~np.eye(count, dtype=bool))
    columns = impulses[:, None] + np.arange(0, size, count)
    values = dynamics.lagged[..., responses[:, None], columns]
    root = row_norms(dynamics.impact)[..., responses, None, None] * dynamics.basis[..., columns, :]
    tests = Estimates([""] * (size // count), values, root, df).wald("")
    statistics, p_values = (np.moveaxis(np.asarray(part), -1, 0) for part in (tests.statistic, tests.p_value))
    pairs = zip(impulses.tolist(), responses.tolist(), statistics, p_values, strict=True)
    return [
        GrangerTest(
            impulse=names[impulse],
            response=names[response],
            null=f"{names[impulse]} does not Granger-cause {names[response]}",
            statistic=statistic,
            distribution=tests.distribution,
            df=tests.df,
            p_value=p_value,
        )
        for impulse, response, statistic, p_value in pairs
    ]


def _forecast(
    variables: Variables, regression: Regression, dynamics: Autoregression, spec: VarSpec
) -> tuple[Listing[VariableForecast] | None, list[Note]]:
    """Responses need no future, so where none was sent and the table has none, only the forecast is left out."""
    try:
        future = future_of(variables.design, variables.design.encoding, spec.future, spec.horizon)
    except EstimandError as error:
        if spec.future is not None or error.field != "future":
            raise
        return None, [Note("forecast_omitted", f"There is no forecast. {error.message}")]
    deterministic = _deterministic(spec.trend, variables.size, variables.size + spec.horizon).values
    shifts, notes = _shifts(regression, np.concatenate((deterministic, future.values)))
    return dynamics.forecast(variables.values, shifts, future.times, spec.level), notes


def _shifts(regression: Regression, fixed: Floats) -> tuple[Floats, list[Note]]:
    """What the `fixed` terms (k, horizon) add to each equation; NaN where they break a collinearity of the sample."""
    shifts = regression.coefficients[..., : len(fixed)] @ fixed
    aliases = regression.solutions[0].aliases[..., : len(fixed), :].mT
    broken = (np.abs(aliases @ fixed) > 1e-7 * (np.abs(aliases) @ np.abs(fixed))).any(axis=-2)
    message = "A term that was dropped as collinear moves on its own in the future, so forecasts from there are null."
    return np.where(broken[..., None, :], np.nan, shifts), [Note("not_estimable", message)] if broken.any() else []


def _limit_notes(lags: int, candidates: Listing[LagCandidate] | None) -> list[Note]:
    message = (
        f"BIC chose {counted(lags, 'lag')}, the most allowed. In a long series, raise max_lags. In a short one lower "
        "it, since the longest VAR wins by nearly fitting exactly."
    )
    return [Note("lags_at_limit", message)] if candidates is not None and 1 < lags == len(candidates) else []


def _stability_notes(largest: Floats) -> list[Note]:
    message = (
        f"The VAR has a root of modulus {np.max(largest):.4g}, so shocks never die out, and the usual errors are not "
        "valid at long horizons. Difference the variables, or use time-series/vecm."
    )
    return [] if np.all(largest < 1) else [Note("unstable_process", message)]
