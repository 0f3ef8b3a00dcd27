"""The orders of a seasonal ARIMA model, and the layout of its parameters."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from estimators.arrays import Floats
from estimators.lazy import lazy

_PREFIXES = ("ar", "ma", "sar", "sma")


@dataclass(frozen=True)
class Orders:
    """ar(L) sar(L^s) w = ma(L) sma(L^s) e, with s the `period`. Parameters follow the order of the four polynomials."""

    ar: int = 0
    ma: int = 0
    seasonal_ar: int = 0
    seasonal_ma: int = 0
    period: int = 1

    @property
    def degrees(self) -> tuple[int, int, int, int]:
        return self.ar, self.ma, self.seasonal_ar, self.seasonal_ma

    @property
    def size(self) -> int:
        return sum(self.degrees)

    @property
    def ar_lags(self) -> int:
        return self.ar + self.period * self.seasonal_ar

    @property
    def ma_lags(self) -> int:
        return self.ma + self.period * self.seasonal_ma

    @property
    def names(self) -> list[str]:
        pairs = zip(_PREFIXES, self.degrees, strict=True)
        return [f"{prefix}{lag + 1}" for prefix, degree in pairs for lag in range(degree)]

    @lazy
    def blocks(self) -> list[slice]:
        """Where each polynomial stands among the parameters."""
        return [slice(*ends) for ends in pairwise(accumulate(self.degrees, initial=0))]

    def polynomials(self, coefficients: Floats) -> list[Floats]:
        """Each of the four in the signs of an autoregression, from (..., k)."""
        return [sign * coefficients[..., block] for sign, block in zip((1, -1, 1, -1), self.blocks, strict=True)]


@dataclass(frozen=True)
class Differences:
    """(1 - L)^regular (1 - L^period)^seasonal."""

    regular: int = 0
    seasonal: int = 0
    period: int = 1

    @property
    def lags(self) -> tuple[int, ...]:
        return (1,) * self.regular + (self.period,) * self.seasonal

    @property
    def count(self) -> int:
        return self.regular + self.seasonal

    @property
    def periods(self) -> int:
        """How many of them differencing uses up."""
        return sum(self.lags)

    def of(self, values: Floats) -> Floats:
        """(..., n - periods)."""
        for lag in self.lags:
            values = values[..., lag:] - values[..., :-lag]
        return values

    def from_rest(self, values: Floats) -> Floats:
        """(..., n), as if zeros came before."""
        return self.of(np.concatenate((np.zeros((*values.shape[:-1], self.periods)), values), axis=-1))

    def continued(self, first: Floats, length: int) -> Floats:
        """(c, length): the paths that start as `first` (c, periods) does, and whose differences are then zero."""
        count, paths = len(first), np.zeros((len(first), length + self.period))
        paths[:, : self.periods] = self.from_rest(first)
        for lag in self.lags:
            whole = -(-length // lag) * lag
            paths[:, :whole] = paths[:, :whole].reshape(count, whole // lag, lag).cumsum(axis=1).reshape(count, whole)
        return paths[:, :length]


def model_name(orders: Orders, differences: Differences) -> str:
    """As in ARIMA(0,1,1)(0,1,1)[12]."""
    name = f"ARIMA({orders.ar},{differences.regular},{orders.ma})"
    if orders.seasonal_ar or differences.seasonal or orders.seasonal_ma:
        name += f"({orders.seasonal_ar},{differences.seasonal},{orders.seasonal_ma})[{orders.period}]"
    return name
