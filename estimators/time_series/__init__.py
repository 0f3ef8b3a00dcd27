"""Time series: distributed lags, ARIMA, GARCH, unit roots and error correction."""

from estimators.time_series.arma.arima import arima
from estimators.time_series.correlogram import correlogram
from estimators.time_series.distributed_lag import distributed_lag
from estimators.time_series.dynamics import multipliers
from estimators.time_series.error_correction import error_correction
from estimators.time_series.multivariate.local_projection import local_projection
from estimators.time_series.multivariate.var import var
from estimators.time_series.multivariate.vecm import vecm
from estimators.time_series.process import arma_process
from estimators.time_series.unit_root import unit_root
from estimators.time_series.volatility.garch import garch

__all__ = [
    "arima",
    "arma_process",
    "correlogram",
    "distributed_lag",
    "error_correction",
    "garch",
    "local_projection",
    "multipliers",
    "unit_root",
    "var",
    "vecm",
]
