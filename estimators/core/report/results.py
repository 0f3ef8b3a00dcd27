"""The result that models share, and the parts of it that come from the estimates alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from estimators.core.inference.covariance import Inference, VcovInfo
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis, wald_tests
from estimators.core.records import INTERNAL, Interval, Listing, Matrix, Number, Rows, Test, Vector
from estimators.core.spec import InferenceSpec
from estimators.data.column import Level
from estimators.errors import listing
from estimators.formula.syntax import as_names
from estimators.notes import Note


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction(Interval):
    """The mean at a row of new data; under classical errors, also the interval for a new observation."""

    prediction_low: Number | None = None
    prediction_high: Number | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class EffectLevel:
    """The intercept of one level of an absorbed effect, with its classical error."""

    level: Level
    estimate: Number
    std_error: Number


@dataclass(frozen=True, kw_only=True)
class ModelResult:
    """What every fitted model reports."""

    method: str
    nobs: int
    df_residual: int
    coefficients: Rows
    vcov: VcovInfo
    tests: Mapping[str, Test]
    hypotheses: Sequence[Hypothesis] | None = None
    margins: Rows | None = None
    predictions: Listing[Prediction] | None = None
    covariance: Matrix | None = None
    residuals: Vector | None = None
    fitted: Vector | None = None
    effects: Mapping[str, Listing[EffectLevel]] | None = None
    notes: Sequence[Note]
    estimates: Estimates = field(metadata=INTERNAL, repr=False)


def model_result(
    method: str,
    inference: Inference,
    spec: InferenceSpec,
    *,
    nobs: int,
    df_residual: int,
    slopes: Sequence[int],
    families: Mapping[str, Sequence[str]] | None = None,
    notes: Sequence[Note] = (),
) -> ModelResult:
    """The table, the test of all `slopes`, the hypotheses and the covariance. A model adds its own with `extended`."""
    estimates, notes = inference.estimates, [*notes, *inference.notes]
    tested = estimates.estimated(slopes)
    tests = {"f": estimates.select(tested).wald("all slopes are zero")} if tested else {}
    hypotheses, untestable = wald_tests(spec.hypotheses, estimates, families, spec.level, spec.alternative)
    if not any(note.code == "perfect_fit" for note in notes):
        notes += [*_degenerate_notes(estimates, tests), *untestable]
    return ModelResult(
        method=method,
        nobs=nobs,
        df_residual=df_residual,
        coefficients=estimates.rows(spec.level, spec.alternative),
        vcov=inference.info,
        tests=tests,
        hypotheses=hypotheses,
        covariance=estimates.covariance if "covariance" in as_names(spec.include) else None,
        notes=tuple(notes),
        estimates=estimates,
    )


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
