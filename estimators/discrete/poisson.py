"""Poisson regression, with an offset and absorbed effects."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.effect_estimates import level_values, recover_effects
from estimators.core.linear.fit import LinearFit, check_observations, fit_linear
from estimators.core.linear.results import LINEAR_PARTS, model_formula
from estimators.core.ml.families import POISSON
from estimators.core.ml.index_model import IndexFit, kept_columns
from estimators.core.ml.lr_lm import criteria
from estimators.core.ml.outcomes import mentioning_dropped_rows, require_counts, require_variation
from estimators.core.ml.results import (
    DiscreteStatistics,
    index_inference,
    index_result,
    likelihood_scores,
    with_likelihood_tests,
)
from estimators.core.records import Listing, Number, extended
from estimators.core.report.margins import Curve
from estimators.core.report.prediction import Absorbing
from estimators.core.report.results import EffectLevel, ModelResult
from estimators.core.spec import MarginSpec, estimator
from estimators.data.table import Table
from estimators.discrete.count_models import AbsorbedCountModel, CountModel
from estimators.discrete.count_separation import identified_columns, without_empty_groups
from estimators.errors import InvalidRequest, blame
from estimators.formula.design import Design, build_design
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name, Node
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class PoissonSpec(MarginSpec):
    """`offset` is an expression on the log scale, which enters the index with a coefficient of one."""

    offset: str | None = None


@dataclass(frozen=True, kw_only=True)
class PoissonStatistics(DiscreteStatistics):
    """`deviance` is twice the log-likelihood lost against a perfect fit."""

    deviance: Number


@dataclass(frozen=True, kw_only=True)
class PoissonResult(ModelResult):
    """A fitted Poisson regression. `absorbed` counts the levels of each absorbed effect."""

    fit: PoissonStatistics
    absorbed: dict[str, int] | None = None


@estimator(PoissonSpec)
def poisson(table: Table, spec: PoissonSpec) -> PoissonResult:
    """E(y | x) = exp(x'b + effects + offset), for any outcome that is not negative.

    Only that mean need be right, so errors are robust by default (Gourieroux, Monfort and Trognon, 1984).
    """
    include = spec.included(LINEAR_PARTS)
    design, offset = _design(table, spec)
    if "effects" in include and not design.effects:
        raise InvalidRequest("include 'effects' needs absorbed effects. Name them after '|'.", field="include")
    kind = choose_vcov(spec, design, "robust")
    model, fit, count = _fit(design, offset)
    scores = dataclasses.replace(
        likelihood_scores(fit, kind, count), outcome_unit=np.minimum(design.y.mean(axis=-1), 1)
    )
    inference = index_inference(design, fit, scores, kind, spec)
    curve, absorbing, effects, notes = Curve(POISSON.curve, offset), None, None, list[Note]()
    if isinstance(model, AbsorbedCountModel):
        if spec.margins is not None:
            curve = dataclasses.replace(curve, effects=_without_offset(fit) - fit.coefficients @ design.x)
        if spec.predict is not None or "effects" in include:
            working = _working_regression(design, model, fit)
            assert working.absorbed is not None
            absorbing = Absorbing(level_values(working), [levels[:-1] for levels in working.absorbed.levels])
            effects, notes = _effects(working) if "effects" in include else (None, [])
    result = index_result("poisson", design, fit, inference, spec, parameters=count, curve=curve, absorbing=absorbing)
    null = _null_value(model, design)
    result = with_likelihood_tests(result, design, fit, None if design.effects else null)
    return extended(
        result,
        PoissonResult,
        fit=_statistics(model, fit.maximum.point.value, null, count, design.nobs),
        absorbed={effect.name: effect.count for effect in design.effects} or None,
        effects=effects,
        notes=(*result.notes, *notes),
    )


def _design(table: Table, spec: PoissonSpec) -> tuple[Design, Node | None]:
    formula, offset, narrow = model_formula(spec.formula, table), None, None
    if spec.offset is not None:
        with blame("offset"):
            offset = Name(spec.offset) if spec.offset in table else parse_expression(spec.offset)
    if formula.effects:
        table.require_single()
        narrow = partial(without_empty_groups, formula=formula, singletons=spec.drop_singletons is not False)
    needs = [] if offset is None else [("offset", offset)]
    design = build_design(table, formula, spec, needs=needs, weight_type="probability", narrow=narrow)
    require_counts(design)
    require_variation(design)
    check_observations(design, design.regressors)
    return design, offset


def _fit(design: Design, offset: Node | None) -> tuple[CountModel, IndexFit, int]:
    """The model, its fit, and the number of its parameters."""
    with blame("offset"):
        exposure = None if offset is None else design.sample.numbers(offset)
    with mentioning_dropped_rows(design):
        solution = identified_columns(design)
    # Only what the solve says of the columns is needed, and it holds an absorbed copy of them.
    plain = View.of(design.matrix)
    solution = dataclasses.replace(solution, view=plain, instruments=plain)
    (view, mapping), count = kept_columns(solution, design.constant), len(solution.kept)
    model: CountModel
    if design.effects:
        effects = Effects(design.effects)
        model = AbsorbedCountModel(POISSON, view.centred(), design.y, design.weights, exposure, effects=effects)
        count += effects.parameters
        check_observations(design, count)
        start = model.start()
    else:
        check_observations(design, count)
        model, start = CountModel(POISSON, view, design.y, design.weights, exposure), np.zeros((*view.batch, count))
        if design.constant:
            start[..., 0] = model.level()
        start = model.improved(start)
    mend = "Look for extreme values in the regressors, and check that any offset is on the log scale."
    return model, IndexFit(model, model.climb(start).checked(mend), solution, mapping), count


def _without_offset(fit: IndexFit) -> Floats:
    return fit.index if fit.model.offset is None else fit.index - fit.model.offset


def _working_regression(design: Design, model: AbsorbedCountModel, fit: IndexFit) -> LinearFit:
    """The weighted regression that a last Newton step amounts to. Its coefficients and effects are the model's."""
    (_, residuals, weights), matrix = model.working_rows(fit.parameters), design.matrix.copy()
    matrix[-1] = _without_offset(fit) + residuals
    return fit_linear(dataclasses.replace(design, matrix=matrix, weights=weights, weight_type="analytic"))


def _effects(working: LinearFit) -> tuple[dict[str, Listing[EffectLevel]], list[Note]]:
    """The likelihood fixes the variance that the regression estimates, so its errors are divided by sigma."""
    effects, notes = recover_effects(working)
    return {
        name: Listing(EffectLevel, **{**levels.columns, "std_error": levels.columns["std_error"] / working.sigma})
        for name, levels in effects.items()
    }, notes


def _null_value(model: CountModel, design: Design) -> Floats:
    """The objective with the offset and an intercept, if the model has one or absorbs it."""
    level = model.level()[..., None] if design.constant or design.effects else np.zeros(1)
    index = np.broadcast_to(level if model.offset is None else level + model.offset, model.outcome.shape)
    with np.errstate(over="ignore"):
        return _total(model, lambda rows: POISSON.terms(model.outcome[..., rows], index[..., rows])[0])


def _statistics(model: CountModel, value: Floats, null: Floats, parameters: int, nobs: int) -> PoissonStatistics:
    """`value` and `null` are objectives, which leave out the log-likelihood of a perfect fit."""
    perfect = _total(model, lambda rows: _perfect_fit(model.outcome[..., rows]))
    return PoissonStatistics(
        **criteria(value + perfect, parameters, nobs),
        null_log_likelihood=null + perfect,
        pseudo_r_squared=1 - (value + perfect) / (null + perfect),
        deviance=np.maximum(-2 * value, 0),
    )


def _perfect_fit(y: Floats) -> Floats:
    return y * np.log(y + (y == 0)) - y - special.gammaln(y + 1)


def _total(model: CountModel, values: Callable[[slice], Floats]) -> Floats:
    return np.sum(model.over_rows(lambda rows: model.total(values(rows), rows)), axis=0)
