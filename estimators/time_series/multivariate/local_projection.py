"""Local projections (Jordà, 2005): a regression of the outcome at each later step on today's shock."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov, infer
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import LinearFit, fit_linear, instrument_columns
from estimators.core.records import BetweenTerms, Facts, Key, Listing, Number, Row, Rows, Silent, VcovInfo
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import FittedResult
from estimators.core.spec import KERNELS, SANDWICHES, InferenceSpec, Vcov
from estimators.data.table import Table
from estimators.errors import (
    InvalidData,
    InvalidRequest,
    NotIdentified,
    TooFewObservations,
)
from estimators.formula.blaming import blame_owner
from estimators.formula.design import Design, build_design
from estimators.formula.sample import variable
from estimators.formula.syntax import Call, Literal, Name, Names, Node, Sum, label
from estimators.formula.terms import Formula, Term
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size
from estimators.time_series.series import check_count
from estimators.time_series.terms import terms_in

# Staiger and Stock's (1997) rule of thumb.
_WEAK_F = 10
_NO_PREDICTIONS = "A local projection keeps only the responses to its shock, so it cannot predict."


@dataclass(frozen=True)
class LocalProjectionSpec(InferenceSpec):
    """`covariates` and `instruments` are terms. `cumulative` takes y(t+h) - y(t-1). `entity` is absorbed."""

    parts = ("covariance",)

    outcome: str
    shock: str
    _: KW_ONLY
    covariates: Names = ()
    instruments: Names = ()
    horizon: int = 12
    cumulative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("horizon", self.horizon)

    @property
    def covariances(self) -> Collection[str]:
        """The errors of a projection overlap, so they are never classical."""
        return [kind for kind in SANDWICHES if kind != "classical"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectionStep:
    """One step's regression. `df` is that of its t, and `lags` those of its kernel."""

    step: Key[int]
    nobs: int
    df: float
    lags: int | None = None
    first_stage_f: Number | None = None


@dataclass(frozen=True, kw_only=True)
class LocalProjectionResult(FittedResult):
    """The response at each step to a unit of `shock`. `nobs` is step 0's, and `vcov` has the fewest `df` of any."""

    shock: str
    nobs: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    steps: Sequence[ProjectionStep]
    hypotheses: Sequence[Hypothesis] | None = None
    covariance: BetweenTerms | None = None
    notes: Sequence[Note]


class _Projection(NamedTuple):
    """The shock's `estimates` at one step, and how each row of the table moves them, (..., rows)."""

    estimates: Estimates
    influence: Floats
    summary: ProjectionStep
    notes: Sequence[Note]


@estimator(LocalProjectionSpec)
def local_projection(table: Table, spec: LocalProjectionSpec) -> LocalProjectionResult:
    """Least squares, or 2SLS, at each step on all its usable rows.

    Errors are Newey and West's with step + 1 lags, or in a panel Driscoll and Kraay's.
    """
    formula, fields = _formula(table, spec)
    with blame_owner(fields, "instruments" if spec.instruments else None):
        # These rows have all but the outcome, so they hold those of every step.
        rows = replace(formula, outcome=fields["shock"][0])
        frame = build_design(table, rows, replace(spec, drop_singletons=False))
        kind = choose_vcov(spec, frame, "hac" if spec.entity is None else "driscoll_kraay")
        check_size(spec.horizon + 1, math.prod(table.batch) * table.rows)
        first = build_design(table, _at_step(formula, 0, spec), spec)
        projections = [_project(first, 0, kind, spec)]
        for step in range(1, spec.horizon + 1):
            check_deadline()
            with _at(step):
                projections.append(_project(build_design(table, _at_step(formula, step, spec), spec), step, kind, spec))
    steps = [projection.summary for projection in projections]
    if all(np.isnan(projection.estimates.values).all() for projection in projections):
        message = f"The shock '{spec.shock[:80]}' is constant, or collinear with the covariates or the effects."
        raise NotIdentified(f"{message} Remove the covariates that explain it.", field="shock")
    fit = Fit(
        method="local_projection",
        design=replace(first, formula=formula),
        inference=_joint(projections, frame, kind, spec),
        nobs=first.nobs,
        df_residual=first.nobs - first.regressors,
        notes=[*first.notes, *_notes(projections)],
        explained=True,
        term_families={"step": [f"step[{own.step}]" for own in steps]},
        degrees=[own.df for own in steps],
        refusal=_NO_PREDICTIONS,
    )
    tables = [projection.estimates.rows(spec.level, spec.alternative).columns for projection in projections]
    columns = {name: np.concatenate([own[name] for own in tables], axis=-1) for name in tables[0] if name != "term"}
    coefficients = Listing(Row, term=fit.estimates.names, **columns)
    return report(LocalProjectionResult, fit, spec, shock=label(rows.outcome), coefficients=coefficients, steps=steps)


def _formula(table: Table, spec: LocalProjectionSpec) -> tuple[Formula, dict[str, list[Node]]]:
    """With the expressions of each field. The shock stands last, so it is the one to go if it is collinear."""
    outcome, shock = variable(table, spec.outcome), variable(table, spec.shock)
    covariates = terms_in(table, "covariates", spec.covariates)
    instruments = terms_in(table, "instruments", spec.instruments)
    for field, terms in (("covariates", covariates), ("instruments", instruments)):
        if (shock,) in terms:
            raise InvalidRequest(f"The shock '{label(shock)}' is also among the {field}. Remove it there.", field=field)
    effects: tuple[Term, ...] = () if spec.entity is None else ((Name(spec.entity),),)
    if instruments:
        formula = Formula(outcome, covariates, effects=effects, endogenous=((shock,),), instruments=instruments)
    else:
        formula = Formula(outcome, (*covariates, (shock,)), effects=effects)
    return formula, {
        "outcome": [outcome],
        "shock": [shock],
        "covariates": [node for term in covariates for node in term],
        "instruments": [node for term in instruments for node in term],
    }


@contextmanager
def _at(step: int) -> Iterator[None]:
    """For a step after some that could be fitted."""
    try:
        yield
    except (TooFewObservations, InvalidData, NotIdentified) as error:
        if error.row is None:
            error.message = f"At step {step:,}: {error.message} Or set horizon to {step - 1:,}."
            error.field = "horizon"
        raise


def _at_step(formula: Formula, step: int, spec: LocalProjectionSpec) -> Formula:
    outcome = Call("L", (formula.outcome, Literal(-step))) if step else formula.outcome
    if spec.cumulative:
        outcome = Sum((("+", outcome), ("-", Call("L", (formula.outcome, Literal(1))))))
    return replace(formula, outcome=outcome)


def _project(design: Design, step: int, kind: Vcov, spec: LocalProjectionSpec) -> _Projection:
    lags = None if kind not in KERNELS else step + 1 if spec.hac_lags is None else spec.hac_lags
    fit, place = fit_linear(design), design.regressors - 1
    inference, solution = fit.infer(kind, lags), fit.solution
    direction = np.matvec(solution.whitener, solution.basis[..., place, :])
    influence = np.nan_to_num(design.sample.spread(solution.instruments.combination(direction) * solution.residuals))
    strength = _first_stage_f(fit, kind, lags) if spec.instruments else None
    summary = ProjectionStep(step=step, nobs=design.nobs, df=inference.info.df, lags=lags, first_stage_f=strength)
    estimates = inference.estimates.select([place])
    notes = [*(note for note in fit.notes if note not in design.notes), *inference.notes]
    if strength is not None and np.any(strength < _WEAK_F):
        message = (
            f"The instruments are weak (first-stage F of {np.nanmin(strength):.3g}, under {_WEAK_F}): estimates lean "
            "towards least squares, and their intervals can be too narrow."
        )
        notes.append(Note("weak_instruments", message))
    if (np.isnan(estimates.std_errors[..., 0]) & np.isfinite(estimates.values[..., 0]) & ~solution.perfect).any():
        notes.append(Note("degenerate_inference", "This covariance gives the response no usable variance."))
    return _Projection(estimates, influence, summary, notes)


def _first_stage_f(fit: LinearFit, kind: Vcov, lags: int | None) -> Number:
    """Of the excluded instruments, under the chosen covariance."""
    design, columns = fit.design, instrument_columns(fit.design) or []
    solution = fit.factored.solve(columns, design.regressors - 1)
    parameters = fit.parameters - len(fit.solution.kept) + len(solution.kept)
    if design.nobs <= parameters:
        raise TooFewObservations("The first stage has no more rows than parameters. Use fewer instruments.")
    stage = replace(fit, solution=solution, parameters=parameters)
    estimates = infer([""] * len(columns), stage.values, stage.scores(), design, kind, lags).estimates
    return estimates.select(estimates.estimated(range(design.exogenous, len(columns)))).wald("").statistic


def _joint(projections: Sequence[_Projection], frame: Design, kind: Vcov, spec: LocalProjectionSpec) -> Inference:
    """Each step keeps its own error. Their correlations are those of their influences, under the longest kernel."""
    names = [f"step[{projection.summary.step}]" for projection in projections]
    values = np.concatenate([projection.estimates.values for projection in projections], axis=-1)
    errors = np.concatenate([projection.estimates.std_errors for projection in projections], axis=-1)
    influence = np.stack([projection.influence.take(frame.sample.rows, axis=-1) for projection in projections], axis=-2)
    identity = np.broadcast_to(np.eye(len(names)), (*values.shape, len(names)))
    scores = Scores(View.of(influence), None, identity, identity, len(names))
    joint = infer(names, values, scores, frame, kind, projections[-1].summary.lags)
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.nan_to_num(joint.estimates.root * (errors / row_norms(joint.estimates.root))[..., None])
    df = min(projection.summary.df for projection in projections)
    return Inference(Estimates(names, values, root, df), replace(joint.info, df=df, lags=spec.hac_lags), ())


def _notes(projections: Sequence[_Projection]) -> list[Note]:
    """One of each kind, which names its steps unless it is about all."""
    found: dict[str, list[tuple[int, Note]]] = {}
    for projection in projections:
        for note in {note.code: note for note in projection.notes}.values():
            found.setdefault(note.code, []).append((projection.summary.step, note))
    notes = []
    for (step, note), *others in found.values():
        more = f" and {counted(len(others), 'later one')}" if others else ""
        everywhere = len(others) + 1 == len(projections)
        notes.append(note if everywhere else Note(note.code, f"At step {step}{more}: {note.message}"))
    return notes
