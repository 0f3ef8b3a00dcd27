"""Ordinary and weighted least squares."""

from estimators.core.estimator import estimator
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, linear_model, linear_statistics
from estimators.core.report.reporting import report
from estimators.data.table import Table
from estimators.formula.design import build_design
from estimators.formula.terms import model_formula


@estimator(LinearSpec)
def ols(table: Table, spec: LinearSpec) -> LinearResult:
    """The linear projection of the outcome on the terms, with any number of absorbed effects.

    Inference uses t with n - k degrees of freedom, where k counts absorbed effects, or G - 1 with G clusters.
    """
    fit = fit_linear(build_design(table, model_formula(spec.formula, table, trends=True), spec))
    return report(LinearResult, linear_model("ols", fit, spec), spec, fit=linear_statistics(fit))
