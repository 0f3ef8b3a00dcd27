"""Ordinary and weighted least squares."""

from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, linear_result, model_formula
from estimators.core.spec import estimator
from estimators.data.table import Table
from estimators.formula.design import build_design


@estimator(LinearSpec)
def ols(table: Table, spec: LinearSpec) -> LinearResult:
    """The linear projection of the outcome on the terms, with any number of absorbed effects.

    Inference uses t with n - k degrees of freedom, where k counts absorbed effects, or G - 1 with G clusters.
    """
    design = build_design(table, model_formula(spec.formula, table), spec)
    return linear_result("ols", fit_linear(design), spec)
