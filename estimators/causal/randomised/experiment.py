"""A randomised experiment, with many outcomes and arms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Ints
from estimators.causal.fields import covariate_terms, read_variables
from estimators.causal.randomised.findings import Findings
from estimators.causal.randomised.lin import contrasts
from estimators.causal.randomised.metrics import Metric, Ratio, by_rows, read_metrics
from estimators.causal.randomised.permutation import permutation_p_values
from estimators.causal.randomised.results import (
    ArmEffect,
    ExperimentResult,
    ExperimentVcov,
    PermutationInfo,
)
from estimators.causal.randomised.sample_ratio import sample_ratio
from estimators.causal.randomised.trial import Trial
from estimators.core.estimator import estimator
from estimators.core.inference.adjust import Adjustment, adjusted_p_values
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.records import Alternative, VcovInfo
from estimators.core.report.fit import Fit
from estimators.core.spec import Bootstrap, check_level
from estimators.data.column import Level
from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded, TooFewObservations
from estimators.formula.arms import arms_of, control_of
from estimators.formula.design import DesignSpec, select_rows
from estimators.formula.ordering import RowSpec
from estimators.formula.syntax import Names
from estimators.notes import appended
from estimators.runtime.budget import check_deadline

MOST_PERMUTATIONS = 1_000_000
# Permutations, times the rows that each is fitted on, over all arms.
_MOST_REASSIGNED = 10**10
_UNKNOWN = Estimates(("effect", "lift"), np.full(2, np.nan), np.full((2, 1), np.nan))


@dataclass(frozen=True, kw_only=True)
class ExperimentSpec(RowSpec):
    """`control` defaults to the first sorted arm, and `shares` to equal ones. `strata` and `seed` are for
    `permutations`."""

    outcomes: Names = ()
    treatment: str
    control: Level | None = None
    ratios: Sequence[Ratio] = ()
    covariates: Names = ()
    cluster: Names = ()
    shares: Mapping[str, float] | None = None
    adjust: Adjustment = "none"
    permutations: int | None = None
    strata: str | None = None
    seed: int = 0
    level: float = 0.95
    alternative: Alternative = "two_sided"
    bootstrap: Bootstrap | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        if self.permutations is not None and not 1 <= self.permutations <= MOST_PERMUTATIONS:
            raise InvalidRequest(f"Give from 1 to {MOST_PERMUTATIONS:,} permutations.", field="permutations")
        if self.seed < 0:
            raise InvalidRequest("seed is negative. Give zero or more.", field="seed")
        if self.bootstrap is not None:
            message = "An experiment has no wild bootstrap. Set its type to 'pairs', or use permutations."
            raise InvalidRequest(message, field="bootstrap")


@estimator(ExperimentSpec)
def experiment(table: Table, spec: ExperimentSpec) -> ExperimentResult:
    """Each arm less the control, from the two arms' rows alone and, with covariates, by Lin's regression.

    Errors are HC2 with t(n - k), or clustered with t(G - 1). Each outcome drops only its own missing rows.
    """
    table.require_single()
    metrics = read_metrics(table, spec.outcomes, spec.ratios, spec.treatment)
    trial = _trial(table, spec, metrics)
    sample, units = trial.sample, trial.units(trial.design)
    test, ratio_notes = sample_ratio(trial.arms, units, spec.shares)
    found = _compare(trial, metrics, spec, _strata(table, trial, spec))
    effects = _adjusted([row for rows in found.effects.values() for row in rows], spec.adjust)
    notes = (*ratio_notes, *sample.notes, *found.notes)
    if all(math.isnan(row.estimate) for row in effects):
        raise TooFewObservations(f"No arm can be compared with the control.{appended(notes)}", field="outcomes")
    p_values = (row.p_value if row.adjusted_p_value is None else row.adjusted_p_value for row in effects)
    clusters = {groups.name: groups.count for groups in trial.design.clusters}
    vcov = ExperimentVcov(type="cluster" if clusters else "HC2", clusters=clusters or None)
    permutations = None
    if spec.permutations is not None:
        reassigned = "rows" if units is None else units.name
        permutations = PermutationInfo(draws=spec.permutations, seed=spec.seed, reassigned=reassigned)
    return ExperimentResult(
        source=_source(trial, effects, vcov),
        method="experiment",
        nobs=sample.size,
        treatment=trial.arms.name,
        control=trial.arms.levels[trial.control],
        discoveries=sum(bool(p_value <= 1 - spec.level) for p_value in p_values),
        effects=effects,
        lifts=[row for rows in found.lifts.values() for row in rows],
        arms=[row for rows in found.arms.values() for row in rows],
        outcomes=found.outcomes,
        vcov=vcov,
        tests={"sample_ratio": test},
        permutations=permutations,
        notes=notes,
    )


def _trial(table: Table, spec: ExperimentSpec, metrics: Sequence[Metric]) -> Trial:
    nodes = read_variables(table, treatment=spec.treatment)
    outcomes = dict(metric.parts[0] for metric in metrics)
    covariates = covariate_terms(table, spec.covariates, nodes | outcomes)
    rows = DesignSpec(
        where=spec.where, entity=spec.entity, time=spec.time, frequency=spec.frequency, cluster=spec.cluster
    )
    sample, clusters = select_rows(table, rows, nodes.items())
    arms = arms_of(sample, nodes["treatment"])
    return Trial(sample, nodes["treatment"], arms, control_of(arms, spec.control), covariates, clusters)


def _strata(table: Table, trial: Trial, spec: ExperimentSpec) -> Ints | None:
    """None without permutations."""
    node = None
    if spec.strata is not None:
        node = read_variables(table, treatment=spec.treatment, strata=spec.strata)["strata"]
    if spec.permutations is None:
        return None
    rows = trial.sample.size + (trial.arms.count - 2) * int(trial.arms.sizes[trial.control])
    if rows * spec.permutations > _MOST_REASSIGNED:
        raise LimitExceeded(
            f"{spec.permutations:,} permutations of {rows:,} rows pass the limit of {_MOST_REASSIGNED:,} in all. Use "
            f"{_MOST_REASSIGNED // rows:,} or fewer, or none: with this many rows the t test is accurate.",
            field="permutations",
        )
    return trial.strata(node)


def _compare(trial: Trial, metrics: Sequence[Metric], spec: ExperimentSpec, strata: Ints | None) -> Findings:
    found, codes = Findings(trial, metrics, spec.level, spec.alternative), trial.arms.codes
    for present, own in by_rows(metrics, trial.sample):
        rows = present & trial.has_covariates
        sizes = found.add_means(rows, own)
        for arm in trial.others:
            check_deadline()
            estimates, p_values = [_UNKNOWN] * len(own), np.full(len(own), np.nan)
            if sizes[arm] and sizes[trial.control]:
                inside = rows if trial.arms.count == 2 else rows & ((codes == arm) | (codes == trial.control))
                pair = trial.pair(arm, inside, own)
                fitted = contrasts(pair, pair.treated)
                found.add_notes(pair, fitted)
                estimates = [fitted.effect_and_lift(place) for place in range(len(own))]
                if strata is not None and spec.permutations is not None:
                    units = trial.units(pair.design)
                    p_values = permutation_p_values(
                        pair, fitted, units, strata[inside], spec.permutations, spec.seed, spec.alternative
                    )
            for metric, estimated, p_value in zip(own, estimates, p_values.tolist(), strict=True):
                found.add_effect(arm, metric, estimated, None if spec.permutations is None else p_value)
    return found


def _adjusted(effects: list[ArmEffect], method: Adjustment) -> list[ArmEffect]:
    if method == "none":
        return effects
    p_values = adjusted_p_values(np.array([row.p_value for row in effects]), np.zeros(len(effects)), method)
    return [replace(row, adjusted_p_value=value) for row, value in zip(effects, p_values.tolist(), strict=True)]


def _source(trial: Trial, effects: Sequence[ArmEffect], vcov: ExperimentVcov) -> Fit:
    """The effects come from separate regressions, and so have no joint covariance."""
    names = [f"{row.outcome}: {row.term}" for row in effects]
    estimates = Estimates(names, np.array([row.estimate for row in effects]), np.full((len(effects), 1), np.nan))
    inference, nobs = Inference(estimates, VcovInfo(type=vcov.type, df=math.inf), ()), trial.sample.size
    return Fit(
        method="experiment",
        design=trial.design,
        inference=inference,
        nobs=nobs,
        df_residual=nobs - trial.arms.count,
        notes=(),
        separable=True,
        draw_options={"permutations": None},
    )
