"""The effects of a treatment that entities adopt at different times, by the time since adoption."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from estimators.arrays import Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells
from estimators.causal.dummies import dummy_regression
from estimators.causal.fields import blame_fields, covariate_terms, read_variables
from estimators.causal.group_time import group_time_effects
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.repeats import repeat_notes
from estimators.core.linear.wild_bootstrap import wild_bootstrap
from estimators.core.records import Detail, Lead, Row, Rows, Test
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import EVERY_VCOV, InferenceSpec
from estimators.data.table import Table
from estimators.errors import InvalidRequest, blame
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import check_distinct
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name, Names, as_names
from estimators.formula.terms import Formula
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class EventStudySpec(InferenceSpec):
    """`window` is the first and last event time to report or, if it does not have two, lists them."""

    parts = ("covariance",)
    wild = True

    outcome: str
    entity: str = dataclasses.field()
    time: str = dataclasses.field()
    first_treated: str
    method: Literal["callaway_santanna", "sun_abraham", "twfe"] = "callaway_santanna"
    control: Literal["never", "not_yet"] = "never"
    covariates: Names = ()
    window: Sequence[int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "callaway_santanna":
            refused = {
                "vcov": self.vcov not in (None, "robust", "cluster"),
                "hac_lags": self.hac_lags is not None,
                "cluster": len(as_names(self.cluster)) > 1,
                "bootstrap": self.bootstrap is not None,
                "weight_type": self.weight_type == "frequency",
            }
            if field := next((field for field, given in refused.items() if given), None):
                raise InvalidRequest(
                    f"This {field} needs a regression, and 'callaway_santanna' has influence-function errors with one "
                    "cluster. Remove it, or use method 'sun_abraham'.",
                    field=field,
                )
        elif self.control != "never":
            raise InvalidRequest("control 'not_yet' needs method 'callaway_santanna'. Use that.", field="control")

    @property
    def covariances(self) -> Collection[str]:
        return EVERY_VCOV


@dataclass(frozen=True, kw_only=True)
class EventStudyResult(ModelResult):
    """`coefficients` has a row for each of `event_times`, and then for each covariate of a regression.

    `att` averages all treated cells, and `cohorts` those of each cohort. `cohort_sizes` counts entities.
    """

    event_times: Detail[Sequence[int]]
    att: Lead[Row]
    cohorts: Rows
    cohort_sizes: dict[str, int]


@estimator(EventStudySpec)
def event_study(table: Table, spec: EventStudySpec) -> EventStudyResult:
    """The average effect on the treated at each number of periods since treatment began, against period -1.

    Errors are clustered by entity. They are normal under Callaway and Sant'Anna; the two regressions follow the linear
    convention, with t(G - 1), and take the cohorts' shares as given.
    """
    spec = clustered_by_entity(spec)
    design, adoption = _prepare(table, spec)
    if spec.method == "callaway_santanna":
        cells, inference = group_time_effects(design, adoption, not_yet=spec.control == "not_yet")
        fit = _fit(design, inference, design.nobs - int(cells.estimated.sum()), design.notes, spec)
    else:
        cells, fit = _regression(design, adoption, spec)
    # The estimates are the averages of `cells.names`, and then any covariates.
    overall, covariates = len(cells.event_times), len(cells.names)
    shown = _in_window(cells.event_times, spec.window)
    tests, notes = _pre_trends(cells, fit.estimates)
    fit = dataclasses.replace(fit, shown=[*shown, *range(covariates, len(fit.estimates.names))], separable=True)
    return report(
        EventStudyResult,
        fit.adding(tests=tests, notes=[*cells.adoption.notes, *cells.notes, *notes]),
        spec,
        event_times=cells.event_times[shown].tolist(),
        att=fit.table([overall], spec.level, spec.alternative)[0],
        cohorts=fit.table(range(overall + 1, covariates), spec.level, spec.alternative),
        cohort_sizes=dict(zip([*adoption.labels, "never"], adoption.counts.tolist(), strict=True)),
    )


def _prepare(table: Table, spec: EventStudySpec) -> tuple[Design, Adoption]:
    nodes = read_variables(table, outcome=spec.outcome)
    covariates = covariate_terms(table, spec.covariates, nodes)
    effects = () if spec.method == "callaway_santanna" else ((Name(spec.entity),), (Name(spec.time),))
    formula = Formula(nodes["outcome"], covariates, effects=effects)
    # Most samples lose no rows, and are then read once.
    adoption_in = cache(lambda sample: Adoption.of(sample, spec.first_treated))

    def usable(sample: Sample) -> Sample:
        sample = adoption_in(sample).without_always_treated()
        adoption_in(sample).require_groups(never=spec.control == "never")
        return sample

    with blame_fields(nodes, covariates):
        design = build_design(table, formula, spec, narrow=usable)
    # Dropping singletons may have emptied a group.
    adoption = adoption_in(design.sample)
    adoption.require_groups(never=spec.control == "never")
    return design, adoption


def _regression(design: Design, adoption: Adoption, spec: EventStudySpec) -> tuple[Cells, Fit]:
    cells, fit, combinations = dummy_regression(design, adoption, by_cohort=spec.method == "sun_abraham")
    inference, names = fit.infer(choose_vcov(spec, design), spec.hac_lags), [*cells.names, *design.terms]
    with blame("covariates"):
        check_distinct(names)
    averages = inference.estimates.combined(names, combinations)
    notes = [*fit.notes, *repeat_notes(adoption.sample, adoption.entities, adoption.slots)]
    if spec.method == "twfe" and adoption.never > 1:
        message = (
            "Two-way effects give all cohorts one path, and the rows of cohorts only average parts of it. If the paths "
            "differ, the estimates mix event times: compare with 'callaway_santanna'."
        )
        notes.append(Note("heterogeneous_effects", message))
    study = _fit(design, dataclasses.replace(inference, estimates=averages), fit.df_residual, notes, spec)
    if spec.bootstrap is None:
        return cells, study
    bootstrap = wild_bootstrap(fit, averages, spec.bootstrap, spec.level, spec.alternative, combinations)
    return cells, dataclasses.replace(study, bootstrap=bootstrap)


def _fit(design: Design, inference: Inference, df: int, notes: Sequence[Note], spec: EventStudySpec) -> Fit:
    return Fit(method=spec.method, design=design, inference=inference, nobs=design.nobs, df_residual=df, notes=notes)


def _in_window(events: Ints, window: Sequence[int] | None) -> list[int]:
    if window is None:
        return list(range(len(events)))
    inside = (window[0] <= events) & (events <= window[1]) if len(window) == 2 else np.isin(events, window)
    if not inside.any():
        raise InvalidRequest(
            f"window holds no event time that was estimated: they run from {events[0]} to {events[-1]}, and -1 is the "
            "base. Give the first and the last to report, such as [-3, 3].",
            field="window",
        )
    return np.flatnonzero(inside).tolist()


def _pre_trends(cells: Cells, estimates: Estimates) -> tuple[dict[str, Test], list[Note]]:
    """The joint test of every lead, in the window or not."""
    leads, null = np.flatnonzero(cells.event_times < 0).tolist(), "all effects before treatment are zero"
    if not leads:
        message = "No cohort has two periods before treatment, so parallel trends cannot be tested."
        return {"pre_trends": chi_squared_test(null, np.nan, 0)}, [Note("pre_trends_untested", message)]
    test = estimates.select(leads).wald(null)
    message = "The covariance has less rank than there are leads, so pre_trends is null. Test fewer in hypotheses."
    return {"pre_trends": test}, [Note("degenerate_inference", message)] if np.isnan(test.statistic).any() else []
