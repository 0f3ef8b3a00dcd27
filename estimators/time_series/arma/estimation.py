"""From the maximum of an ARIMA likelihood to estimates, forecasts and what to say of them."""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.errors import NotConverged
from estimators.notes import Note
from estimators.time_series.arma.orders import Orders
from estimators.time_series.arma.regression import Regression
from estimators.time_series.arma.search import ArmaMaximum, highest_maximum
from estimators.time_series.polynomials import Complexes, inverse_roots

# A fit that leaves less than this share of the variation has found an exact rule, and its likelihood has no top.
_LEAST_NOISE = 1e-11


@dataclass(frozen=True)
class ArimaFit:
    """`inverses` are the inverse roots of the four polynomials, the seasonal ones in powers of their own lag.

    `predictions` and their `std_errors` (n + horizon,) are one step ahead within the series, and then forecasts.
    """

    regression: Regression
    orders: Orders
    estimates: Estimates
    log_likelihood: float
    variance: float
    inverses: list[Complexes]
    predictions: Floats
    std_errors: Floats
    notes: list[Note]

    @property
    def parameters(self) -> int:
        """With the variance."""
        return len(self.regression.kept) + self.orders.size + 1


def estimate(regression: Regression, orders: Orders, maximum: ArmaMaximum | None = None) -> ArimaFit:
    """At the highest maximum, unless another is given."""
    likelihood, nobs = regression.likelihood(orders), regression.nobs
    with np.errstate(all="ignore"):
        maximum = maximum or highest_maximum(likelihood, regression.changes)
        around = likelihood.filtered(maximum.neighbours)
        log_likelihood, variance = (float(number[0]) for number in likelihood.concentrated(around))
    found = around.coefficients[0] if math.isfinite(log_likelihood) else np.zeros(orders.size)
    inverses = [inverse_roots(polynomial) for polynomial in orders.polynomials(found)]
    noisy = variance * nobs > _LEAST_NOISE * float(np.nansum(regression.changes**2))
    fault = _inference_fault(
        maximum, np.append(inverses[1], np.abs(inverses[3]) ** (1 / orders.period)), nobs, noisy=noisy
    )
    shifts, noise = likelihood.slopes(around)
    # The slopes, less those of least squares, and the coefficients: at the top, and a step along and against each axis.
    moved, size, count = (
        np.concatenate((regression.basis @ shifts, around.coefficients.T)),
        orders.size,
        len(regression.first),
    )
    values = moved[:, 0].copy()
    values[:count] += regression.first
    predictions, spread = regression.predictions(orders, maximum.parameters, values[:count])
    values[[place for place in range(count) if place not in regression.kept]] = np.nan
    root = np.full((len(values), size + len(noise)), np.nan if fault else 0.0)
    if fault is None:
        root[:, :size] = (moved[:, 1 : size + 1] - moved[:, size + 1 :]) / (
            2 * maximum.steps * np.sqrt(maximum.curvature)
        )
        root[:count, size:] = math.sqrt(variance) * regression.basis @ noise
    return ArimaFit(
        regression=regression,
        orders=orders,
        estimates=Estimates([*regression.data.names, *orders.names], values, root),
        log_likelihood=log_likelihood,
        variance=variance,
        inverses=inverses,
        predictions=predictions,
        std_errors=np.sqrt(variance * spread),
        notes=[fault] if fault else _shared_factor(inverses, nobs),
    )


def corrected_penalty(parameters: int, nobs: int) -> float:
    """What AICc adds to minus twice the log-likelihood."""
    return 2 * parameters * nobs / (nobs - parameters - 1) if nobs > parameters + 1 else math.nan


def _inference_fault(maximum: ArmaMaximum, ma_inverses: Complexes, nobs: int, *, noisy: bool) -> Note | None:
    # The likelihood tells roots apart on a scale of 1 / n. A pair of AR and MA roots can also creep towards the circle.
    creeping = not maximum.converged or (maximum.curvature < 0.1).any()
    if noisy and (np.abs(ma_inverses) > 1 - (1 if creeping else 0.1) / nobs).any():
        return Note(
            "boundary_estimate",
            "The MA part has a root on the unit circle, the boundary of invertibility, where the usual theory fails: "
            "inference on the coefficients is null. The series may be differenced too often, or the order too high.",
        )
    if not (noisy and maximum.converged):
        raise NotConverged(
            "The likelihood has no maximum among stationary processes: the series may be an exact trend or cycle. "
            "Difference it, or use a lower order.",
            field="order",
        )
    if (maximum.curvature <= 1e-3).any():
        return Note("degenerate_inference", "The likelihood is flat at its top, so errors are null. Use a lower order.")
    return None


def _shared_factor(inverses: list[Complexes], nobs: int) -> list[Note]:
    for ar, ma in (pair for pair in (inverses[:2], inverses[2:]) if min(map(len, pair))):
        # Two roots differ by less than about two standard errors.
        spreads = np.sqrt(np.abs((1 - np.abs(ar[:, None]) ** 2) * (1 - np.abs(ma) ** 2)))
        if (nobs * np.abs(ar[:, None] - ma) ** 2 < 4 * spreads).any():
            message = "An AR root nearly cancels an MA root, so their coefficients are barely identified."
            return [Note("common_factor", f"{message} Try a lower order.")]
    return []
