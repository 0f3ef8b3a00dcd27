"""Time series: distributed lags, ARIMA, GARCH, unit roots and error correction."""

from estimators.time_series.arma.arima import arima
from estimators.time_series.correlogram import correlogram
from estimators.time_series.distributed_lag import distributed_lag
from estimators.time_series.dynamics import multipliers
from estimators.time_series.error_correction import error_correction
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
    "multipliers",
    "unit_root",
]
