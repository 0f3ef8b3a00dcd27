"""Binary outcomes and counts."""

from estimators.discrete.binary_choice import logit, probit
from estimators.discrete.lpm import lpm
from estimators.discrete.poisson import poisson

__all__ = ["logit", "lpm", "poisson", "probit"]
