"""A randomised experiment, with many outcomes and arms."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.fields import covariate_terms, read_variables
from estimators.causal.randomised.lin import Contrasts, Pair, contrasts
from estimators.causal.randomised.metrics import Metric, Ratio, by_rows, read_metrics
from estimators.causal.randomised.permutation import permutation_p_values
from estimators.causal.randomised.results import (
    ArmEffect,
    ArmMean,
    ExperimentResult,
    ExperimentVcov,
    OutcomeSummary,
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
from estimators.errors import InvalidRequest, LimitExceeded, TooFewObservations, listing
from estimators.formula.arms import arms_of, control_of
from estimators.formula.design import DesignSpec, select_rows
from estimators.formula.ordering import RowSpec
from estimators.formula.syntax import Names
from estimators.notes import Note, NoteCode, appended, counted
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


@dataclass
class _Findings:
    """Lists by outcome. `remarks` has what each note is about, so that many outcomes share one."""

    effects: dict[str, list[ArmEffect]]
    lifts: dict[str, list[ArmEffect]]
    arms: dict[str, list[ArmMean]]
    notes: dict[tuple[NoteCode, str], Note] = field(default_factory=dict)
    remarks: dict[tuple[NoteCode, str], dict[str, None]] = field(default_factory=dict)

    def remark(self, code: NoteCode, template: str, subject: str) -> None:
        self.remarks.setdefault((code, template), {})[subject] = None

    def all_notes(self) -> Iterator[Note]:
        yield from self.notes.values()
        for (code, template), subjects in self.remarks.items():
            yield Note(code, template.format(listing(subjects)))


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
    notes = (*ratio_notes, *sample.notes, *found.all_notes())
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
        outcomes=[
            OutcomeSummary(outcome=name, nobs=sum(row.nobs for row in rows), control_mean=rows[trial.control].mean)
            for name, rows in found.arms.items()
        ],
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


def _compare(trial: Trial, metrics: Sequence[Metric], spec: ExperimentSpec, strata: Ints | None) -> _Findings:
    names, codes = [metric.name for metric in metrics], trial.arms.codes
    found = _Findings({name: [] for name in names}, {name: [] for name in names}, {name: [] for name in names})
    for present, own in by_rows(metrics, trial.sample):
        rows = present & trial.has_covariates
        sizes, means = trial.raw_means(rows, own)
        for metric, values in zip(own, means, strict=True):
            found.arms[metric.name] = [
                ArmMean(outcome=metric.name, arm=arm, nobs=size, mean=mean)
                for arm, size, mean in zip(trial.arms.levels, sizes.tolist(), values.tolist(), strict=True)
            ]
        if lost := len(rows) - int(sizes.sum()):
            cause = "it" if trial.has_covariates.all() else "it or a covariate"
            template = f"For {{}}, dropped {counted(lost, 'row')} where {cause} is missing."
            for metric in own:
                found.remark("rows_dropped", template, metric.name)
        for arm in trial.others:
            check_deadline()
            inside = rows if trial.arms.count == 2 else rows & ((codes == arm) | (codes == trial.control))
            estimates, p_values = [_UNKNOWN] * len(own), None if strata is None else np.full(len(own), np.nan)
            if sizes[arm] and sizes[trial.control]:
                estimates, p_values = _against_control(trial, arm, inside, own, spec, strata, found)
            for place, metric in enumerate(own):
                p_value = None if p_values is None else float(p_values[place])
                _record(found, trial, arm, metric, estimates[place], p_value, spec)
    return found


def _against_control(
    trial: Trial,
    arm: int,
    rows: Bools,
    metrics: Sequence[Metric],
    spec: ExperimentSpec,
    strata: Ints | None,
    found: _Findings,
) -> tuple[list[Estimates], Floats | None]:
    """Each metric's effect and lift, and their permutation p-values."""
    pair = trial.pair(arm, rows, metrics)
    fitted = contrasts(pair, pair.treated)
    # Outcomes with different gaps would each repeat a note, with counts of their own.
    for note in fitted.notes:
        found.notes.setdefault((note.code, trial.term(arm) if note.code == "few_treated_clusters" else ""), note)
    _remark_on_rank(found, pair, fitted)
    estimates = [fitted.effect_and_lift(place) for place in range(len(metrics))]
    if strata is None or spec.permutations is None:
        return estimates, None
    units = trial.units(pair.design)
    return estimates, permutation_p_values(
        pair, fitted, units, strata[rows], spec.permutations, spec.seed, spec.alternative
    )


def _remark_on_rank(found: _Findings, pair: Pair, fitted: Contrasts) -> None:
    kept = set(fitted.kept.tolist())
    for place, name in enumerate(pair.names):
        if 2 + place not in kept:
            found.remark("collinear", "Dropped {} wherever it is constant, or collinear with earlier covariates.", name)
        elif 2 + len(pair.names) + place not in kept:
            template = "Where {} is constant or collinear within one arm, that arm takes the other's slope."
            found.remark("collinear", template, name)


def _record(
    found: _Findings,
    trial: Trial,
    arm: int,
    metric: Metric,
    estimates: Estimates,
    permutation_p_value: float | None,
    spec: ExperimentSpec,
) -> None:
    if metric.is_ratio and not trial.clusters:
        estimates = replace(estimates, df=math.inf)
    table = estimates.rows(spec.level, spec.alternative).columns
    effect, lift = (
        ArmEffect(
            outcome=metric.name,
            arm=trial.arms.levels[arm],
            term=trial.term(arm),
            df=estimates.df,
            **{name: column[place] for name, column in table.items() if name != "term"},
        )
        for place in range(2)
    )
    found.effects[metric.name].append(replace(effect, permutation_p_value=permutation_p_value))
    found.lifts[metric.name].append(lift)
    subject = f"{metric.name}: {trial.term(arm)}"
    if math.isnan(effect.estimate):
        template = "There is no effect for {}: the arm or the control has no rows, or a denominator that sums to zero."
        found.remark("not_estimable", template, subject)
    elif math.isnan(lift.estimate):
        found.remark("not_estimable", "The control's mean of {} is zero, so there is no lift.", metric.name)
    if any(math.isnan(row.std_error) and not math.isnan(row.estimate) for row in (effect, lift)):
        if estimates.blind is not None:
            template = (
                "The covariates single out a row, as a level with one row in an arm does, so HC2 gives {} no error. "
                "Merge rare levels, or leave their rows out."
            )
            found.remark("full_leverage", template, subject)
        template = (
            "Inference is null for {}: the outcome is fitted exactly, or rests on too few rows or clusters of an arm."
        )
        found.remark("degenerate_inference", template, subject)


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
