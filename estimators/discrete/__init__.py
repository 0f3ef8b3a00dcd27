"""Binary and ordered outcomes, and counts."""

from estimators.discrete.binary_choice import logit, probit
from estimators.discrete.lpm import lpm
from estimators.discrete.negative_binomial import negative_binomial
from estimators.discrete.ordered import ordered
from estimators.discrete.poisson import poisson

__all__ = ["logit", "lpm", "negative_binomial", "ordered", "poisson", "probit"]
