"""Synthetic control and synthetic difference in differences: from a request to its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.causal.adoption import Adoption
from estimators.causal.fields import blame_fields, read_variables
from estimators.causal.synthetic.paths import Placebos, Synthetic, placebo_groups
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import Detail, Facts, Key, Lead, Listing, Row, Rows, VcovInfo
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import FittedResult
from estimators.core.spec import InferenceSpec
from estimators.data.column import Level
from estimators.data.table import Table
from estimators.errors import (
    InvalidData,
    InvalidRequest,
    LimitExceeded,
    NotIdentified,
    TooFewObservations,
    blame,
    listing,
)
from estimators.formula.design import Design, build_design
from estimators.formula.terms import Formula
from estimators.notes import Note, appended, counted

MOST_PLACEBOS = 10_000
# With fewer, no placebo p-value can reach 5%.
_FEW_PLACEBOS = 19
# The active set method cannot be interrupted, and takes about this many multiplications at most.
_MOST_WORK = 10**10
_ONE_TREATED = (
    "Drawing entities cannot show the noise of the only treated one. Remove bootstrap, and use the placebos' error."
)


@dataclass(frozen=True, kw_only=True)
class SyntheticSpec(InferenceSpec):
    """`placebos` defaults to every control for one treated entity, and to 200 draws for several."""

    parts = ()

    outcome: str
    entity: str = field()
    time: str = field()
    first_treated: str
    method: Literal["synthetic_did", "synthetic_control"] = "synthetic_did"
    placebos: int | None = None
    seed: int = 0
    vcov: None = field(default=None, init=False)
    hac_lags: None = field(default=None, init=False)
    cluster: tuple[()] = field(default=(), init=False)
    weights: None = field(default=None, init=False)
    weight_type: None = field(default=None, init=False)
    drop_singletons: None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.placebos is not None and not 0 <= self.placebos <= MOST_PLACEBOS:
            message = f"placebos is {self.placebos}. Give a number from 0 to {MOST_PLACEBOS:,}."
            raise InvalidRequest(message, field="placebos")
        if self.seed < 0:
            raise InvalidRequest("seed is negative. Give zero or more.", field="seed")


@dataclass(frozen=True, slots=True, kw_only=True)
class EntityWeight:
    entity: Key[Level]
    weight: float


@dataclass(frozen=True, slots=True, kw_only=True)
class TimeWeight:
    time: Key[Level]
    weight: float


@dataclass(frozen=True, slots=True, kw_only=True)
class SyntheticPeriod:
    """`treated` is the treated entities' mean, and `gap` is that less `synthetic`."""

    time: Key[Level]
    treated: float
    synthetic: float
    gap: float


@dataclass(frozen=True, slots=True, kw_only=True)
class SyntheticFit:
    """The root mean square of the path's gaps, before the treatment and from it on."""

    pre_rmse: float
    post_rmse: float


@dataclass(frozen=True, kw_only=True)
class SyntheticResult(FittedResult):
    """`att` is the mean gap from `first_period` on, and `coefficients` lists it alone. Its error is the standard
    deviation of the placebos' effects. `placebo_p_value` ranks the ratio of the two RMSEs among theirs.
    """

    method: str
    nobs: int
    att: Lead[Row]
    coefficients: Detail[Rows]
    first_period: Level
    treated_entities: int
    controls: int
    placebos: int
    placebo_p_value: float
    vcov: Facts[VcovInfo]
    fit: SyntheticFit
    hypotheses: Sequence[Hypothesis] | None = None
    entity_weights: Listing[EntityWeight]
    time_weights: Listing[TimeWeight] | None
    path: Listing[SyntheticPeriod]
    notes: Sequence[Note]


@estimator(SyntheticSpec)
def synthetic_control(table: Table, spec: SyntheticSpec) -> SyntheticResult:
    """The average effect on entities that are treated from one date on, against a weighted average of the others.

    Inference is normal, and takes the treated to be as noisy as the controls.
    """
    table.require_single()
    nodes = read_variables(table, outcome=spec.outcome)
    with blame_fields(nodes, ()):
        design = build_design(table, Formula(nodes["outcome"], ()), spec)
    adoption = Adoption.of(design.sample, spec.first_treated)
    start, outcomes = _start(adoption), _balanced(design, adoption)
    never, did = adoption.cohorts == adoption.never, spec.method == "synthetic_did"
    treated, controls = outcomes[~never], outcomes[never]
    _check_work(len(controls), start)
    own = Synthetic.of(treated, controls, start, did=did)
    groups = placebo_groups(controls, len(treated), spec.placebos, spec.seed)
    placebos = Placebos.of(controls, groups, start, did=did)
    count = len(placebos.effects)
    fit = Fit(
        method=spec.method,
        design=design,
        inference=Inference(_estimates(own, placebos.effects), VcovInfo(type="placebo", df=math.inf), ()),
        nobs=design.nobs,
        df_residual=design.nobs - 1,
        notes=[*design.notes, *adoption.notes, *_notes(own, count, len(treated), len(controls))],
        explained=count < 2,
        no_resampling=_ONE_TREATED if len(treated) == 1 else None,
        draw_options={"placebos": 0},
    )
    times = [design.sample.timeline.label(period) for period in adoption.periods.tolist()]
    names = [adoption.entities.level(code) for code in np.flatnonzero(never).tolist()]
    return report(
        SyntheticResult,
        fit,
        spec,
        att=fit.table(None, spec.level, spec.alternative)[0],
        first_period=times[start],
        treated_entities=len(treated),
        controls=len(controls),
        placebos=count,
        placebo_p_value=placebos.p_value(own.ratio),
        fit=SyntheticFit(pre_rmse=own.pre_rmse, post_rmse=own.post_rmse),
        entity_weights=Listing(EntityWeight, entity=names, weight=own.entity_weights),
        time_weights=Listing(TimeWeight, time=times[:start], weight=own.time_weights) if did else None,
        path=Listing(SyntheticPeriod, time=times, treated=own.treated, synthetic=own.treated - own.gaps, gap=own.gaps),
    )


def _start(adoption: Adoption) -> int:
    """The number of periods before the one date of adoption."""
    name = adoption.name
    if adoption.never > 1:
        example, row = adoption.example(adoption.cohorts == 1)
        raise InvalidData(
            f"'{name}' has {adoption.never:,} dates of adoption ({listing(adoption.labels, 5)}), and a synthetic "
            f"control takes one; see {example}. Keep one date and the never treated with where, or use "
            "causal/event-study.",
            field="first_treated",
            column=name,
            row=row,
        )
    if not adoption.counts[-1]:
        message = (
            f"There is no control: by '{name}', every entity is treated. Add some that never are, marked with null."
        )
        raise NotIdentified(message, field="first_treated", column=name)
    adoption.require_groups(never=True)
    start = int(np.searchsorted(adoption.periods, adoption.starts[0]))
    if start < 2:
        raise TooFewObservations(
            f"By '{name}', treatment starts in {adoption.labels[0]}, which leaves {counted(start, 'earlier period')} "
            "to fit the weights on. Add earlier periods: two at least, and better many.",
            field="first_treated",
            column=name,
        )
    return start


def _balanced(design: Design, adoption: Adoption) -> Floats:
    """(N, T): each entity's outcome in each period."""
    entities, periods = adoption.entities, len(adoption.periods)
    with blame("time"):
        order = design.sample.timeline.order
    short = entities.sizes < periods
    if short.any():
        example, row = adoption.example(short)
        code = entities.codes[np.argmax(short[entities.codes])]
        absent = np.setdiff1d(np.arange(periods), adoption.slots[entities.codes == code])
        raise InvalidData(
            f"A synthetic control needs every entity in every period, but {example} has no '{design.names[-1]}' in "
            f"{adoption.period_name(int(absent[0]))}.{appended(design.notes)} Fill the holes, or leave out such "
            f"entities ({np.count_nonzero(short):,}) or periods with where.",
            field="data",
            column=design.sample.spec.time,
            row=row,
        )
    return design.y[order].reshape(entities.count, periods)


def _check_work(controls: int, periods: int) -> None:
    if controls * periods * min(controls, periods) > _MOST_WORK:
        raise LimitExceeded(
            f"Weights for {controls:,} controls over {periods:,} earlier periods are past the limit: their product, "
            f"times the smaller, may be {_MOST_WORK:,}. Keep fewer with where, or average over longer periods."
        )


def _estimates(own: Synthetic, placebos: Floats) -> Estimates:
    error, size = (placebos.std(), np.abs(placebos).max()) if len(placebos) else (0.0, 0.0)
    return Estimates(("att",), np.array([own.effect]), np.array([[error]]), reference=np.array([[size]]))


def _notes(own: Synthetic, placebos: int, treated: int, controls: int) -> list[Note]:
    notes = []
    if controls <= treated:
        message = (
            f"Placebos need more controls ({controls:,}) than treated entities ({treated:,}), so inference is null."
        )
        notes.append(Note("few_placebos", f"{message} Add controls or, with many of both, use the pairs bootstrap."))
    elif min(placebos, controls) < _FEW_PLACEBOS:
        message = (
            f"Inference rests on {counted(placebos, 'placebo')} among {counted(controls, 'control')}, so it is "
            f"{'rough, and intervals tend to be too narrow' if placebos > 1 else 'null'}. "
            f"It takes {_FEW_PLACEBOS} or more of each."
        )
        notes.append(Note("few_placebos", message))
    if own.pre_rmse == 0:
        message = (
            "The controls fit the earlier outcomes exactly, so the fit says nothing of how well they predict, and "
            "other weights may fit as well. These have the least sum of squares. Add earlier periods."
        )
        notes.append(Note("not_unique", message))
    return notes
