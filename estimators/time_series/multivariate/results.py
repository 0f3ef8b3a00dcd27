"""The result that VAR and VECM share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.inference.lr_lm import criteria
from estimators.core.linear.fit import with_gaps
from estimators.core.linear.subset import restricted
from estimators.core.records import (
    Along,
    ByRow,
    Facts,
    Key,
    Listing,
    Matrix,
    Number,
    ResidualByRow,
    Row,
    Rows,
    Silent,
    Test,
    VcovInfo,
)
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import Reported, report
from estimators.core.report.results import FittedResult
from estimators.formula.design import Design
from estimators.formula.encoding import check_distinct
from estimators.formula.syntax import as_names
from estimators.notes import Note
from estimators.runtime.budget import check_size
from estimators.time_series.multivariate.regression import Regression
from estimators.time_series.multivariate.responses import (
    Autoregression,
    ImpulseResponse,
    VariableForecast,
    VarianceShare,
)
from estimators.time_series.multivariate.variables import MultivariateSpec, Variables

_NO_PREDICTIONS = "This model forecasts from the end of its own series. Fit it again on the new data, with horizon."


@dataclass(frozen=True, slots=True, kw_only=True)
class VariableStatistics:
    """R-squared is uncentred without an intercept."""

    r_squared: Number
    sigma: Number


@dataclass(frozen=True, kw_only=True)
class VariableEquation:
    """The equation of the variable `name`. Its `outcome` is the variable or, in a VECM, its change."""

    name: Key[str]
    outcome: str
    coefficients: Silent[Rows]
    fit: VariableStatistics
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None


@dataclass(frozen=True, kw_only=True)
class MultivariateStatistics:
    """Of the whole system, given its first periods. The criteria count the coefficients, and not the covariances."""

    log_likelihood: Number
    aic: Number
    bic: Number


@dataclass(frozen=True, kw_only=True)
class MultivariateResult(FittedResult):
    """`covariance` runs along the coefficients of all the equations, in order, and then those of any relations."""

    nobs: int
    lags: int
    vcov: Facts[VcovInfo]
    fit: MultivariateStatistics
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    equations: Silent[Sequence[VariableEquation]]
    residual_covariance: Annotated[Matrix, Along("equations")]
    impulse_responses: Listing[ImpulseResponse]
    variance_decomposition: Listing[VarianceShare]
    forecast: Listing[VariableForecast] | None
    covariance: Matrix | None = None
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class System:
    """A fitted VAR or VECM. `shown` orders the regression's terms, and `df` is that of their t.

    The estimates of any `relations` are independent of the equations'. `parameters` counts the free ones of both.
    """

    method: str
    variables: Variables
    regression: Regression
    dynamics: Autoregression
    shown: Sequence[int]
    df: float
    parameters: int
    tests: Mapping[str, Test]
    notes: Sequence[Note]
    relations: Estimates | None = None


def multivariate_report(kind: type[Reported], system: System, spec: MultivariateSpec, /, **own: Any) -> Reported:
    regression, dynamics = system.regression, system.dynamics
    design, estimates = _fitted_design(system), _by_equation(system)
    fit = Fit(
        method=system.method,
        design=design,
        inference=Inference(_joint(system, estimates), VcovInfo(type="classical", df=system.df), ()),
        nobs=regression.nobs,
        df_residual=regression.df_residual,
        notes=[*design.notes, *regression.notes, *system.notes],
        explained=True,
        tests=system.tests,
        term_families={
            f"{name}.{family}": [f"{name}.{term}" for term in terms]
            for name in dynamics.names
            for family, terms in design.encoding.families.items()
        },
        refusal=_NO_PREDICTIONS,
    )
    return report(
        kind,
        fit,
        replace(spec, include=[part for part in as_names(spec.include) if part == "covariance"]),
        fit=MultivariateStatistics(**criteria(regression.log_likelihood(), system.parameters, regression.nobs)),
        equations=_equations(system, design, estimates, spec),
        residual_covariance=dynamics.impact @ dynamics.impact.mT,
        impulse_responses=dynamics.impulse_responses(spec.level, spec.alternative),
        variance_decomposition=dynamics.variance_decomposition(),
        **own,
    )


def split_rows(estimates: Estimates, spec: MultivariateSpec) -> list[Rows]:
    """A table for each line of estimates (..., m, k)."""
    columns = estimates.rows(spec.level, spec.alternative).columns
    return [
        Listing(Row, **{name: cells if name == "term" else cells[..., line, :] for name, cells in columns.items()})
        for line in range(estimates.values.shape[-2])
    ]


def _by_equation(system: System) -> Estimates:
    """With the equations as a batch axis."""
    regression = system.regression
    values = np.stack([with_gaps(solution) for solution in regression.solutions], axis=-2)
    root = row_norms(system.dynamics.impact)[..., None, None] * regression.basis[..., None, :, :]
    return Estimates(regression.terms, values, root, system.df).select(system.shown)


def _joint(system: System, by_equation: Estimates) -> Estimates:
    """Of all the equations, named as `equation.term`."""
    relations, batch = system.relations, by_equation.values.shape[:-2]
    names = [f"{name}.{term}" for name in system.dynamics.names for term in by_equation.names]
    own = len(names)
    names += [] if relations is None else relations.names
    check_distinct(names)
    check_size(len(names), math.prod(batch) * len(names))
    values = by_equation.values.reshape(*batch, own)
    root = kronecker(system.dynamics.impact, system.regression.basis[..., system.shown, :])
    if relations is None:
        return Estimates(names, values, root, system.df)
    whole = np.zeros((*batch, len(names), root.shape[-1] + relations.root.shape[-1]))
    whole[..., :own, : root.shape[-1]] = root
    whole[..., own:, root.shape[-1] :] = relations.root
    return Estimates(names, np.concatenate((values, relations.values), axis=-1), whole, system.df)


def kronecker(left: Floats, right: Floats) -> Floats:
    """Of the last two axes."""
    product = left[..., :, None, :, None] * right[..., None, :, None, :]
    return product.reshape(*left.shape[:-2], left.shape[-2] * right.shape[-2], left.shape[-1] * right.shape[-1])


def _used(system: System) -> Ints:
    """The positions in the sample of the fitted periods, in the order of time."""
    return system.variables.order[-system.regression.nobs :]


def _outcomes(system: System) -> Floats:
    """(..., K, T)."""
    view = system.regression.stacked.factored.view
    return view.shaped(view.data[:, -len(system.dynamics.names) :])


def _fitted_design(system: System) -> Design:
    """The variables, and the outcomes if those are others, in the periods that were fitted."""
    variables, regression, used = system.variables, system.regression, _used(system)
    names, matrix = variables.names, variables.values[..., -len(used) :]
    if tuple(regression.outcomes) != names:
        names, matrix = (*names, *regression.outcomes), np.concatenate((matrix, _outcomes(system)), axis=-2)
    ascending = np.argsort(used, kind="stable")
    design = restricted(variables.design, used[ascending], matrix.take(ascending, axis=-1))
    rounding = np.resize(variables.rounding, len(names))
    return replace(design, names=names, rounding=rounding, exogenous=0, regressors=0)


def _equations(system: System, design: Design, estimates: Estimates, spec: MultivariateSpec) -> list[VariableEquation]:
    regression, include, sigmas = system.regression, as_names(spec.include), row_norms(system.dynamics.impact)

    def by_row(part: str, place: int) -> Floats | None:
        if part not in include:
            return None
        residuals = regression.residuals[..., place, :]
        values = residuals if part == "residuals" else _outcomes(system)[..., place, :] - residuals
        return design.sample.spread(values.take(np.argsort(_used(system)), axis=-1))

    return [
        VariableEquation(
            name=system.dynamics.names[place],
            outcome=regression.outcomes[place],
            coefficients=rows,
            fit=VariableStatistics(r_squared=1 - solution.ssr / solution.total, sigma=sigmas[..., place][()]),
            residuals=by_row("residuals", place),
            fitted=by_row("fitted", place),
        )
        for place, (solution, rows) in enumerate(zip(regression.solutions, split_rows(estimates, spec), strict=True))
    ]
