"""Logit and probit, by maximum likelihood or nonlinear least squares."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.fit import check_observations
from estimators.core.ml.binary import fit_binary, is_interior
from estimators.core.ml.families import LOGIT, PROBIT, Family, squared_error
from estimators.core.ml.index_model import IndexFit, IndexModel
from estimators.core.ml.outcomes import mentioning_dropped_rows, require_binary
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, exponentiated, likelihood_model
from estimators.core.records import Facts, Number, Rows
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import ROW_PARTS, MarginSpec, Vcov
from estimators.data.table import Table
from estimators.discrete.absorbed_binary import fit_absorbed_binary, incidental_notes, with_effects_alone
from estimators.discrete.dropping import OnSeparation, fit_unseparated, without_constant_groups
from estimators.errors import InvalidRequest, NotConverged
from estimators.formula.design import Design, build_design
from estimators.formula.terms import model_formula
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class BinaryChoiceSpec(MarginSpec):
    """A row is classified as one when its probability is `threshold` or more."""

    parts = (*ROW_PARTS, "effects")

    method: Literal["ml", "nls"] = "ml"
    threshold: float = 0.5
    separated: OnSeparation = "refuse"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.threshold < 1:
            raise InvalidRequest(f"threshold is {self.threshold}. Give a probability in (0, 1).", field="threshold")


@dataclass(frozen=True, kw_only=True)
class BinaryChoiceStatistics(DiscreteStatistics):
    """Under least squares, `ssr` is the minimised sum, and the log-likelihood is taken at those estimates."""

    ssr: Number | None = None


@dataclass(frozen=True, kw_only=True)
class Classification:
    """Outcomes against predictions at `threshold`, as counts of rows or sums of their weights."""

    threshold: float
    true_positive: Number
    false_positive: Number
    true_negative: Number
    false_negative: Number
    accuracy: Number
    sensitivity: Number
    specificity: Number


@dataclass(frozen=True, kw_only=True)
class BinaryChoiceResult(ModelResult):
    """A fitted logit or probit. An odds ratio has its coefficient's test, and that interval exponentiated."""

    fit: BinaryChoiceStatistics
    odds_ratios: Rows | None = None
    classification: Classification
    absorbed: Facts[dict[str, int]] | None = None


@estimator(BinaryChoiceSpec)
def logit(table: Table, spec: BinaryChoiceSpec) -> BinaryChoiceResult:
    """P(y = 1 | x) = 1 / (1 + exp(-x'b)). Inference is normal under `ml`, and t with n - k under `nls`."""
    return _binary_choice("logit", LOGIT, table, spec)


@estimator(BinaryChoiceSpec)
def probit(table: Table, spec: BinaryChoiceSpec) -> BinaryChoiceResult:
    """P(y = 1 | x) = Phi(x'b). Inference is normal under `ml`, and t with n - k under `nls`."""
    return _binary_choice("probit", PROBIT, table, spec)


def _binary_choice(method: str, family: Family, table: Table, spec: BinaryChoiceSpec) -> BinaryChoiceResult:
    formula, narrow = model_formula(spec.formula, table), None
    if formula.effects:
        table.require_single()
        if spec.method == "nls":
            raise InvalidRequest("method 'nls' absorbs no effects. Use 'ml', or enter them with C().", field="method")
        narrow = partial(without_constant_groups, outcome=formula.outcome, terms=formula.effects)
    design = build_design(table, formula, spec, weight_type="probability", narrow=narrow)
    require_binary(design)
    kind, mean = choose_vcov(spec, design), Mean(design.encoding, family.response)
    design, fit, finish = fit_unseparated(design, partial(maximum_likelihood, family=family), spec)
    model, null = fit.model, null_log_likelihood(design, fit.model)
    if spec.method == "ml":
        ssr, value = None, fit.maximum.point.value
        # The test of the slopes keeps the effects, which that null model lacks.
        restricted = partial(with_effects_alone, model) if design.effects else lambda: null
        fitted = likelihood_model(method, design, fit, mean, spec, kind, null=restricted)
    else:
        fit = _least_squares(design, fit)
        ssr, value = -2 * fit.maximum.point.value, model.value(fit.parameters)
        sigma = np.sqrt(ssr / (design.nobs - len(fit.solution.kept)))
        fitted = likelihood_model(method, design, fit, mean, spec, kind, sigma=sigma)
        fitted = fitted.adding(notes=_least_squares_notes(kind, spec))
    fitted = finish(fitted).adding(notes=incidental_notes(design))
    return report(
        BinaryChoiceResult,
        fitted,
        spec,
        fit=BinaryChoiceStatistics(**discrete_statistics(fitted, value, null), ssr=ssr),
        odds_ratios=exponentiated(fitted.table(None, spec.level, spec.alternative)) if family is LOGIT else None,
        classification=_classification(fit, spec.threshold),
    )


def null_log_likelihood(design: Design, model: IndexModel) -> Floats:
    """With an intercept alone, if the design has one or absorbs it; else with every probability at a half."""
    centred = design.constant or bool(design.effects)
    share = model.total(design.y) / model.total_weight if centred else np.full(model.view.batch, 0.5)
    return -model.total_weight * (special.entr(share) + special.entr(1 - share))


def maximum_likelihood(design: Design, family: Family) -> IndexFit:
    check_observations(design, design.regressors)
    with mentioning_dropped_rows(design):
        if design.effects:
            return fit_absorbed_binary(design, family)
        return fit_binary(
            design.matrix,
            design.weights,
            names=design.names,
            constant=design.constant,
            family=family,
            rounding=design.rounding,
        )


def _least_squares(design: Design, likelihood: IndexFit) -> IndexFit:
    """From the ML estimates, which are consistent for the same coefficients: the sum of squares has local minima."""
    model = dataclasses.replace(likelihood.model, family=squared_error(likelihood.model.family))
    fit = dataclasses.replace(likelihood, model=model, maximum=model.climb(likelihood.parameters, 500))
    if not (is_interior(fit) or _is_pinned(design, fit)):
        raise NotConverged(
            "Least squares did not converge. Its loss is bounded, so it can give up on a few rows to fit the others "
            "perfectly. Use method 'ml'.",
            field="method",
        )
    return fit


def _is_pinned(design: Design, fit: IndexFit) -> bool:
    """Whether the rows that are not fitted at zero or one determine every coefficient."""
    design.sample.table.require_single()
    if not fit.maximum.converged:
        return False
    kept, inside = fit.solution.kept.tolist(), fit.model.family.mean(fit.index).slope > 1e-3
    if not inside.any():
        return False
    factored = Factored(design.matrix.compress(inside, axis=1), constant=design.constant, rounding=design.rounding)
    return len(factored.reduce(kept).kept) == len(kept)


def _least_squares_notes(kind: Vcov, spec: BinaryChoiceSpec) -> Iterator[Note]:
    if kind == "classical":
        message = "Classical errors take the variance as constant, and a binary outcome's is not. Set vcov to 'robust'."
        yield Note("heteroskedastic_outcome", message)
    if spec.hypotheses:
        yield Note("wald_only", "Least squares maximises no likelihood, so it has no LR or LM test.")


def _classification(fit: IndexFit, threshold: float) -> Classification:
    model = fit.model
    # A cell with as many ones as zeros sits on the threshold, and rounding must not pick its side.
    predicted = fit.index >= model.family.link(np.asarray(threshold)) - 1e-10
    ones, called, hits = model.total(model.outcome), model.total(predicted), model.total(predicted * model.outcome)
    zeros = model.total_weight - ones
    rejections = zeros - (called - hits)
    return Classification(
        threshold=threshold,
        true_positive=hits,
        false_positive=called - hits,
        true_negative=rejections,
        false_negative=ones - hits,
        accuracy=(hits + rejections) / model.total_weight,
        sensitivity=hits / ones,
        specificity=rejections / zeros,
    )
