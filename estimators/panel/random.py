"""Random effects, by feasible generalised least squares."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import leverage
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import transformed_model, transformed_statistics
from estimators.core.records import Number, Test
from estimators.data.table import Table
from estimators.errors import InvalidRequest, NotIdentified
from estimators.formula.encoding import Encoding
from estimators.formula.syntax import Name
from estimators.formula.terms import model_formula
from estimators.notes import Note
from estimators.panel.between import fit_means
from estimators.panel.results import (
    FixedEffectsStatistics,
    PanelResult,
    dynamic_bias_notes,
    panel_report,
    with_correlations,
)
from estimators.panel.structure import Panel, PanelSpec, TransformSpec
from estimators.panel.variation import Variation, squared_correlation
from estimators.runtime.threads import parallel_map


@dataclass(frozen=True, kw_only=True)
class RandomEffectsStatistics(FixedEffectsStatistics):
    """`r_squared`, `sigma` and `ssr` belong to the transformed regression. `rho` is the effects' share of the error
    variance. `theta` is the share of its mean that an entity loses, averaged over entities where it differs."""

    sigma_effects: Number
    sigma_idiosyncratic: Number
    rho: Number
    theta: Number
    theta_min: Number
    theta_max: Number


@dataclass(frozen=True, kw_only=True)
class RandomEffectsResult(PanelResult):
    """Fitted values leave out the entity's effect, so residuals include it."""

    fit: RandomEffectsStatistics


@dataclass(frozen=True, slots=True)
class RandomFit:
    """`fit` is least squares on the rows less `theta` (..., G) times their entity's means.

    `within` is the fixed-effects fit, which has no intercept; `within_columns` (..., p, p) is its triangle with one.
    `pooled` is the fit with no effects. `estimated_variance` is that of the effects, which may be negative.
    """

    panel: Panel
    fit: LinearFit
    within: LinearFit
    within_columns: Floats
    variation: Variation
    pooled: Solution
    estimated_variance: Floats
    theta: Floats


@estimator(TransformSpec)
def random_effects(table: Table, spec: TransformSpec) -> RandomEffectsResult:
    """GLS for an error with an entity component that is uncorrelated with the terms.

    The variances are Swamy and Arora's, in Baltagi and Chang's (1994) form for unbalanced panels. Analytic weights
    divide the idiosyncratic variance. Errors are clustered by entity, with t(G - 1); classical ones use t(n - k).
    """
    spec = clustered_by_entity(spec)
    return random_result(fit_random(table, spec), spec)


def fit_random(table: Table, spec: PanelSpec) -> RandomFit:
    if spec.weight_type == "probability":
        raise InvalidRequest(
            "Random effects read weights as precisions, which sampling weights are not. Use pooled or fixed-effects.",
            field="weight_type",
        )
    panel = Panel.of(table, model_formula(spec.formula, table, effects=False), spec)
    panel.require_repeats()
    design, within = panel.design, _fit_within(panel)
    variation, columns = Variation.absorbed_in(within), within.factored.triangle
    if design.constant:
        means = np.insert(variation.means, 0, 1, axis=-2)
        columns = np.insert(columns, 0, 0, axis=-2)
        variation = Variation(means, row_norms(columns), variation.sizes)
    level = np.sqrt(variation.sizes.sum()) * variation.mean[..., None]
    rows = np.concatenate((level, columns, variation.between), axis=-1)
    common = Factored(rows, constant=False, rounding=design.rounding, before=variation.lengths)
    pooled = common.solve(range(design.regressors))
    if (within.solution.perfect & ~pooled.perfect).any():
        raise NotIdentified(
            f"Within entities, nothing of '{design.names[-1]}' is left unexplained, so the idiosyncratic variance is "
            "zero. Use between or fixed-effects.",
            column=design.names[-1],
        )
    variance = np.where(pooled.perfect, 0, _effects_variance(panel, variation, within.sigma**2))
    ratio = np.maximum(variance, 0) / np.where(pooled.perfect, 1, within.sigma**2)
    theta = 1 - 1 / np.sqrt(1 + variation.sizes * ratio[..., None])
    transformed = dataclasses.replace(design, matrix=_less_means(panel, variation, theta), constant=False)
    fit = fit_linear(transformed, variation.lengths)
    return RandomFit(panel, fit, within, columns, variation, pooled, variance, theta)


def random_result(random: RandomFit, spec: PanelSpec) -> RandomEffectsResult:
    panel = random.panel
    model = transformed_model("random_effects", random.fit, panel.design, spec)
    notes = dynamic_bias_notes(panel, "beside a random effect")
    if (random.estimated_variance < 0).any():
        message = "The variance of the effects came out negative, and was set to zero: this is pooled least squares."
        notes.append(Note("negative_variance", message))
    model = model.adding(tests={"breusch_pagan": _breusch_pagan(random)}, notes=notes)
    return panel_report(RandomEffectsResult, model, panel, random.variation, spec, fit=_statistics(random))


def _fit_within(panel: Panel) -> LinearFit:
    design, skip = panel.design, int(panel.design.constant)
    within = dataclasses.replace(
        design,
        formula=dataclasses.replace(design.formula, effects=((Name(panel.entities.name),),)),
        encoding=Encoding(design.encoding.columns[skip:]),
        matrix=design.matrix[..., skip:, :],
        names=design.names[skip:],
        rounding=design.rounding[skip:],
        exogenous=design.regressors - skip,
        regressors=design.regressors - skip,
        constant=False,
        effects=(panel.entities,),
    )
    return fit_linear(within)


def _effects_variance(panel: Panel, variation: Variation, idiosyncratic: Floats) -> Floats:
    """Equate the sum of squares of the regression on means, each at its entity's weight, with its expectation."""
    sizes = variation.sizes
    design = dataclasses.replace(panel.design, matrix=variation.means, weights=sizes, weight_type="analytic")
    means = fit_means(design, panel, variation)
    loading = (1 - leverage(means.scores(residuals=False), design)) @ sizes
    return (means.solution.ssr - means.df_residual * idiosyncratic) / loading


def _less_means(panel: Panel, variation: Variation, theta: Floats) -> Floats:
    levels, out = panel.design.matrix, np.empty_like(panel.design.matrix)

    def subtract(column: int) -> None:
        shares = (theta * variation.means[..., column, :]).take(panel.entities.codes, axis=-1)
        np.subtract(levels[..., column, :], shares, out=out[..., column, :])

    parallel_map(subtract, range(out.shape[-2]), out.size)
    return out


def _breusch_pagan(random: RandomFit) -> Test:
    """The score test on the pooled residuals, in the form of Baltagi and Li (1990), which allows any sizes."""
    sizes, means, pooled = random.variation.sizes, random.variation.means, random.pooled
    nobs, total = random.panel.design.nobs, sizes.sum()
    sums = sizes * (means[..., -1, :] - np.vecmat(pooled.coefficients, means[..., :-1, :]))
    score = nobs * np.vecdot(sums, sums) / np.where(pooled.perfect, np.nan, pooled.ssr) - total
    return chi_squared_test("the effects have no variance", score**2 / (2 * (sizes @ sizes - total**2 / nobs)), 1)


def _statistics(random: RandomFit) -> RandomEffectsStatistics:
    variation, slopes = random.variation, random.fit.solution.coefficients
    overall = np.concatenate((random.within_columns, variation.between), axis=-1)
    effects = np.maximum(random.estimated_variance, 0)
    idiosyncratic = np.where(random.pooled.perfect, 0, random.within.sigma**2)
    transformed = dataclasses.replace(
        transformed_statistics(random.fit, random.panel.design),
        r_squared_within=squared_correlation(random.within_columns, slopes, variation.noise),
        log_likelihood=None,
    )
    return RandomEffectsStatistics(
        **vars(with_correlations(transformed, slopes, variation, overall)),
        sigma_effects=np.sqrt(effects),
        sigma_idiosyncratic=np.sqrt(idiosyncratic),
        rho=effects / np.where(random.pooled.perfect, np.nan, effects + idiosyncratic),
        theta=random.theta.mean(axis=-1),
        theta_min=random.theta.min(axis=-1),
        theta_max=random.theta.max(axis=-1),
    )
