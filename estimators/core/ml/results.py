"""The result of an index model, with everything that its shared options ask for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import rank_notes
from estimators.core.ml.index_model import IndexFit
from estimators.core.ml.lr_lm import (
    Likelihood,
    LikelihoodStatistics,
    likelihood_obstacle,
    three_tests,
    weight_notes,
)
from estimators.core.records import Listing, Number, extended
from estimators.core.report.margins import Curve, margins
from estimators.core.report.prediction import Absorbing, linear_index
from estimators.core.report.results import ModelResult, Prediction, model_result
from estimators.core.spec import InferenceSpec, MarginSpec, Vcov
from estimators.errors import blame
from estimators.formula.design import Design
from estimators.formula.syntax import as_names
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class DiscreteStatistics(LikelihoodStatistics):
    """`pseudo_r_squared` is McFadden's: one less the ratio of the log-likelihood to `null_log_likelihood`."""

    null_log_likelihood: Number
    pseudo_r_squared: Number


def index_inference(design: Design, fit: IndexFit, scores: Scores, kind: Vcov, spec: InferenceSpec) -> Inference:
    values = np.where(fit.mapping.any(axis=-1), fit.coefficients, np.nan)
    return infer(design.terms, values, scores, design, kind, spec.hac_lags)


def likelihood_scores(fit: IndexFit, kind: Vcov, parameters: int) -> Scores:
    """Classical errors need no scores, which saves a pass over the rows."""
    model = fit.model
    if kind == "classical":
        return Scores(model.view, None, fit.whitener, fit.basis, parameters)
    slopes = model.index(fit.parameters)

    def differentiate(rows: slice) -> None:
        slopes[..., rows] = model.family.terms(model.outcome[..., rows], slopes[..., rows])[1]

    model.over_rows(differentiate)
    return Scores(model.scored(fit.maximum.point), slopes, fit.whitener, fit.basis, parameters)


def index_result(
    method: str,
    design: Design,
    fit: IndexFit,
    inference: Inference,
    spec: MarginSpec,
    *,
    parameters: int,
    curve: Curve,
    absorbing: Absorbing | None = None,
) -> ModelResult:
    """All that does not need a likelihood. `parameters` counts absorbed effects too."""
    result = model_result(
        method,
        inference,
        spec,
        nobs=design.nobs,
        df_residual=design.nobs - parameters,
        slopes=design.slopes,
        families=design.encoding.families if spec.hypotheses else None,
        notes=[*design.notes, *rank_notes(design, fit.solution)],
    )
    rows, margin_notes = margins(design, result.estimates, spec, curve)
    predictions, prediction_notes = _predictions(design, fit, result.estimates, spec, curve, absorbing)
    include = as_names(spec.include)
    return extended(
        result,
        ModelResult,
        margins=rows,
        predictions=predictions,
        residuals=design.sample.spread(design.y - fit.fitted) if "residuals" in include else None,
        fitted=design.sample.spread(fit.fitted) if "fitted" in include else None,
        notes=(*result.notes, *margin_notes, *prediction_notes),
    )


def with_likelihood_tests(result: ModelResult, design: Design, fit: IndexFit, null_value: Number | None) -> ModelResult:
    """Add LR and LM. `null_value` is the objective with all slopes zero, or None to have that model fitted."""
    model, value, tests = fit.model, fit.maximum.point.value, dict(result.tests)
    likelihood = Likelihood(model.at, fit.parameters, value, fit.mapping, fit.whitener, model.scale, model.tolerance)
    slopes = result.estimates.estimated(design.slopes)
    if slopes and likelihood_obstacle(result.vcov.type, design) is None:
        null = "all slopes are zero"
        if null_value is None:
            picked = np.eye(design.regressors)[slopes]
            null_value = likelihood.restricted(picked, fit.coefficients[..., slopes], null).checked().point.value
        tests["lr"] = chi_squared_test(null, np.maximum(2 * (value - null_value), 0), len(slopes))
    hypotheses, notes = three_tests(result, likelihood, design, design.encoding.families if result.hypotheses else {})
    notes = [*result.notes, *notes, *weight_notes(result.vcov.type, design)]
    return extended(result, ModelResult, tests=tests, hypotheses=hypotheses, notes=tuple(notes))


def _predictions(
    design: Design, fit: IndexFit, estimates: Estimates, spec: MarginSpec, curve: Curve, absorbing: Absorbing | None
) -> tuple[Listing[Prediction] | None, Sequence[Note]]:
    """Intervals are the index's, taken through the curve, so they stay inside the range of the mean."""
    if spec.predict is None:
        return None, ()
    needs = () if curve.offset is None else (curve.offset,)
    index = linear_index(design, estimates, fit.solution.aliases, spec.predict, absorbing, needs)
    with blame("predict"):
        offset = 0.0 if curve.offset is None else index.sample.numbers(curve.offset)
    with np.errstate(over="ignore", invalid="ignore"):
        mean, slope, _ = curve.function(index.values + offset)
        low, high = (curve.function(bound + offset)[0] for bound in index.bounds(spec.level))
        return index.listing(estimate=mean, std_error=slope * index.errors, conf_low=low, conf_high=high), index.notes
