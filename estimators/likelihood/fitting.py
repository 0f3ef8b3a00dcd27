"""Maximum likelihood for one variable's distribution, and for a regression with normal errors."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.fit import check_observations, fit_linear
from estimators.core.ml.outcomes import require_variation
from estimators.core.report.fit import index_rows
from estimators.core.report.responses import Mean
from estimators.core.spec import InferenceSpec, MarginSpec, ModelSpec
from estimators.data.table import Table
from estimators.errors import EstimandError
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import check_distinct
from estimators.formula.sample import variable
from estimators.formula.terms import Formula, model_formula
from estimators.likelihood.normal import normal_model
from estimators.likelihood.one_parameter import DISTRIBUTIONS, one_parameter_model
from estimators.likelihood.results import LikelihoodResult, closed_form_fit, likelihood_report
from estimators.notes import Note


@dataclass(frozen=True)
class DistributionSpec(InferenceSpec):
    """`at` names parameter values at which to evaluate the likelihood."""

    parts = ("covariance",)

    variable: str
    distribution: Literal["bernoulli", "normal", "poisson", "exponential"] = "bernoulli"
    at: Mapping[str, float] | None = field(default=None, kw_only=True)


@dataclass(frozen=True, kw_only=True)
class NormalRegressionSpec(ModelSpec):
    """`at` names parameter values, and so holds no variable for the margins."""

    at: Mapping[str, float] | None = None
    margins: Literal["average", "mean"] | None = None
    change: float | None = None


@estimator(DistributionSpec)
def distribution(table: Table, spec: DistributionSpec) -> LikelihoodResult:
    """The parameters of a distribution, from independent draws. Inference is normal; `sigma2` divides by n."""
    design = _variable_design(table, spec)
    notes: Sequence[Note]
    if spec.distribution == "normal":
        require_variation(design)
        linear = fit_linear(design)
        model, notes = normal_model(linear, ["mu"]), linear.notes
    else:
        model, notes = one_parameter_model(design, DISTRIBUTIONS[spec.distribution]), design.notes
        if choose_vcov(spec, design) != "classical":
            check_observations(design, 1)
    return likelihood_report(closed_form_fit(spec.distribution, design, model, spec, notes), model, spec, spec.at)


@estimator(NormalRegressionSpec)
def regression(table: Table, spec: NormalRegressionSpec) -> LikelihoodResult:
    """y = x'b + e with normal errors. The coefficients are OLS's, and the last term, `sigma2`, is SSR / n."""
    options: dict[str, Any] = vars(spec) | {"at": None}
    for_the_mean = MarginSpec(**options)
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec, weight_type="probability")
    require_variation(design)
    check_distinct([*design.terms, "sigma2"])
    linear = fit_linear(design)
    model = normal_model(linear, design.terms)
    fit = closed_form_fit("normal_regression", design, model, spec, linear.notes)
    per_row = partial(index_rows, design, fit.estimates)
    fit = dataclasses.replace(fit, per_row=per_row, mean=Mean(design.encoding), aliases=linear.solution.aliases)
    return likelihood_report(fit, model, for_the_mean, spec.at)


def _variable_design(table: Table, spec: DistributionSpec) -> Design:
    try:
        formula = Formula(outcome=variable(table, spec.variable), terms=(), intercept=True)
        return build_design(table, formula, spec, weight_type="probability")
    except EstimandError as error:
        error.field = "variable" if error.field == "formula" else error.field
        raise
