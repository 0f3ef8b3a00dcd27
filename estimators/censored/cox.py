"""Cox's proportional hazards, with strata, late entry and ties."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.censored.monotone import finite_maximum
from estimators.censored.partial_likelihood import Hazards, PartialLikelihood
from estimators.censored.spells import RiskSets, SpellColumns, Spells, running_sums
from estimators.core.algebra.least_squares import Solution
from estimators.core.estimator import estimator
from estimators.core.inference.lr_lm import Likelihood
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.linear.fit import check_observations, factor_design, rank_notes
from estimators.core.ml.general import general_fit
from estimators.core.ml.intercept import without_intercept
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, exponentiated
from estimators.core.optimise.maximiser import Point
from estimators.core.records import INTERNAL, Facts, Rows
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import InferenceSpec
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, LimitExceeded, NotConverged, NotIdentified, blame, listing
from estimators.formula.design import Design, build_design
from estimators.formula.syntax import label
from estimators.formula.terms import model_formula
from estimators.notes import Note, appended
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map, row_chunks

_MOST_TURNS = 500_000_000
_WIDEST_RATIO = 1e10


@dataclass(frozen=True)
class CoxSpec(InferenceSpec):
    """`event` is 1 where a spell ended, and 0 where it was censored. A row is at risk after its `entry`."""

    formula: str
    event: str = field(kw_only=True)
    entry: str | None = field(default=None, kw_only=True)
    ties: Literal["efron", "breslow"] = field(default="efron", kw_only=True)


@dataclass(frozen=True, kw_only=True)
class CoxStatistics(DiscreteStatistics):
    """The likelihoods are partial ones."""

    events: int


class Baseline(NamedTuple):
    """For plots: the survival of a row with every term at its mean, at each event time of each stratum."""

    strata: Ints
    times: Floats
    survival: Floats


@dataclass(frozen=True, kw_only=True)
class CoxResult(ModelResult):
    """A hazard ratio has its coefficient's test, and that interval exponentiated. `strata` counts their levels."""

    ties: str
    strata: Facts[dict[str, int]] | None = None
    fit: CoxStatistics
    hazard_ratios: Rows
    baseline: Baseline = field(metadata=INTERNAL, repr=False, compare=False)


@estimator(CoxSpec)
def cox(table: Table, spec: CoxSpec) -> CoxResult:
    """The hazard is h(t) exp(x'b), where each stratum has a free baseline h. Inference is normal."""
    table.require_single()
    columns = SpellColumns.of(table, spec.event, spec.entry)
    design = _design(table, spec, columns)
    with blame("formula"):
        spells = Spells.of(design.sample, design.formula.outcome, columns)
    if not spells.events.any():
        cause = f"'{label(columns.event)}' marks no event in the rows used.{appended(design.sample.notes)}"
        raise InvalidData(f"{cause} It must be 1 or true where a spell ended.", field="event")
    sets = RiskSets.of(spells, design.effects[0] if design.effects else None)
    model, solution, centres = _partial_likelihood(design, sets, spec.ties)
    start = np.zeros(len(solution.kept))
    null = model.hazards(start).value
    maximum = finite_maximum(model, start, design, solution)
    point, parameters = maximum.point, maximum.parameters + maximum.step
    hazards = model.hazards(parameters)
    if (sets.later_entries(hazards.risk * model.row_weights) > _WIDEST_RATIO * hazards.at_risk).any():
        raise NotConverged(
            "Rows that enter late have hazards so far above the others' that the fit loses its digits. Look for an "
            "outlier in the terms, or for a term that grows with time.",
            field="formula",
        )
    likelihood = Likelihood(
        model.at, parameters, point.value, solution.basis, point.basis(), model.scale, null=lambda: null
    )
    fit = general_fit("cox", design.terms, design, likelihood, partial(model.score_residuals, hazards), spec)

    def per_row() -> PerRow:
        expected = model.expected_events(hazards)
        return PerRow(expected, spells.events - expected)

    fit = replace(fit, slopes=design.slopes, per_row=per_row).adding(
        notes=[*spells.notes, *_rank_notes(design, solution)]
    )
    if design.weight_type != "probability":
        fit = _with_proportionality_test(fit, model, hazards, point, _time_scale(design, spells, sets))
    return report(
        CoxResult,
        fit,
        spec,
        ties=spec.ties,
        strata=design.absorbed or None,
        fit=CoxStatistics(**discrete_statistics(fit, point.value, null), events=design.count(spells.events)),
        hazard_ratios=exponentiated(fit.table(None, spec.level, spec.alternative)),
        baseline=_baseline(spells, sets, hazards.jump, centres @ solution.basis @ parameters),
    )


def _design(table: Table, spec: CoxSpec, columns: SpellColumns) -> Design:
    """It has no intercept, which the baseline takes up. Its one effect is the strata, all combined."""
    if spec.formula.lstrip().startswith("Surv("):
        message = "The outcome is the duration alone, with no Surv(). Give the status in event, and any start in entry."
        raise InvalidFormula(message, field="formula")
    formula = model_formula(spec.formula, table)
    strata = tuple(dict.fromkeys(node for term in formula.effects for node in term))
    formula = replace(formula, intercept=True, effects=(strata,) if strata else ())
    rows = replace(spec, drop_singletons=False)
    design = without_intercept(build_design(table, formula, rows, needs=columns.needs, weight_type="probability"))
    if not design.regressors:
        raise InvalidFormula("The model has no terms. Add one, or use censored/survival.", field="formula")
    return design


def _partial_likelihood(design: Design, sets: RiskSets, ties: str) -> tuple[PartialLikelihood, Solution, Floats]:
    """Only variation among rows that are at risk together counts, so the rank rule sees the columns within blocks.

    Also returns how far the columns' means (B, k) in each block lie from those of all.
    """
    idle = sets.cells == 2 * sets.count
    factored, absorber, absorbed, _ = factor_design(_within_blocks(design, sets, idle))
    assert absorber is not None and absorbed is not None
    solution = factored.solve(range(design.regressors))
    rank = len(solution.kept)
    if not rank:
        raise NotIdentified(
            f"No term varies among the rows that are at risk together: {listing(design.terms)}. The baseline takes up "
            "whatever depends on time or the strata alone. Use other terms.",
            field="formula",
        )
    check_observations(design, rank)
    x = absorbed.matrix

    def whiten(chunk: tuple[int, int]) -> None:
        rows = slice(*chunk)
        x[:rank, rows] = solution.basis.T @ x[:-1, rows]

    parallel_map(whiten, row_chunks(len(idle)), x.size)
    turns = np.ones(sets.count) if ties == "breslow" else sets.totals(np.ones(len(idle)), _copies(design))[1]
    if turns.sum() > _MOST_TURNS:
        message = f"Efron's rule takes at most {_MOST_TURNS:,} events. Set ties to 'breslow', or use smaller weights."
        raise LimitExceeded(message, field="weights")
    check_size(rank, 2 * sets.count)
    means = absorbed.levels[0][:-1].T
    centres = means - np.average(means, axis=0, weights=absorber.sizes)
    return PartialLikelihood(sets, x[:rank], design.weights, turns.astype(np.int64)), solution, centres


def _within_blocks(design: Design, sets: RiskSets, idle: Bools) -> Design:
    """A row that is at risk at no event stands as a weightless copy of another, so that its values play no part."""
    slots = sets.cells >> 1
    if idle.any():
        other = int(np.argmin(idle))
        slots[idle] = slots[other]
        weights = np.where(idle, 0.0, 1.0 if design.weights is None else design.weights)
        design = replace(design, matrix=np.where(idle, design.matrix[:, other, None], design.matrix), weights=weights)
    return replace(design, effects=(Groups("block", sets.slot_blocks[slots], len(sets.edges) - 1, int),))


def _baseline(spells: Spells, sets: RiskSets, jumps: Floats, levels: Floats) -> Baseline:
    """The `jumps` are at each block's own mean, whose index is `levels` (B,) above that of the mean of all."""
    edges = np.append(np.flatnonzero(np.diff(sets.strata, prepend=-1)), sets.count)
    with np.errstate(over="ignore"):
        hazard = running_sums(jumps * np.exp(-levels)[sets.slot_blocks], edges)
    return Baseline(sets.strata, spells.times[sets.moments], np.exp(-hazard))


def _copies(design: Design) -> Floats:
    """How many rows each stands for."""
    if design.weights is not None and design.weight_type == "frequency":
        return design.weights
    return np.ones(design.sample.size)


def _rank_notes(design: Design, solution: Solution) -> list[Note]:
    notes = rank_notes(replace(design, effects=()), solution)
    reason = " Only differences among the rows at risk together count, so the baseline takes up time and the strata."
    return [replace(note, message=note.message + reason) if note.code == "collinear" else note for note in notes]


def _time_scale(design: Design, spells: Spells, sets: RiskSets) -> Floats:
    """(S,): the Kaplan-Meier curve of all the strata together, just before each slot."""
    pooled = RiskSets.of(spells, None) if design.effects else sets
    at_risk, events = pooled.totals(np.ones(design.sample.size), _copies(design))
    curve = np.cumprod(np.append(1, 1 - events / at_risk))
    return curve[np.searchsorted(pooled.moments, sets.moments)]


def _with_proportionality_test(
    fit: Fit, model: PartialLikelihood, hazards: Hazards, point: Point, times: Floats
) -> Fit:
    """The score test that no coefficient moves with `times` (Grambsch and Therneau, 1994)."""
    centred = times - np.average(times, weights=model.events)
    score, cross = model.derivatives(hazards, centred)
    basis = point.basis()
    cross = basis.T @ cross @ basis
    values, vectors = np.linalg.eigh(basis.T @ model.derivatives(hazards, centred**2)[1] @ basis - cross @ cross)
    if values[0] < 1e-11:
        message = "There is no test of proportional hazards: some term varies at too few event times."
        return fit.adding(notes=[Note("tests_omitted", message)])
    statistic, vcov = np.sum((score @ basis @ vectors) ** 2 / values), fit.inference.info.type
    message = (
        f"vcov '{vcov}' applies to the coefficients. The test of proportional hazards takes spells as independent."
    )
    return fit.adding(
        tests={"proportional_hazards": chi_squared_test("no coefficient changes with time", statistic, len(values))},
        notes=[] if vcov == "classical" else [Note("classical_tests", message)],
    )
