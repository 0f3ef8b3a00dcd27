"""The average effect of a 0/1 treatment that is as good as random among rows with the same covariates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.causal.observational import equations
from estimators.causal.observational.diagnostics import ArmOverlap, TermBalance, balance_of, overlap_of
from estimators.causal.observational.matching import match
from estimators.causal.observational.propensity import Propensity
from estimators.causal.observational.study import CONTROL, TREATED, Study, read_design
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.scores import Scores
from estimators.core.records import ByRow, Listing, VcovInfo
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import InferenceSpec
from estimators.data.column import largest_magnitude
from estimators.data.table import Table
from estimators.errors import InvalidRequest, listing
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding
from estimators.formula.syntax import Names, as_names
from estimators.notes import Note

MOST_NEIGHBOURS = 1000
_NO_BOOTSTRAP = (
    "The bootstrap is not valid for matching (Abadie and Imbens, 2008), whose own error already allows for the "
    "matches. Remove bootstrap, or use method 'doubly_robust'."
)


@dataclass(frozen=True, kw_only=True)
class TreatmentEffectSpec(InferenceSpec):
    """`trim` drops the rows whose propensity score is nearer than that to 0 or 1. `weights` are sampling weights."""

    parts = ("propensity",)

    vcov: None = field(default=None, init=False)
    hac_lags: None = field(default=None, init=False)
    outcome: str
    treatment: str
    covariates: Names = ()
    estimand: Literal["ate", "att"] = "ate"
    method: Literal["doubly_robust", "weighting", "regression", "matching"] = "doubly_robust"
    trim: float | None = None
    neighbours: int = 1
    bias_correction: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trim is not None and not 0 <= self.trim < 0.5:
            raise InvalidRequest(f"trim is {self.trim:g}. Give a score below 0.5, such as 0.1.", field="trim")
        if not 1 <= self.neighbours <= MOST_NEIGHBOURS:
            raise InvalidRequest(f"Give from 1 to {MOST_NEIGHBOURS:,} neighbours.", field="neighbours")
        if self.weight_type not in (None, "probability"):
            raise InvalidRequest("These weights are sampling weights. Remove weight_type.", field="weight_type")
        if self.method == "matching" and (self.weights is not None or self.cluster):
            name = "cluster" if self.cluster else "weights"
            raise InvalidRequest(f"Matching takes no {name}. Remove it, or use method 'doubly_robust'.", field=name)
        if self.method != "matching" and (self.neighbours != 1 or self.bias_correction):
            name = "bias_correction" if self.bias_correction else "neighbours"
            raise InvalidRequest(f"{name} belongs to matching. Remove it, or set method to 'matching'.", field=name)


@dataclass(frozen=True, kw_only=True)
class TreatmentEffectResult(ModelResult):
    """The one row of `coefficients` is named by the estimand. `propensity` lines up with the input rows."""

    balance: Listing[TermBalance]
    overlap: Sequence[ArmOverlap]
    propensity: ByRow | None = None


@estimator(TreatmentEffectSpec)
def treatment_effect(table: Table, spec: TreatmentEffectSpec) -> TreatmentEffectResult:
    """The average effect over all rows (`ate`) or the treated (`att`), if the covariates hold all that drives both the
    treatment and the outcome. Inference is normal, and allows for the fitted propensity score and regressions."""
    table.require_single()
    study, propensity = _overlapping_rows(table, spec)
    design, scores = study.design, propensity.scores
    inference, balancing = _estimate(study, propensity, spec)
    fit = Fit(
        method=spec.method,
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=design.nobs - len(propensity.kept) - 1,
        notes=[*design.notes, *_collinear_notes(study, propensity.kept), *propensity.notes],
        per_row=lambda: PerRow(scores, design.matrix[-2] - scores),
        no_resampling=_NO_BOOTSTRAP if spec.method == "matching" else None,
    )
    return report(
        TreatmentEffectResult,
        fit,
        spec,
        balance=balance_of(study, balancing),
        overlap=overlap_of(study, scores, balancing),
        propensity=design.sample.spread(scores) if "propensity" in as_names(spec.include) else None,
    )


def _overlapping_rows(table: Table, spec: TreatmentEffectSpec) -> tuple[Study, Propensity]:
    def scored(design: Design) -> Propensity:
        study = Study(design, on_treated=spec.estimand == "att")
        for arm in (TREATED, CONTROL):
            study.require_rows(arm, 2, "an error")
        return Propensity.of(study)

    fields = spec.outcome, spec.treatment, spec.covariates
    propensity = scored(read_design(table, spec, *fields))
    if spec.trim:
        inside, note = propensity.trimming(spec.trim)
        if not inside.all():
            propensity = scored(read_design(table, spec, *fields, trimming=(inside, note)))
    propensity.require_overlap()
    return propensity.study, propensity


def _estimate(study: Study, propensity: Propensity, spec: TreatmentEffectSpec) -> tuple[Inference, Floats | None]:
    """With the weights that balance the arms, if the method has some."""
    if spec.method == "matching":
        matched = match(study, propensity.kept, spec.neighbours, spec.bias_correction)
        # Beside this yardstick, an error that is only the outcome's rounding counts as none.
        reference = np.full((1, 1), 1e-7 * (largest_magnitude(study.design.y) or 1.0))
        error = np.sqrt([[matched.variance]])
        estimates = Estimates([spec.estimand], np.array([matched.estimate]), error, reference=reference)
        return Inference(estimates, VcovInfo(type="abadie_imbens", df=math.inf), ()), matched.balancing
    if spec.method == "regression":
        return _sandwich(study.design, spec.estimand, equations.regression(study, propensity)), None
    balancing = equations.balancing_weights(study, propensity)
    solve = equations.weighting if spec.method == "weighting" else equations.doubly_robust
    return _sandwich(study.design, spec.estimand, solve(study, propensity, balancing)), balancing


def _sandwich(design: Design, name: str, solved: equations.Solved) -> Inference:
    """The influence is the score of a model with one parameter. As in Stata, there is no small-sample factor."""
    # Notes on clusters are about the treatment alone.
    treatment = replace(
        design,
        encoding=Encoding(design.encoding.columns[-1:]),
        matrix=design.matrix[-2:],
        names=design.names[-2:],
        rounding=design.rounding[-2:],
        exogenous=1,
        regressors=1,
        constant=False,
        weights=None,
        weight_type=None,
    )
    scores = Scores.of_influence(solved.influence[None], largest_magnitude(design.y) or 1.0)
    return infer([name], np.array([solved.estimate]), scores, treatment, "cluster" if design.clusters else "HC0")


def _collinear_notes(study: Study, kept: Sequence[int]) -> list[Note]:
    dropped = [name for column, name in enumerate(study.design.names[: study.width]) if column not in kept]
    return [Note("collinear", f"Dropped {listing(dropped)}: collinear with earlier covariates.")] if dropped else []
