"""The properties of an ARMA process with given coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.core.display.result import Result
from estimators.core.records import FromLagOne, FromLagZero, Listing, Number
from estimators.notes import Note
from estimators.time_series.arma.kalman import autocovariances
from estimators.time_series.correlogram import durbin_levinson
from estimators.time_series.polynomials import (
    Complexes,
    given_coefficients,
    inverse_roots,
    is_stable,
    padded,
    partial_autocorrelations,
    response,
)
from estimators.time_series.series import check_count


@dataclass(frozen=True, slots=True, kw_only=True)
class PolynomialRoot:
    """A root of a lag polynomial. Stationarity and invertibility need every modulus above one."""

    real: Number
    imaginary: Number
    modulus: Number


@dataclass(frozen=True, kw_only=True)
class ArmaProcessResult(Result):
    """`ma_weights` and `autocorrelations` start at lag 0; `ar_weights` and `partial_autocorrelations` at lag 1.

    `variance` is that of the process when its noise has variance one.
    """

    main_part = "ma_weights"

    stationary: bool
    invertible: bool
    ar_roots: Listing[PolynomialRoot]
    ma_roots: Listing[PolynomialRoot]
    variance: Number
    ma_weights: FromLagZero
    ar_weights: FromLagOne
    autocorrelations: FromLagZero
    partial_autocorrelations: FromLagOne
    notes: Sequence[Note]


def arma_process(ar: Sequence[float] = (), ma: Sequence[float] = (), horizon: int = 12) -> ArmaProcessResult:
    """x(t) = sum of ar_i x(t - i) + e(t) + sum of ma_j e(t - j), written in past shocks and in its own past."""
    check_count("horizon", horizon)
    phi, theta = given_coefficients("ar", ar), given_coefficients("ma", ma)
    stationary, invertible, notes = bool(is_stable(phi)), bool(is_stable(-theta)), []
    covariances = np.full(horizon + 1, np.nan)
    if stationary:
        covariances = autocovariances(partial_autocorrelations(phi), theta, horizon)
    else:
        message = "The process is not stationary: its MA weights do not die out, and it has no variance or correlogram."
        notes.append(Note("unstable_process", message))
    if not invertible:
        message = "The process is not invertible: its AR weights do not die out, so its past does not give its shocks."
        notes.append(Note("not_invertible", message))
    correlations = covariances / covariances[0]
    return ArmaProcessResult(
        stationary=stationary,
        invertible=invertible,
        ar_roots=root_listing(inverse_roots(phi)),
        ma_roots=root_listing(inverse_roots(-theta)),
        variance=covariances[0],
        ma_weights=response(padded(np.append(1, theta), horizon + 1), phi),
        ar_weights=0 - response(padded(np.append(1, -phi), horizon + 1), -theta)[1:],
        autocorrelations=correlations,
        partial_autocorrelations=durbin_levinson(correlations[1:])[0],
        notes=tuple(notes),
    )


def root_listing(inverses: Complexes) -> Listing[PolynomialRoot]:
    """Nearest to zero first. A last coefficient of zero lowers the degree, and has no root."""
    inverses = inverses[np.argsort(-np.abs(inverses), kind="stable")]
    roots = 1 / inverses[np.abs(inverses) > 1e-300]
    return Listing(PolynomialRoot, real=roots.real, imaginary=roots.imag + 0, modulus=np.abs(roots))
