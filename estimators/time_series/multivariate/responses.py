"""What follows from y(t) = A_1 y(t-1) + ... + A_p y(t-p) + P e(t): responses, shares of variance, and forecasts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import critical_value
from estimators.core.records import Alternative, Interval, Key, Listing, Number
from estimators.data.column import Level
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size


@dataclass(frozen=True, slots=True, kw_only=True)
class ImpulseResponse(Interval):
    """Of `response`, `step` periods after a shock of one standard deviation to `impulse`."""

    impulse: Key[str]
    response: Key[str]
    step: Key[int]
    statistic: Number
    p_value: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class VarianceShare:
    """The share of shocks to `impulse` in the variance of the error in forecasting `response`, `step` periods ahead."""

    impulse: Key[str]
    response: Key[str]
    step: Key[int]
    estimate: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class VariableForecast(Interval):
    """Of one variable, `step` periods after the last observation. `time` names that period, where the calendar can."""

    name: Key[str]
    step: Key[int]
    time: Level | None = None


@dataclass(frozen=True)
class Autoregression:
    """`lagged` (..., K, Kp) has the A side by side, and `impact` (..., K, K) is P, the errors' Cholesky factor.

    The estimate of `lagged` has the error P Z basis', with Z standard normal and `basis` (..., Kp, r).
    """

    names: Sequence[str]
    lagged: Floats
    impact: Floats
    basis: Floats
    nobs: int
    horizon: int

    def __post_init__(self) -> None:
        steps = self.horizon + 1
        check_size(len(self.names), math.prod(self.impact.shape[:-2]) * steps * (2 * steps + self.lagged.shape[-1]))

    def largest_root(self) -> Floats:
        """The largest modulus among the eigenvalues of the companion matrix."""
        count, size = self.lagged.shape[-2:]
        shifting = np.broadcast_to(np.eye(size - count, size), (*self.lagged.shape[:-2], size - count, size))
        largest: Floats = np.abs(np.linalg.eigvals(np.concatenate((self.lagged, shifting), axis=-2))).max(axis=-1)
        return largest

    def impulse_responses(self, level: float, alternative: Alternative) -> Listing[ImpulseResponse]:
        """A response that the order of the variables holds at zero has no error."""
        with np.errstate(over="ignore", invalid="ignore"):
            values, errors = _by_pair(self._responses), np.sqrt(_by_pair(self._from_lags() + self._from_impact()))
            columns = Estimates((), values, errors[..., None]).rows(level, alternative).columns
        return Listing(ImpulseResponse, **self._keys(0) | {name: columns[name] for name in columns if name != "term"})

    def variance_decomposition(self) -> Listing[VarianceShare]:
        with np.errstate(invalid="ignore"):
            shares = self._variances / self._variances.sum(axis=-1, keepdims=True)
        return Listing(VarianceShare, **self._keys(1), estimate=_by_pair(shares))

    def forecast(
        self, history: Floats, shifts: Floats, times: Sequence[Level | None] | None, level: float
    ) -> Listing[VariableForecast]:
        """From the `history` (..., K, n), with the `shifts` (..., K, horizon) that the fixed terms add.

        The coefficients are taken as known.
        """
        count, size = self.lagged.shape[-2:]
        recent = history[..., : -size // count - 1 : -1].mT.reshape(*history.shape[:-2], size, 1)
        path = self._states(recent, shifts.mT[..., None])[..., 1:, :count, 0]
        values, errors = (
            part.mT.reshape(*part.shape[:-2], -1) for part in (path, np.sqrt(self._variances.sum(axis=-1)))
        )
        half = critical_value(level, math.inf) * errors
        with np.errstate(invalid="ignore"):
            low, high = values - half, values + half
        return Listing(
            VariableForecast,
            name=[name for name in self.names for _ in range(self.horizon)],
            step=np.tile(np.arange(1, self.horizon + 1), count),
            time=None if times is None else list(times) * count,
            estimate=values,
            std_error=errors,
            conf_low=low,
            conf_high=high,
        )

    def _states(self, first: Floats, shifts: Floats | None = None) -> Floats:
        """(..., horizon + 1, Kp, m): the last p values, newest first, at each step from `first` (..., Kp, m)."""
        states = [first]
        for step in range(self.horizon):
            check_deadline()
            # An explosive path overflows, and is null from there on.
            with np.errstate(over="ignore", invalid="ignore"):
                newest = self.lagged @ states[-1] + (0.0 if shifts is None else shifts[..., step, :, :])
            states.append(np.concatenate((newest, states[-1][..., : -len(self.names), :]), axis=-2))
        return np.stack(states, axis=-3)

    @lazy
    def _shocked(self) -> Floats:
        first = np.zeros(self.lagged.mT.shape)
        first[..., : len(self.names), :] = self.impact
        return self._states(first)

    @property
    def _responses(self) -> Floats:
        """(..., step, response, impulse)."""
        return self._shocked[..., : len(self.names), :]

    @lazy
    def _variances(self) -> Floats:
        """(..., step, response, impulse), from step 1: the parts of the forecast errors' variances."""
        with np.errstate(over="ignore"):
            return np.square(self._responses[..., :-1, :, :]).cumsum(axis=-3)

    def _from_lags(self) -> Floats:
        """The responses' variances from the error in the A (Lütkepohl, 2005, section 3.7).

        The error at step h is the sum over m < h of response(m) Z basis' state(h - 1 - m). So its variance needs only
        the inner products among a variable's responses, and among an impulse's states: no Kronecker product.
        """
        horizon, variances = self.horizon, np.zeros(self._responses.shape)
        responses = self._responses[..., :-1, :, :].swapaxes(-3, -2)
        states = np.moveaxis(self.basis.mT[..., None, :, :] @ self._shocked[..., :-1, :, :], -1, -3)
        own, reversed_states = responses @ responses.mT, (states @ states.mT)[..., ::-1, ::-1]
        shape = (*own.shape[:-2], -1)
        for step in range(1, horizon + 1):
            check_deadline()
            left, right = own[..., :step, :step], reversed_states[..., -step:, -step:]
            variances[..., step, :, :] = left.reshape(shape) @ right.reshape(shape).mT
        return variances

    def _from_impact(self) -> Floats:
        """Those from the error in P. It is P times a lower triangle of independent errors.

        Their variance is 1/T below the diagonal, and 1/(2T) on it.
        """
        count = len(self.names)
        return np.square(self._responses) @ (np.tri(count) - np.eye(count) / 2) / self.nobs

    def _keys(self, first: int) -> dict[str, Any]:
        count, steps = len(self.names), np.arange(first, self.horizon + 1)
        names = np.array(self.names, dtype=object)
        return {
            "impulse": names.repeat(count * len(steps)).tolist(),
            "response": np.tile(names.repeat(len(steps)), count).tolist(),
            "step": np.tile(steps, count * count),
        }


def _by_pair(values: Floats) -> Floats:
    """(..., step, response, impulse) in the order of the lists' rows."""
    return values.swapaxes(-3, -1).reshape(*values.shape[:-3], -1)
