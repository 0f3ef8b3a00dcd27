"""Binary, ordered and unordered choices, shares, and counts."""

from estimators.discrete.binary_choice import logit, probit
from estimators.discrete.conditional_logit import conditional_logit
from estimators.discrete.fractional import fractional
from estimators.discrete.lpm import lpm
from estimators.discrete.multinomial import multinomial
from estimators.discrete.negative_binomial import negative_binomial
from estimators.discrete.ordered import ordered
from estimators.discrete.poisson import poisson

__all__ = [
    "conditional_logit",
    "fractional",
    "logit",
    "lpm",
    "multinomial",
    "negative_binomial",
    "ordered",
    "poisson",
    "probit",
]
