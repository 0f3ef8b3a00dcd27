"""An outcome that is seen only in the rows that a probit selects (Heckman, 1979)."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from estimators.censored.equations import Equations
from estimators.censored.joint_likelihood import JointModel, Peak
from estimators.censored.two_step import TwoSteps
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.lr_lm import Likelihood, criteria, likelihood_obstacle, weight_notes
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.ml.general import general_fit
from estimators.core.records import Number, Test, VcovInfo
from estimators.core.report.fit import Fit, index_rows
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import MarginSpec
from estimators.data.table import Table
from estimators.notes import Note

_INDEPENDENT = "rho is zero, so selection does not bias least squares"
_NO_SLOPES = "all slopes of the outcome are zero"


@dataclass(frozen=True)
class SelectionSpec(MarginSpec):
    """`selection` is the formula of a probit, whose outcome is one where that of `formula` is seen."""

    selection: str = field(kw_only=True)
    method: Literal["ml", "two_step"] = field(default="ml", kw_only=True)


@dataclass(frozen=True, kw_only=True)
class SelectionStatistics:
    """Only `ml` has a likelihood."""

    selected: int
    log_likelihood: Number | None = None
    aic: Number | None = None
    bic: Number | None = None


@dataclass(frozen=True, kw_only=True)
class SelectionResult(ModelResult):
    """The terms of `outcome` and of `selection` are followed by `sigma`, `rho` and, under `two_step`, `lambda`."""

    fit: SelectionStatistics


@estimator(SelectionSpec)
def selection(table: Table, spec: SelectionSpec) -> SelectionResult:
    """y = x'b + e is seen where z'g + v > 0, and the normal errors have the correlation rho. Inference is normal.

    Margins and predictions are of x'b: the mean outcome, whether it is seen or not.
    """
    table.require_single()
    equations = Equations.of(table, spec, spec.selection)
    steps = TwoSteps.of(equations)
    fit, statistics = _by_likelihood(steps, spec) if spec.method == "ml" else (_by_two_steps(steps, spec), {})
    own, slopes = equations.outcome, fit.estimates.estimated(equations.outcome.slopes)
    fit = replace(
        fit,
        method=f"selection_{spec.method}",
        design=own,
        whole_sample=equations.selection.sample,
        population=equations.population,
        notes=[*steps.notes, *fit.notes],
        tests={"f": fit.estimates.select(slopes).wald(_NO_SLOPES), **fit.tests} if slopes else fit.tests,
        term_families=equations.families,
        per_row=partial(index_rows, own, fit.estimates),
        mean=Mean(own.encoding),
        aliases=steps.plain.aliases,
    )
    described = SelectionStatistics(selected=own.nobs, **statistics)
    return report(SelectionResult, fit, spec, fit=described)


def _by_two_steps(steps: TwoSteps, spec: SelectionSpec) -> Fit:
    inference, every = steps.inference(spec), steps.equations.selection
    estimates, notes = inference.estimates, weight_notes(inference.info.type, every)
    if abs(steps.rho) == 1:
        message = f"The two steps put rho beyond {steps.rho:g}. It is cut to that, and sigma is the size of lambda."
        notes.append(Note("boundary_estimate", message))
    if spec.hypotheses:
        notes.append(Note("wald_only", "The two steps maximise no likelihood, so they have no LR or LM test."))
    return Fit(
        method="selection",
        design=every,
        inference=inference,
        nobs=every.nobs,
        df_residual=every.nobs - steps.parameters,
        notes=notes,
        # Sigma and rho have no errors, by design.
        explained=np.count_nonzero(np.isnan(estimates.std_errors) & ~np.isnan(estimates.values)) == 2,
        tests={"independence": estimates.select([len(estimates.names) - 1]).wald(_INDEPENDENT)},
    )


def _by_likelihood(steps: TwoSteps, spec: SelectionSpec) -> tuple[Fit, dict[str, Number]]:
    joint = JointModel.of(steps)
    peak = joint.peak()
    fit = _on_the_boundary(steps, joint, peak, spec) if peak.point is None else _inside(steps, joint, peak, spec)
    statistics = criteria(peak.value + joint.constant, len(peak.parameters), fit.nobs)
    if likelihood_obstacle(fit.inference.info.type, fit.design) is None:
        ratio = np.maximum(2 * (peak.value - _independent(steps, joint)), 0)
        test = chi_squared_test(_INDEPENDENT, ratio, 1)
    else:
        test = _wald_of_rho(fit.estimates)
    return fit.adding(tests={"independence": test}), statistics


def _inside(steps: TwoSteps, joint: JointModel, peak: Peak, spec: SelectionSpec) -> Fit:
    model, point, every = joint.model, peak.point, steps.equations.selection
    assert point is not None

    def row_scores() -> View:
        return model.row_scores(peak.parameters, point)[0]

    likelihood = Likelihood(model.at, peak.parameters, peak.value, joint.mapping, point.basis(), model.scale)
    fit = general_fit("selection", [*steps.equations.terms, "sigma", "rho"], every, likelihood, row_scores, spec)
    estimates, notes = replace(fit.estimates, positive=("sigma",), correlations=("rho",)), []
    if higher := joint.higher_than(peak):
        message = (
            "These estimates are the maximum nearest to the two steps', which are consistent. The log-likelihood is "
            f"{higher.value - peak.value:.4g} higher at another, where rho is {higher.parameters[-1]:.3f}. That "
            "suggests errors that are not normal, or a weak exclusion."
        )
        notes.append(Note("higher_maximum", message))
    return replace(fit, inference=replace(fit.inference, estimates=estimates), notes=notes)


def _on_the_boundary(steps: TwoSteps, joint: JointModel, peak: Peak, spec: SelectionSpec) -> Fit:
    every, names = steps.equations.selection, [*steps.equations.terms, "sigma", "rho"]
    values = np.where(joint.mapping.any(axis=-1), joint.mapping @ peak.parameters, np.nan)
    info = VcovInfo(type=choose_vcov(spec, every), df=np.inf)
    message = (
        f"The likelihood is highest at rho = {values[-1]:g}, where it is not smooth in any parameter, so all errors "
        "are null. Add to selection a variable that formula lacks, or use method 'two_step'."
    )
    return Fit(
        method="selection",
        design=every,
        inference=Inference(Estimates(names, values, np.full((len(names), 1), np.nan)), info, ()),
        nobs=every.nobs,
        df_residual=every.nobs - len(peak.parameters),
        notes=[Note("boundary_estimate", message)],
        explained=True,
    )


def _independent(steps: TwoSteps, joint: JointModel) -> Number:
    """At rho = 0 the objective is the probit's plus that of least squares."""
    total = joint.model.total(joint.model.outcome[1])
    return steps.probit.maximum.point.value - total / 2 * (1 + np.log(steps.plain.ssr / total / steps.sigma**2))


def _wald_of_rho(estimates: Estimates) -> Test:
    """On the scale of atanh, where the estimate is nearer to normal."""
    rho = estimates.select([len(estimates.names) - 1])
    with np.errstate(divide="ignore"):
        return rho.transformed(["rho"], np.arctanh(rho.values), 1 / (1 - rho.values[None] ** 2)).wald(_INDEPENDENT)
