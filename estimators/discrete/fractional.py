"""Fractional logit and probit (Papke and Wooldridge, 1996)."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.ml.families import LOGIT, PROBIT, Family, RowTerms
from estimators.core.ml.outcomes import refuse_values, require_variation
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import SANDWICHES, MarginSpec
from estimators.data.table import Table
from estimators.discrete.binary_choice import maximum_likelihood, null_log_likelihood
from estimators.errors import InvalidRequest
from estimators.formula.design import build_design
from estimators.formula.terms import model_formula


@dataclass(frozen=True, kw_only=True)
class FractionalSpec(MarginSpec):
    link: Literal["logit", "probit"] = "logit"

    def __post_init__(self) -> None:
        if self.vcov == "classical":
            message = "A share has no binary outcome's variance, which vcov 'classical' assumes. Use 'robust'."
            raise InvalidRequest(message, field="vcov")
        super().__post_init__()

    @property
    def covariances(self) -> Collection[str]:
        return [kind for kind in SANDWICHES if kind != "classical"]


@dataclass(frozen=True, kw_only=True)
class FractionalResult(ModelResult):
    """The log-likelihoods in `fit` are Bernoulli quasi-likelihoods."""

    link: str
    fit: DiscreteStatistics


@estimator(FractionalSpec)
def fractional(table: Table, spec: FractionalSpec) -> FractionalResult:
    """E(y | x) = F(x'b) for a share in [0, 1]. Only that mean need be right, so errors are always robust."""
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec, weight_type="probability")
    rule = f"A share lies between 0 and 1. Rescale a percentage, as in I({design.names[-1]} / 100)."
    refuse_values(design, (design.y < 0) | (design.y > 1), rule)
    require_variation(design)
    kind, family = choose_vcov(spec, design, "robust"), fractional_family(LOGIT if spec.link == "logit" else PROBIT)
    fit = maximum_likelihood(design, family)
    model = likelihood_model("fractional", design, fit, Mean(design.encoding, family.response), spec, kind)
    null = null_log_likelihood(design, fit.model)
    statistics = DiscreteStatistics(**discrete_statistics(model, fit.maximum.point.value, null))
    return report(FractionalResult, model, spec, link=spec.link, fit=statistics)


def fractional_family(binary: Family) -> Family:
    return replace(binary, terms=partial(_mixed_terms, binary), expected=None)


def _mixed_terms(binary: Family, outcome: Floats, index: Floats) -> RowTerms:
    """A share y counts as y of a one, and 1 - y of a zero."""
    (high, [rise], [[above]]), (low, [fall], [[below]]) = (binary.terms(np.full_like(index, y), index) for y in (1, 0))
    rest = 1 - outcome
    return RowTerms(outcome * high + rest * low, [outcome * rise + rest * fall], [[outcome * above + rest * below]])
