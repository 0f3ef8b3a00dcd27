"""Forecasts from earlier origins, each from a fit on the data that it would have had."""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.p_values import critical_value
from estimators.core.records import Key, Listing, Number
from estimators.errors import EstimandError, InvalidData, NotConverged, TooFewObservations
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline
from estimators.time_series.arma.estimation import ArimaFit
from estimators.time_series.arma.modelling import ArimaModel, fit_requested
from estimators.time_series.arma.regression import Timetable
from estimators.time_series.arma.spec import ArimaSpec
from estimators.time_series.series import require_variation

_ORIGINS = 12
_LEAST_FITTED = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class BacktestStep:
    """The errors of `count` forecasts made `step` periods ahead, and the share of outcomes inside their intervals."""

    step: Key[int]
    count: int
    rmse: Number
    mae: Number
    coverage: Number


def backtest(data: Timetable, spec: ArimaSpec, period: int) -> tuple[Listing[BacktestStep], ArimaModel, list[Note]]:
    """With the model that was tested: automatic orders are those of the first origin. Regressors count as known."""
    assert spec.backtest is not None
    wanted = spec.backtest.get("origins", _ORIGINS)
    if data.observed < wanted + _LEAST_FITTED:
        raise TooFewObservations(
            f"'{data.name}' has {counted(data.observed, 'observation')}, and a backtest of {counted(wanted, 'origin')} "
            f"needs at least {wanted + _LEAST_FITTED:,}. Use fewer origins, or no backtest.",
            field="backtest.origins",
            column=data.name,
        )
    # An origin counts the periods before an observation.
    origins = np.flatnonzero(~np.isnan(data.values))[-wanted:].tolist()
    horizon = min(spec.backtest.get("horizon", spec.horizon), len(data.values) - origins[0])

    def known(origin: int) -> Timetable:
        return data.until(origin, min(horizon, len(data.values) - origin))

    first = _first_fit(known(origins[0]), spec, period, wanted)
    model, failed = ArimaModel.of(first), 0
    critical, totals = critical_value(spec.level, math.inf), np.zeros((4, horizon))
    for origin in origins:
        check_deadline()
        try:
            fit = first if origin == origins[0] else model.fit(known(origin))
        except NotConverged:
            failed += 1
            continue
        scores = _scores(fit, data.values, origin, critical)
        totals[:, : scores.shape[1]] += scores
    with np.errstate(invalid="ignore"):
        squares, sizes, covered = totals[1:] / totals[0]
    steps = Listing(
        BacktestStep,
        step=range(1, horizon + 1),
        count=totals[0].astype(np.int64).tolist(),
        rmse=np.sqrt(squares),
        mae=sizes,
        coverage=covered,
    )
    message = f"The backtest leaves out {counted(failed, 'origin')} at which the fit did not converge."
    return steps, model, [Note("failed_fits", message)] if failed else []


def _first_fit(data: Timetable, spec: ArimaSpec, period: int, origins: int) -> ArimaFit:
    try:
        require_variation(data.name, data.values[~np.isnan(data.values)], data.rounding[-1])
        return fit_requested(data, spec, period)[0]
    except EstimandError as error:
        if isinstance(error, TooFewObservations | InvalidData | NotConverged):
            error.field = "backtest.origins"
            error.message = f"At the first of {counted(origins, 'origin')}: {error.message} Or use fewer origins."
        raise


def _scores(fit: ArimaFit, values: Floats, origin: int, critical: Number) -> Floats:
    """(4, steps): whether each step was observed and, if so, its squared and absolute errors and its coverage."""
    errors = np.abs(values[origin : len(fit.predictions)] - fit.predictions[origin:])
    seen = ~np.isnan(errors)
    return np.where(seen, [seen, errors**2, errors, errors <= critical * fit.std_errors[origin:]], 0)
