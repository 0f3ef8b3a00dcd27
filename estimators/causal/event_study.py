"""The effects of a treatment that entities adopt at different times, by the time since adoption."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from estimators.arrays import Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells
from estimators.causal.changes import Changes
from estimators.causal.cross_sections import CrossSections
from estimators.causal.dummies import dummy_regression
from estimators.causal.event_spec import EventStudySpec
from estimators.causal.few_treated import noisy_units, unless_alone
from estimators.causal.fields import absorbed_terms, blame_fields, covariate_terms, read_variables
from estimators.causal.group_time import group_time_effects
from estimators.causal.imputation import impute
from estimators.causal.pre_trends import pre_trends, residual_pre_trends
from estimators.causal.switches import Switches
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov
from estimators.core.inference.uniform import uniform_band
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.repeats import repeat_notes
from estimators.core.linear.wild_bootstrap import wild_bootstrap
from estimators.core.records import Detail, Facts, Lead, Listing, Number, Row, Rows, Silent, Test
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import CLUSTERED
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidRequest, blame
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import check_distinct
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name
from estimators.formula.terms import Formula
from estimators.notes import Note

_NO_UNITS = (
    "The pairs bootstrap of repeated cross sections draws entities or clusters. Name the entity that adopts or, if "
    "the rows are independent, cluster by a column that numbers them."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class EventRow(Row):
    """The uniform band covers all the `event` rows that are reported at once."""

    uniform_low: Number | None = None
    uniform_high: Number | None = None


@dataclass(frozen=True, kw_only=True)
class EventStudyResult(ModelResult):
    """`coefficients` has a row for each of `event_times`, and then for each covariate of a regression.

    `att` averages all treated cells, and `cohorts` those of each cohort. `cohort_sizes` counts entities, or the rows of
    repeated cross sections. The rows are measured against `base`, and `binned_ends` take in all beyond them.
    """

    coefficients: Silent[Listing[EventRow]]  # type: ignore[assignment]
    event_times: Detail[Sequence[int]]
    att: Lead[Row]
    cohorts: Rows
    cohort_sizes: dict[str, int]
    base: Facts[Sequence[int]] | None = None
    binned_ends: Facts[Sequence[int]] | None = None
    absorbed: Facts[dict[str, int]] | None = None


class _Study(NamedTuple):
    """The fit's estimates are the averages of `cells.names`, and then any covariates."""

    cells: Cells
    fit: Fit


@estimator(EventStudySpec)
def event_study(table: Table, spec: EventStudySpec) -> EventStudyResult:
    """The average effect on the treated at each number of periods since treatment began.

    Errors are clustered by entity. They are normal under Callaway and Sant'Anna and under imputation; the two
    regressions follow the linear convention, with t(G - 1), and take the cohorts' shares as given.
    """
    spec = clustered_by_entity(spec)
    design, adoption = _prepare(table, spec)
    method = {"callaway_santanna": _group_time, "imputation": _imputation}.get(spec.method, _regression)
    units = adoption.independent_units(design.clusters)
    cells, fit = method(design, adoption, units, spec)
    overall, covariates = len(cells.event_times), len(cells.names)
    shown = _in_window(cells.event_times, spec.window)
    fit = dataclasses.replace(fit, shown=[*shown, *range(covariates, len(fit.estimates.names))], separable=True)
    return report(
        EventStudyResult,
        fit.adding(notes=[*adoption.notes, *adoption.small_cohort_notes(units), *cells.notes]),
        spec,
        coefficients=_coefficients(fit, shown, spec),
        event_times=cells.event_times[shown].tolist(),
        att=fit.table([overall], spec.level, spec.alternative)[0],
        cohorts=fit.table(range(overall + 1, covariates), spec.level, spec.alternative),
        cohort_sizes=dict(zip([*adoption.labels, "never"], adoption.counts.tolist(), strict=True)),
        base=None if spec.method == "imputation" else list(spec.bases),
        binned_ends=spec.ends and list(spec.ends),
    )


def _prepare(table: Table, spec: EventStudySpec) -> tuple[Design, Adoption]:
    given = {} if spec.treatment is None else {"treatment": spec.treatment}
    nodes = read_variables(table, outcome=spec.outcome, **given)
    covariates = covariate_terms(table, spec.covariates, nodes)
    formula = Formula(nodes["outcome"], covariates)
    if spec.method != "callaway_santanna":
        effects, trends = absorbed_terms(table, spec.absorb, [Name(spec.entity or ""), Name(spec.time)])
        formula = dataclasses.replace(formula, effects=effects, trends=trends)
    source = spec.first_treated or Switches.of(table, spec, nodes["treatment"])

    # Most samples lose no rows, and are then read once.
    @cache
    def adoption_in(sample: Sample) -> Adoption:
        return Adoption.of(sample, source, anticipation=spec.anticipation, by_row=spec.repeated_cross_sections)

    def usable(sample: Sample) -> Sample:
        sample = adoption_in(sample).without_always_treated()
        adoption_in(sample).require_groups(never=spec.needs_never_treated)
        return sample

    if spec.method == "imputation":
        # A singleton that is treated cannot be imputed, which has its own note.
        spec = dataclasses.replace(spec, drop_singletons=False)
    with blame_fields(nodes, covariates, formula.absorbed if spec.absorb else ()):
        design = build_design(table, formula, spec, needs=[(field, nodes[field]) for field in given], narrow=usable)
    # Dropping singletons may have emptied a group.
    adoption = adoption_in(design.sample)
    adoption.require_groups(never=spec.needs_never_treated)
    return design, adoption


def _group_time(design: Design, adoption: Adoption, units: Groups, spec: EventStudySpec) -> _Study:
    layout = (CrossSections if spec.repeated_cross_sections else Changes)(design, adoption, spec.control == "not_yet")
    cells, inference, notes = group_time_effects(layout, choose_vcov(spec, design, "robust"))
    tested = pre_trends(cells, inference.estimates, layout.support(cells, units), noisy_units(adoption, units, spec))
    df = design.nobs - int(cells.estimated.sum())
    fit = _fit(design, inference, df, [*design.notes, *notes], tested, spec)
    fit = dataclasses.replace(fit, eliminated=[adoption.name if adoption.by_row else adoption.entities.name, spec.time])
    return _Study(cells, fit if spec.entity or spec.cluster else dataclasses.replace(fit, no_resampling=_NO_UNITS))


def _imputation(design: Design, adoption: Adoption, units: Groups, spec: EventStudySpec) -> _Study:
    imputed = impute(design, adoption, choose_vcov(spec, design))
    every, estimates = imputed.cells, imputed.inference.estimates
    clusters = min((groups.count for groups in design.clusters), default=adoption.entities.count)
    tested = residual_pre_trends(every, estimates, every.support(units), clusters)
    cells = every.treated()
    averages = estimates.select(range(len(every.names) - len(cells.names), len(every.names)))
    notes = [*design.notes, *imputed.notes, *repeat_notes(adoption.sample, adoption.entities, adoption.slots)]
    averages, alone = unless_alone(averages, len(cells.names), adoption, units)
    notes += alone
    inference = dataclasses.replace(imputed.inference, estimates=averages)
    fit = _fit(design, inference, imputed.nobs - len(cells.slots), notes, tested, spec)
    return _Study(cells, dataclasses.replace(fit, nobs=imputed.nobs))


def _regression(design: Design, adoption: Adoption, units: Groups, spec: EventStudySpec) -> _Study:
    cells, fit, combinations = dummy_regression(design, adoption, spec)
    inference, names = fit.infer(choose_vcov(spec, design), spec.hac_lags), [*cells.names, *design.terms]
    with blame("covariates"):
        check_distinct(names)
    averages = inference.estimates.combined(names, combinations)
    notes = [*fit.notes, *repeat_notes(adoption.sample, adoption.entities, adoption.slots)]
    if spec.method == "twfe" and adoption.never > 1:
        message = (
            "Method 'twfe' gives all cohorts one path, and the rows of cohorts only average parts of it. If the paths "
            "differ, the estimates mix event times: compare with 'callaway_santanna'."
        )
        notes.append(Note("heterogeneous_effects", message))
    by_unit = inference.info.type in (*CLUSTERED, "conley")
    most_units = noisy_units(adoption, units, spec) if by_unit else np.inf
    tested = pre_trends(cells, averages, cells.support(units), most_units)
    if by_unit and spec.method == "sun_abraham":
        averages, alone = unless_alone(averages, len(cells.names), adoption, units)
        notes += alone
    study = _fit(design, dataclasses.replace(inference, estimates=averages), fit.df_residual, notes, tested, spec)
    if spec.bootstrap is None:
        return _Study(cells, study)
    bootstrap = wild_bootstrap(fit, averages, spec.bootstrap, spec.level, spec.alternative, combinations)
    return _Study(cells, dataclasses.replace(study, bootstrap=bootstrap))


def _fit(
    design: Design,
    inference: Inference,
    df: int,
    notes: Sequence[Note],
    tested: tuple[Test, list[Note]],
    spec: EventStudySpec,
) -> Fit:
    """`tested` is the test of the leads, with its notes."""
    fit = Fit(method=spec.method, design=design, inference=inference, nobs=design.nobs, df_residual=df, notes=notes)
    return fit.adding(tests={"pre_trends": tested[0]}, notes=tested[1])


def _coefficients(fit: Fit, events: list[int], spec: EventStudySpec) -> Listing[EventRow]:
    """`events` are the positions of the event times that are shown."""
    columns = dict(fit.table(fit.shown, spec.level, spec.alternative).columns)
    if spec.uniform:
        fit.design.sample.table.require_single()
        band = uniform_band(fit.estimates.select(events), spec.level, spec.seed or 0)
        covariates = [None] * (len(columns["term"]) - len(events))
        columns["uniform_low"], columns["uniform_high"] = ([*ends.tolist(), *covariates] for ends in band)
    return Listing(EventRow, **columns)


def _in_window(events: Ints, window: Sequence[int] | None) -> list[int]:
    if window is None:
        return list(range(len(events)))
    inside = (window[0] <= events) & (events <= window[1]) if len(window) == 2 else np.isin(events, window)
    if not inside.any():
        raise InvalidRequest(
            f"window holds no event time that was estimated: they run from {events[0]} to {events[-1]}, and a base is "
            "not estimated. Give the first and the last to report, such as [-3, 3].",
            field="window",
        )
    return np.flatnonzero(inside).tolist()
