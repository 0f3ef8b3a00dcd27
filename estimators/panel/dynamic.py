"""Difference GMM (Arellano and Bond, 1991) and system GMM (Blundell and Bond, 1998)."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.few_clusters import few_cluster_notes
from estimators.core.inference.p_values import chi_squared_test, t_test
from estimators.core.linear.gmm import Moments, complement
from estimators.core.linear.subset import restricted
from estimators.core.records import Test, VcovInfo
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.results import ModelResult
from estimators.data.table import Table
from estimators.errors import (
    InvalidFormula,
    InvalidRequest,
    NotIdentified,
    TooFewObservations,
    Unbatchable,
    blame,
    listing,
)
from estimators.formula.encoding import check_distinct
from estimators.formula.terms import model_formula
from estimators.notes import PERFECT_FIT, Note, counted
from estimators.panel.blocks import BlockMatrix
from estimators.panel.equations import Equations
from estimators.panel.instruments import (
    FEWER,
    GmmVariable,
    Instruments,
    exogenous_columns,
    lagged_variables,
    refuse_copied_lags,
)
from estimators.panel.results import panel_report
from estimators.panel.structure import Panel, TransformSpec
from estimators.panel.variation import PanelDescription, Variation

_NO_LEVELS = "Dynamic panel GMM does not estimate the entities' effects, so it cannot predict."
_SERIAL_LAGS = (1, 2)


@dataclass(frozen=True, kw_only=True)
class DynamicSpec(TransformSpec):
    """`gmm` lists the variables that are instrumented by their own lags. The outcome always is."""

    wild = False

    gmm: Sequence[GmmVariable] = ()
    method: Literal["difference", "system"] = "difference"
    steps: int = 2
    collapse: bool = False
    time_effects: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps not in (1, 2):
            raise InvalidRequest(f"steps is {self.steps}. Give 1 or 2.", field="steps")
        for name in ("weights", "cluster", "hac_lags", "predict", "margins"):
            if getattr(self, name) not in (None, ()):
                raise InvalidRequest(f"Dynamic panel GMM takes no {name}. Remove it.", field=name)

    @property
    def covariances(self) -> Collection[str]:
        return ("robust",)


@dataclass(frozen=True, kw_only=True)
class DynamicStatistics:
    """`instruments` is their rank. `entities` counts those with an equation, and `steps` those that were taken."""

    instruments: int
    entities: int
    steps: int


@dataclass(frozen=True, kw_only=True)
class DynamicResult(ModelResult):
    """`nobs` counts differences or, in a system, levels. The `exogenous` terms instrument themselves."""

    exogenous: Sequence[str]
    fit: DynamicStatistics
    panel: PanelDescription


@dataclass(frozen=True)
class _Problem:
    """`whitener` (..., L, l) makes turned moments of the instruments' products, as `Moments` takes them.

    `basis` (..., p, r) takes a step to the variables' coefficients, of which the outcome's is minus one.
    """

    variables: BlockMatrix
    instruments: BlockMatrix
    whitener: Floats
    basis: Floats


@dataclass(frozen=True)
class _Step:
    """`coefficients` (..., p) give the `residuals` (..., equations, N), with their `scores` (..., L, N).

    `influence` (..., r, l) is at a fixed weight, and `root` (..., r, l) is that of the reported covariance.
    """

    coefficients: Floats
    residuals: Floats
    scores: Floats
    influence: Floats
    root: Floats


@estimator(DynamicSpec)
def dynamic(table: Table, spec: DynamicSpec) -> DynamicResult:
    """GMM on the differences and, in a system, the levels too, with errors that are robust within entities, under z.

    The first step weighs the moments as if the errors in levels were independent. The second has Windmeijer's errors.
    """
    formula = model_formula(spec.formula, table, effects=False)
    lagged = lagged_variables(table, formula.outcome, spec.gmm)
    panel, system = Panel.of(table, formula, spec), spec.method == "system"
    equations = Equations.of(panel, system=system, time_effects=spec.time_effects)
    with blame("time_effects"):
        check_distinct(equations.names)
    rows, places = equations.rows(in_levels=system)
    regressors, plain = _independent(equations, len(rows))
    kept = plain.kept.tolist()
    exogenous = [column for column in exogenous_columns(equations, lagged) if column in kept]
    refuse_copied_lags(equations, exogenous)
    instruments = Instruments(equations, lagged, exogenous, collapse=spec.collapse)
    problem, start = _first_solution(equations, instruments, regressors, kept)
    entities = equations.entities.take(rows)
    count, perfect = problem.whitener.shape[-1], bool(plain.perfect.any())
    if perfect and table.batch:
        raise Unbatchable
    moments, step = _first_step(problem, start)
    weighable = count <= entities.count and not perfect
    steps = spec.steps if weighable else 1
    if steps == 2:
        step = _second_step(problem, moments, step)
    tests, test_notes = ({}, []) if perfect else _tests(problem, equations, moments, step, weighable=weighable)
    design = restricted(panel.design, rows, panel.design.matrix[..., rows])
    notes = [*design.notes, *_collinear_notes(equations, kept), *_count_notes(count, entities.count, spec.steps)]
    notes += [PERFECT_FIT] if perfect else few_cluster_notes(replace(design, clusters=(entities,)), remedies=False)
    info = VcovInfo(type="windmeijer" if steps == 2 else "robust", df=math.inf, clusters={spec.entity: entities.count})
    shown = _shown_order(equations)
    estimates = _estimates(problem, equations, step, kept, perfect=perfect).select(shown)

    def per_row() -> PerRow:
        outcome = problem.variables.times(np.eye(problem.variables.width)[-1])
        fitted, residuals = outcome - step.residuals, step.residuals
        return PerRow(*(values[..., places, equations.entities.codes[rows]] for values in (fitted, residuals)))

    families = design.encoding.families
    if equations.effects:
        families[equations.family] = equations.names[equations.intercept : equations.terms.start]
    fit = Fit(
        method=f"{spec.method}_gmm",
        design=design,
        eliminated=[spec.entity],
        inference=Inference(estimates, info, ()),
        nobs=len(rows),
        df_residual=len(rows) - len(kept),
        notes=[*notes, *test_notes],
        tests=tests,
        slopes=[shown.index(column) for column in equations.terms],
        term_families=families,
        per_row=per_row,
        refusal=_NO_LEVELS,
    )
    return panel_report(
        DynamicResult,
        fit,
        panel,
        Variation.of(panel),
        spec,
        exogenous=[equations.names[column] for column in exogenous if column in equations.terms],
        fit=DynamicStatistics(instruments=count, entities=entities.count, steps=steps),
    )


def _independent(equations: Equations, nobs: int) -> tuple[Floats, Solution]:
    """The stacked variables, compressed, and their least squares, which shows the regressors that are collinear."""
    variables = equations.variables
    if not equations.names:
        raise InvalidFormula("The model has no terms that differencing leaves. Add a regressor.", field="formula")
    compressed = variables.compressed([[(place, 1.0)] for place in range(variables.equations)])
    factored = Factored(compressed, constant=False, rounding=equations.rounding, before=equations.lengths(compressed))
    solution = factored.solve(range(variables.width - 1))
    if nobs <= len(solution.kept):
        raise TooFewObservations(
            f"The model has {counted(len(equations.names), 'parameter')} and {counted(nobs, 'usable row')}. "
            "Add entities or periods, or remove terms."
        )
    if not len(solution.kept):
        raise NotIdentified("No term changes within entities. Add one that does.", field="formula")
    return compressed, solution


def _first_solution(
    equations: Equations, instruments: Instruments, compressed: Floats, kept: list[int]
) -> tuple[_Problem, Floats]:
    """Independent errors in levels give the moments the cross products of the instruments, summed by those errors."""
    variables, matrix = equations.variables, instruments.matrix
    if matrix.width < len(kept):
        raise _not_identified(matrix.width, len(kept))
    carried = Factored(matrix.compressed(equations.sharing_an_error()), constant=False, rounding=instruments.rounding)
    whitener = carried.view.shaped(carried.reduce(range(matrix.width)).inverse)
    if whitener.shape[-1] < len(kept):
        raise _not_identified(whitener.shape[-1], len(kept))
    projected = matrix.cross(variables).mT @ whitener
    solution = Factored(projected, constant=False, before=equations.lengths(compressed)).solve(kept)
    if len(solution.kept) < len(kept):
        lost = listing(equations.names[column] for column in np.delete(kept, solution.kept))
        message = f"The instruments do not move {lost} on its own. Add lags or variables to gmm, or remove the term."
        raise NotIdentified(message, field="gmm")
    selection = np.eye(variables.width)[:, kept]
    basis = selection @ solution.basis
    identifying = projected.mT @ basis
    turned = whitener @ np.concatenate((identifying, complement(identifying)), axis=-1)
    start = np.matvec(selection, solution.coefficients) - np.eye(variables.width)[-1]
    return _Problem(variables, matrix, turned, basis), start


def _first_step(problem: _Problem, coefficients: Floats) -> tuple[Moments, _Step]:
    residuals = problem.variables.times(-coefficients)
    scores = problem.instruments.entity_sums(residuals)
    root = problem.whitener.mT @ triangle(View.of(scores))
    values = np.vecmat(scores.sum(axis=-1), problem.whitener)
    moments = Moments(Estimates([""] * values.shape[-1], values, root), problem.basis.shape[-1])
    influence = moments.first_influence
    return moments, _Step(coefficients, residuals, scores, influence, influence @ root)


def _second_step(problem: _Problem, moments: Moments, first: _Step) -> _Step:
    variables, instruments = problem.variables, problem.instruments
    coefficients = first.coefficients + np.matvec(problem.basis, moments.step)
    residuals = variables.times(-coefficients)
    # The moments' covariance is a sum of each entity's scores times themselves, so its derivative has two parts.
    weighted = np.matvec(problem.whitener[..., moments.rank :], moments.weighted_surplus)
    drift = instruments.cross(variables, np.vecmat(weighted, first.scores))
    drift += first.scores @ variables.entity_sums(instruments.times(weighted)).mT
    corrected = moments.windmeijer_influence(problem.whitener.mT @ drift @ problem.basis)
    scores = instruments.entity_sums(residuals)
    return _Step(coefficients, residuals, scores, moments.influence, corrected @ moments.estimates.root)


def _estimates(problem: _Problem, equations: Equations, step: _Step, kept: list[int], *, perfect: bool) -> Estimates:
    values = np.full(step.coefficients.shape, np.nan)
    values[..., kept] = step.coefficients[..., kept]
    rows = sum(np.count_nonzero(equation.present) for equation in equations.all)
    sigma = np.sqrt(np.square(step.residuals).sum(axis=(-1, -2)) / rows)
    basis = problem.basis[..., :-1, :] * (np.nan if perfect else 1.0)
    return Estimates(equations.names, values[..., :-1], basis @ step.root, reference=basis * sigma[..., None, None])


def _shown_order(equations: Equations) -> list[int]:
    """The periods' effects go last."""
    return [*range(equations.intercept), *equations.terms, *range(equations.intercept, equations.terms.start)]


def _tests(
    problem: _Problem, equations: Equations, moments: Moments, step: _Step, *, weighable: bool
) -> tuple[dict[str, Test], list[Note]]:
    tests, notes = {}, []
    if surplus := len(moments.surplus.names):
        criterion = moments.criterion if weighable else np.full(problem.variables.batch, np.nan)[()]
        tests["hansen_j"] = chi_squared_test("all instruments are valid, given that enough are", criterion, surplus)
        if weighable and np.isnan(criterion).any():
            message = (
                "Some instruments rest on too few entities, so the moments' covariance is singular: Hansen's J is "
                f"null, and a second step gains little or nothing. {FEWER}"
            )
            notes.append(Note("many_instruments", message))
    for lag in _SERIAL_LAGS:
        pairs = _pairs(equations, lag)
        if not len(pairs):
            message = f"No entity has two differences {counted(lag, 'period')} apart, so there is no test ar{lag}."
            notes.append(Note("tests_omitted", message))
            continue
        statistic = _serial_correlation(problem, step, pairs)
        tests[f"ar{lag}"] = t_test(f"the differenced errors are uncorrelated at lag {lag}", statistic, math.inf)
        if np.isnan(statistic).any():
            notes.append(Note("degenerate_inference", f"The test ar{lag} has no positive variance, and is null."))
    return tests, notes


def _pairs(equations: Equations, lag: int) -> Ints:
    """(m, 2): the equations in differences, each with the one `lag` periods earlier, where some entity has both."""
    pairs = []
    for place, equation in enumerate(equations.all):
        earlier = None if equation.in_levels else equations.places.get((equation.period - lag, False))
        if earlier is not None and (equation.present & equations.all[earlier].present).any():
            pairs.append((place, earlier))
    return np.array(pairs, dtype=np.int64)


def _serial_correlation(problem: _Problem, step: _Step, pairs: Ints) -> Floats:
    """Arellano and Bond's m: the products of residuals, over an error that allows for the estimated coefficients."""
    lagged = np.zeros(step.residuals.shape)
    lagged[..., pairs[:, 0], :] = step.residuals[..., pairs[:, 1], :]
    products = (lagged * step.residuals).sum(axis=-2)
    slopes = np.vecmat(problem.variables.entity_sums(lagged).sum(axis=-1), problem.basis)
    covariance = np.matvec(step.influence, np.vecmat(np.matvec(step.scores, products), problem.whitener))
    variance = np.vecdot(products, products) - 2 * np.vecdot(slopes, covariance)
    variance += row_norms(np.vecmat(slopes, step.root)) ** 2
    statistic: Floats = products.sum(axis=-1) / np.sqrt(np.where(variance > 0, variance, np.nan))
    return statistic


def _collinear_notes(equations: Equations, kept: Sequence[int]) -> list[Note]:
    dropped = [name for column, name in enumerate(equations.names) if column not in kept]
    message = f"Dropped {listing(dropped)}: collinear with earlier terms or the effects, or removed by differencing."
    return [Note("collinear", message)] if dropped else []


def _count_notes(instruments: int, entities: int, steps: int) -> list[Note]:
    if instruments <= entities:
        return []
    lost = "the estimates are the first step's, and " if steps == 2 else ""
    message = (
        f"{instruments:,} instruments outnumber the {entities:,} entities, which biases the estimates towards least "
        f"squares. The second step's weight does not exist, so {lost}Hansen's J is null. {FEWER}"
    )
    return [Note("many_instruments", message)]


def _not_identified(instruments: int, parameters: int) -> NotIdentified:
    return NotIdentified(
        f"The model has {counted(parameters, 'parameter')} and {counted(instruments, 'usable instrument')}. "
        "Add periods or lags in gmm, or remove terms.",
        field="gmm",
    )
