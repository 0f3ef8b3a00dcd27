"""The one way from a fit to its result."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from estimators.core.inference.estimates import Estimates
from estimators.core.inference.few_clusters import joint_test_notes
from estimators.core.inference.hypotheses import Hypothesis, wald_tests
from estimators.core.inference.lr_lm import likelihood_obstacle, weight_notes, with_lr_and_lm
from estimators.core.records import Listing, Margin, Test, once_a_kind
from estimators.core.report.fit import Fit
from estimators.core.report.margins import MarginOptions, margins
from estimators.core.report.prediction import Prediction, predict
from estimators.core.report.responses import Mean
from estimators.core.report.surface import Population
from estimators.core.spec import InferenceSpec, MarginSpec, ModelSpec
from estimators.errors import EstimandError, InvalidRequest, listing
from estimators.formula.syntax import as_names
from estimators.notes import PERFECT_FIT, Note

Reported = TypeVar("Reported")


def report(kind: type[Reported], fit: Fit, spec: InferenceSpec, /, **own: Any) -> Reported:
    """A result with those of the shared fields that `kind` declares, as `spec` asks, and the model's `own` fields."""
    design, include = fit.design, as_names(spec.include)
    estimates = fit.estimates if fit.shown is None else fit.estimates.select(fit.shown)
    notes = [*fit.notes, *fit.inference.notes]
    tests, hypotheses = _tests(fit, spec, notes)
    shared = {
        "method": fit.method,
        "nobs": fit.nobs,
        "df_residual": fit.df_residual,
        "coefficients": fit.table(fit.shown, spec.level, spec.alternative),
        "vcov": fit.inference.info,
        "tests": tests,
        "hypotheses": hypotheses,
        "covariance": estimates.covariance if "covariance" in include else None,
        "residuals": design.sample.spread(fit.rows.residuals) if "residuals" in include else None,
        "fitted": design.sample.spread(fit.rows.fitted) if "fitted" in include else None,
        "absorbed": design.absorbed or None,
        "source": fit,
        "estimates": estimates,
    }
    if isinstance(spec, ModelSpec) and spec.predict is not None:
        shared["predictions"] = _predictions(fit, spec, notes)
    if "effects" in include:
        if not design.effects or fit.effect_levels is None:
            raise InvalidRequest("include 'effects' needs absorbed effects. Name them after '|'.", field="include")
        if design.trends:
            raise InvalidRequest("Effects with slopes have no table. Enter them as terms with C().", field="include")
        shared["effects"], more = fit.effect_levels()
        notes += more
    if isinstance(spec, MarginSpec):
        shared["margins"] = _margins(fit, spec, notes)
    if fit.bootstrap is not None:
        shared["bootstrap"] = fit.bootstrap.info
        notes += fit.bootstrap.notes
    shared["notes"] = tuple(dict.fromkeys(notes))
    return kind(**{name: shared[name] for name in _fields(kind) & shared.keys()} | own)


def _tests(fit: Fit, spec: InferenceSpec, notes: list[Note]) -> tuple[dict[str, Test], Sequence[Hypothesis] | None]:
    """Of all the slopes and of the hypotheses: by Wald, and by LR and LM where those are valid. Adds to `notes`."""
    estimates, families = fit.estimates, fit.families if spec.hypotheses else {}
    slopes = estimates.estimated(fit.slopes)
    tests = {"f": estimates.select(slopes).wald("all slopes are zero")} if slopes else {}
    hypotheses, untestable = wald_tests(spec.hypotheses, estimates, families, spec.level, spec.alternative, fit.degrees)
    explained = fit.explained or PERFECT_FIT in notes
    if not explained:
        notes += _degenerate_notes(estimates, tests)
    if not (explained and np.isnan(estimates.std_errors).all(axis=-1).any()):
        notes += untestable
    if fit.likelihood is not None:
        obstacle = likelihood_obstacle(fit.inference.info.type, fit.design)
        if slopes and obstacle is None:
            tests["lr"] = fit.likelihood.ratio_test(estimates, slopes)
        if hypotheses is not None:
            hypotheses, more = with_lr_and_lm(hypotheses, estimates, families, fit.likelihood, obstacle)
            notes += more
        notes += weight_notes(fit.inference.info.type, fit.design)
    tests |= fit.tests
    notes += joint_test_notes(estimates, [*tests.values(), *(entry.wald for entry in hypotheses or ())])
    return tests, hypotheses


def _predictions(fit: Fit, spec: ModelSpec, notes: list[Note]) -> Listing[Prediction]:
    assert spec.predict is not None and fit.predictor is not None
    try:
        rows, more = predict(fit.predictor, fit.estimates, spec.predict, spec.keep, spec.on_invalid, spec.level)
    except EstimandError as error:
        # It is about the new data, whichever field of the model it names.
        error.field = "keep" if error.field == "keep" else "predict"
        error.message = f"In predict: {error.message}"
        raise
    notes += more
    return rows


def _margins(fit: Fit, spec: MarginSpec, notes: list[Note]) -> Listing[Margin] | None:
    if spec.margins is None:
        return None
    assert isinstance(fit.mean, Mean)
    fit.design.sample.table.require_single()
    if spec.margins == "predicted" and fit.refusal is not None:
        raise InvalidRequest(fit.refusal, field="margins")
    # Effects only shift a linear mean, so its slopes need none of them.
    shift = fit.shift if spec.margins == "predicted" or not fit.mean.linear else None
    options = MarginOptions(
        margins=spec.margins,
        at=spec.at,
        over=spec.over,
        change=spec.change,
        level=spec.level,
        alternative=spec.alternative,
    )
    population = Population(fit.design.sample, shift, fit.design) if fit.population is None else fit.population()
    rows, more = margins(fit.mean, fit.estimates, population, options)
    notes += more
    return rows


def _degenerate_notes(estimates: Estimates, tests: Mapping[str, Test]) -> list[Note]:
    lost = np.isnan(estimates.std_errors) & ~np.isnan(estimates.values)
    if lost.any():
        names = [estimates.names[position] for position in np.unique(np.nonzero(lost)[-1])]
        message = f"This covariance gives {listing(names)} no usable variance, so inference on them is null."
    elif tests and np.isnan(tests["f"].statistic).any():
        message = "The covariance has less rank than there are slopes, so their joint test is null."
    else:
        return []
    return [Note("degenerate_inference", message)]


@once_a_kind
def _fields(kind: Any) -> frozenset[str]:
    return frozenset(field.name for field in dataclasses.fields(kind))
