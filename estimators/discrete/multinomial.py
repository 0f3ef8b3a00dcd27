"""Multinomial logit (Theil, 1969)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, special

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.fit import check_observations
from estimators.core.ml.binary import is_interior, refuse_separation
from estimators.core.ml.index_model import IndexFit, kept_columns
from estimators.core.ml.outcomes import labelled, mentioning_dropped_rows, outcome_levels
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.ml.separation import separation_error
from estimators.core.records import Facts
from estimators.core.report.fit import PerRow
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import MarginSpec
from estimators.data.column import Column, Level, level_text
from estimators.data.comparison import find_level
from estimators.data.table import Table
from estimators.discrete.multinomial_model import MULTINOMIAL, MultinomialModel
from estimators.errors import InvalidData, NotIdentified, listing
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import INTERCEPT
from estimators.formula.terms import model_formula
from estimators.runtime.budget import check_size

# A level that keeps a larger probability than this, in a row that did not choose it, is not ruled out perfectly.
_PINNED = 1e-4


@dataclass(frozen=True, kw_only=True)
class MultinomialSpec(MarginSpec):
    """The other levels are compared with the `reference`, which defaults to the first in sorted order."""

    reference: Level | None = None


@dataclass(frozen=True, kw_only=True)
class MultinomialResult(ModelResult):
    """Each of the `levels` but the `reference` has an equation for its log odds against that one."""

    reference: Level
    levels: Facts[Sequence[Level]]
    fit: DiscreteStatistics


@estimator(MultinomialSpec)
def multinomial(table: Table, spec: MultinomialSpec) -> MultinomialResult:
    """P(y = j | x) is proportional to exp(x'b_j). Inference is normal, from the observed information."""
    table.require_single()
    formula = model_formula(spec.formula, table, effects=False)
    design = build_design(table, formula, spec, weight_type="probability", categorical=True)
    distinct, kind = outcome_levels(design), choose_vcov(spec, design)
    levels, reference = labelled(distinct), _reference(design, distinct, spec.reference)
    # The model's codes put the reference first.
    design.y[...] = np.where(design.y == reference, 0, design.y + (design.y < reference))
    equations = [level_text(level) for place, level in enumerate(levels.cells()) if place != reference]
    names = [f"{equation}.{term}" for equation in equations for term in design.terms]
    with mentioning_dropped_rows(design):
        _refuse_empty_cells(design, levels)
        fit, null = _fit(design, len(equations))
    mean, count = Mean(design.encoding, "multinomial", outcomes=levels, reference=reference), design.regressors
    model = likelihood_model(
        "multinomial", design, fit, mean, spec, kind, terms=names[:count], ancillary=names[count:], null=lambda: null
    )
    model = replace(
        model,
        slopes=[place for place in range(len(names)) if place % count in design.slopes],
        term_families=_families(design, equations),
        per_row=partial(_per_row, fit),
    )
    return report(
        MultinomialResult,
        model,
        spec,
        reference=levels.cells()[reference],
        levels=levels.cells(),
        fit=DiscreteStatistics(**discrete_statistics(model, fit.maximum.point.value, null)),
    )


def _reference(design: Design, levels: Column, wanted: Level | None) -> int:
    place = 0 if wanted is None else find_level(levels, wanted)
    if place is None:
        assert wanted is not None
        raise InvalidData(
            f"The reference '{level_text(wanted)[:80]}' is not a level of '{design.names[-1]}' in the rows used. "
            f"Choose from {listing(map(level_text, labelled(levels).cells()))}.",
            field="reference",
            column=design.names[-1],
        )
    return place


def _families(design: Design, equations: Sequence[str]) -> dict[str, list[str]]:
    """A category stands for its dummies in one equation. With no equation named, a term stands for itself in all."""
    categories = design.encoding.families
    families = {
        f"{own}.{name}": [f"{own}.{term}" for term in terms] for own in equations for name, terms in categories.items()
    }
    plain = {term: [term] for term in design.terms if term != INTERCEPT}
    return families | {
        name: [f"{own}.{term}" for own in equations for term in terms] for name, terms in (plain | categories).items()
    }


def _refuse_empty_cells(design: Design, levels: Column) -> None:
    """The usual kind of separation, which needs no search: a dummy whose rows never have some level."""
    groups = design.sample.groups(design.formula.outcome)
    for term, column in zip(design.terms, design.x, strict=True):
        # A few rows rule out most quantities.
        if column[:64].min() >= 0 and column.min() == 0 < column.max():
            for level in np.flatnonzero(groups.totals(column) == 0):
                name = level_text(levels.cells()[level])
                raise separation_error([term], design.names[-1], f"in some rows, none of which is '{name[:80]}'")


def _fit(design: Design, equations: int) -> tuple[IndexFit, Floats]:
    """The fit, and the log-likelihood with the intercepts alone."""
    check_size(equations * design.regressors, 0)
    factored = Factored(design.matrix, design.weights, constant=design.constant, rounding=design.rounding)
    solution = factored.solve(range(design.regressors))
    if not len(solution.kept):
        raise NotIdentified("Every term is zero in the rows used. Keep the intercept, or add a term.", field="formula")
    check_observations(design, equations * len(solution.kept))
    view, mapping = kept_columns(solution, design.constant)
    model = MultinomialModel(MULTINOMIAL, view, design.y, design.weights, equations=equations)
    totals, start = np.bincount(design.y.astype(np.int64), design.weights), np.zeros((equations, model.slopes))
    if design.constant:
        start[:, 0] = np.log(totals[1:] / totals[0])
    mapping = linalg.block_diag(*[mapping] * equations)
    fit = IndexFit(model, model.climb(model.improved(start.ravel())), solution, mapping)
    if not is_interior(fit, fit.basis.reshape(equations, design.regressors, -1)):
        lightness = 1 if design.weights is None else np.minimum(design.weights / design.weights.mean(), 1)
        pinned = _probabilities(fit, fit.maximum.parameters) * lightness > _PINNED
        _refuse_separation(design, solution.kept, pinned)
        if not fit.maximum.converged:
            # Short of the top, a row may still pull that would not there.
            _refuse_separation(design, solution.kept, np.zeros_like(pinned))
    fit.maximum.checked()
    return fit, totals @ np.log(totals / totals.sum()) if design.constant else -totals.sum() * np.log(len(totals))


def _probabilities(fit: IndexFit, parameters: Floats) -> Floats:
    """(J, n), by the model's codes."""
    view = fit.model.view
    coefficients = parameters.reshape(-1, len(view.pick))
    check_size(len(coefficients) + 1, view.rows)
    return special.softmax([np.zeros(view.rows), *map(view.combination, coefficients)], axis=0)


def _per_row(fit: IndexFit) -> PerRow:
    """The probability of the observed level, and one less it."""
    codes = fit.model.outcome.astype(np.int64)
    fitted = _probabilities(fit, fit.parameters)[codes, np.arange(len(codes))]
    return PerRow(fitted, 1 - fitted)


def _refuse_separation(design: Design, kept: Ints, pinned: Bools) -> None:
    """The same directions separate a logit in which each row's level beats each of the others. `pinned` is (J, n)."""
    codes, equations = design.y.astype(np.int64), len(pinned) - 1
    x, rivals, pulling = design.x[kept], [], []
    for level in range(equations + 1):
        rows = np.flatnonzero(codes == level)
        for rival in np.delete(np.arange(equations + 1), level):
            # The pinned rows count only through their span, which their R factor has too.
            held, loose = rows[pinned[rival, rows]], rows[~pinned[rival, rows]]
            span = x[:, held] if len(held) <= len(x) else triangle(View.of(x.take(held, axis=1))) / np.sqrt(len(held))
            rivals.append((level, rival, np.hstack((span, x[:, loose]))))
            pulling.append(np.arange(span.shape[1] + len(loose)) < span.shape[1])
    ends = np.cumsum([len(flags) for flags in pulling])
    check_size(equations * len(kept), ends[-1])
    # The reference has no coefficients, so its block comes last, and gives way to the outcome.
    blocks = np.zeros((equations + 1, len(kept), ends[-1]))
    for (level, rival, columns), end in zip(rivals, ends, strict=True):
        blocks[level - 1, :, end - columns.shape[1] : end] = columns
        blocks[rival - 1, :, end - columns.shape[1] : end] = -columns
    matrix = blocks.reshape(-1, ends[-1])[: equations * len(kept) + 1]
    matrix[-1] = 1
    names = [design.terms[column] for column in kept] * equations + [design.names[-1]]
    rounding = np.append(np.tile(design.rounding[kept], equations), design.rounding[-1])
    refuse_separation(matrix, np.concatenate(pulling), range(len(matrix) - 1), names, constant=False, rounding=rounding)
