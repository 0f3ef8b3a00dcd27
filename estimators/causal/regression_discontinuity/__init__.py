"""The jump in an outcome where a running variable passes a cutoff."""

from estimators.causal.regression_discontinuity.estimate import discontinuity

__all__ = ["discontinuity"]
