"""Maximum likelihood for one variable's distribution, and for a regression with normal errors."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from estimators.core.inference.covariance import choose_vcov
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.linear.fit import LinearFit, check_observations, fit_linear
from estimators.core.linear.results import model_formula
from estimators.core.linear.transformed import INDEX_PARTS, with_index
from estimators.core.ml.lr_lm import likelihood_obstacle
from estimators.core.ml.outcomes import require_variation
from estimators.core.records import Test
from estimators.core.spec import InferenceSpec, MarginSpec, ModelSpec, estimator
from estimators.data.table import Table
from estimators.errors import EstimandError
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import check_distinct
from estimators.formula.sample import variable
from estimators.formula.terms import Formula
from estimators.likelihood.normal import normal_model
from estimators.likelihood.one_parameter import DISTRIBUTIONS, one_parameter_model
from estimators.likelihood.report import LikelihoodResult, likelihood_result


@dataclass(frozen=True)
class DistributionSpec(InferenceSpec):
    """`at` names parameter values at which to evaluate the likelihood."""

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
    spec.included(("covariance",))
    design = _variable_design(table, spec)
    if spec.distribution == "normal":
        require_variation(design)
        fit = fit_linear(design)
        return likelihood_result("normal", design, normal_model(fit, ["mu"]), spec, spec.at, fit.notes)
    model = one_parameter_model(design, DISTRIBUTIONS[spec.distribution])
    if choose_vcov(spec, design) != "classical":
        check_observations(design, 1)
    return likelihood_result(spec.distribution, design, model, spec, spec.at, design.notes)


@estimator(NormalRegressionSpec)
def regression(table: Table, spec: NormalRegressionSpec) -> LikelihoodResult:
    """y = x'b + e with normal errors. The coefficients are OLS's, and the last term, `sigma2`, is SSR / n."""
    spec.included(INDEX_PARTS)
    options: dict[str, Any] = vars(spec) | {"at": None}
    for_the_mean = MarginSpec(**options)
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec, weight_type="probability")
    require_variation(design)
    check_distinct([*design.terms, "sigma2"])
    fit = fit_linear(design)
    model = normal_model(fit, design.terms)
    result = likelihood_result("normal_regression", design, model, spec, spec.at, fit.notes)
    of_the_mean = dataclasses.replace(result, estimates=result.estimates.select(range(design.regressors)))
    return dataclasses.replace(
        with_index(of_the_mean, design, fit.solution.aliases, for_the_mean),
        estimates=result.estimates,
        tests={**result.tests, **_ratio_test(fit, result)},
    )


def _variable_design(table: Table, spec: DistributionSpec) -> Design:
    try:
        formula = Formula(outcome=variable(table, spec.variable), terms=(), intercept=True)
        return build_design(table, formula, spec, weight_type="probability")
    except EstimandError as error:
        error.field = "variable" if error.field == "formula" else error.field
        raise


def _ratio_test(fit: LinearFit, result: LikelihoodResult) -> dict[str, Test]:
    design, solution = fit.design, fit.solution
    if "f" not in result.tests or likelihood_obstacle(result.vcov.type, design) is not None:
        return {}
    statistic = design.nobs * np.log(solution.total / np.where(solution.perfect, np.nan, solution.ssr))
    return {"lr": chi_squared_test("all slopes are zero", statistic, len(solution.kept) - design.constant)}
