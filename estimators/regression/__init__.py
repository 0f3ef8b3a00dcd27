"""Regression with one equation."""

from estimators.regression.diagnostics import diagnostics
from estimators.regression.gls import gls
from estimators.regression.iv import iv
from estimators.regression.nonlinear import nonlinear
from estimators.regression.ols import ols
from estimators.regression.quantile import quantile

__all__ = ["diagnostics", "gls", "iv", "nonlinear", "ols", "quantile"]
