"""Ordered logit and probit (McCullagh, 1980)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import linalg

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.fit import check_observations
from estimators.core.ml.binary import fit_binary, is_interior
from estimators.core.ml.families import Family
from estimators.core.ml.index_model import IndexFit, kept_columns
from estimators.core.ml.outcomes import labelled, mentioning_dropped_rows, outcome_levels
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.records import Facts
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import MarginSpec
from estimators.data.column import Column, Level, level_text
from estimators.data.comparison import find_level
from estimators.data.table import Table
from estimators.discrete.ordered_family import ordered_family
from estimators.discrete.ordered_model import OrderedModel
from estimators.errors import InvalidRequest, listing
from estimators.formula.design import DOUBLE_ROUNDING, Design, build_design
from estimators.formula.encoding import INTERCEPT
from estimators.formula.terms import model_formula
from estimators.runtime.budget import check_deadline, check_size


@dataclass(frozen=True, kw_only=True)
class OrderedSpec(MarginSpec):
    """`levels` lists the outcome's values from the lowest, where they have no order of their own."""

    link: Literal["logit", "probit"] = "logit"
    levels: Sequence[Level] | None = None


@dataclass(frozen=True, kw_only=True)
class OrderedResult(ModelResult):
    """The slopes are followed by the cuts between the outcome's `levels`, which run from the lowest."""

    link: str
    levels: Facts[Sequence[Level]]
    fit: DiscreteStatistics


@estimator(OrderedSpec)
def ordered(table: Table, spec: OrderedSpec) -> OrderedResult:
    """P(y <= j | x) = F(cut_j - x'b), with no intercept. Inference is normal, from the observed information."""
    table.require_single()
    # The cuts span an intercept, so the design has one, for the rank rule and for the contrasts of categories.
    formula = replace(model_formula(spec.formula, table, effects=False), intercept=True)
    design = build_design(table, formula, spec, weight_type="probability", categorical=True)
    levels = labelled(_put_in_order(design, spec.levels))
    kind, cuts = choose_vcov(spec, design), [f"cut{place}" for place in range(1, len(levels.values))]
    fit, null = _fit(design, ordered_family(spec.link, len(levels.values)), len(cuts))
    mean = Mean(design.encoding, fit.model.family.response, outcomes=levels)
    model = likelihood_model("ordered", design, fit, mean, spec, kind, ancillary=cuts, null=lambda: null)
    return report(
        OrderedResult,
        replace(model, shown=range(1, len(model.estimates.names))),
        spec,
        link=spec.link,
        levels=levels.cells(),
        fit=DiscreteStatistics(**discrete_statistics(model, fit.maximum.point.value, null)),
    )


def _put_in_order(design: Design, listed: Sequence[Level] | None) -> Column:
    """The outcome's distinct values, from the lowest. The design's codes are renumbered to match."""
    name, distinct = design.names[-1], outcome_levels(design)
    if listed is not None:
        order = _listed_order(name, distinct, listed)
    elif distinct.traits.scale is not None:
        order = np.argsort(distinct.spread(np.array(distinct.traits.scale)))
    elif distinct.kind != "text":
        return distinct
    else:
        message = (
            f"'{name}' holds text, which has no order. List {listing(distinct.cells())} in levels, from the lowest."
        )
        raise InvalidRequest(message, field="levels", column=name)
    design.y[...] = np.argsort(order)[design.y.astype(np.int64)]
    return distinct.take(order)


def _listed_order(name: str, distinct: Column, listed: Sequence[Level]) -> Ints:
    """A listed level that no row has is passed over."""
    order: list[int] = []
    for level in listed:
        check_deadline()
        place = find_level(distinct, level)
        if place in order:
            raise InvalidRequest(f"levels has '{level_text(level)[:80]}' twice. List each once.", field="levels")
        order += [] if place is None else [place]
    if unlisted := [level for place, level in enumerate(labelled(distinct).cells()) if place not in order]:
        message = (
            f"'{name}' holds {listing(unlisted)}, which levels lacks. List it, or leave those rows out with where."
        )
        raise InvalidRequest(message, field="levels", column=name)
    return np.array(order)


def _fit(design: Design, family: Family, cuts: int) -> tuple[IndexFit, Floats]:
    """The fit, and the log-likelihood with the cuts alone."""
    factored = Factored(design.matrix, design.weights, constant=True, rounding=design.rounding)
    solution = factored.solve(range(design.regressors))
    check_observations(design, len(solution.kept) - 1 + cuts)
    view, mapping = kept_columns(solution, constant=True)
    model = OrderedModel(family, view.part(slice(1, None)), design.y, design.weights, cuts=cuts)
    # The cuts take up what centring the columns would have left to an intercept.
    mapping = linalg.block_diag(mapping[:, 1:], np.eye(cuts))
    mapping[-cuts:], mapping[0] = mapping[-cuts:] - mapping[0], 0
    totals = np.bincount(design.y.astype(np.int64), design.weights)
    start = np.append(np.zeros(model.slopes), family.link(np.cumsum(totals)[:-1] / totals.sum()))
    fit = IndexFit(model, model.climb(model.improved(start)), solution, mapping)
    if not is_interior(fit, _bases_of_cuts(fit.basis, cuts)):
        with mentioning_dropped_rows(design):
            _refuse_separation(design, cuts)
    fit.maximum.checked()
    return fit, totals @ np.log(totals / totals.sum())


def _bases_of_cuts(basis: Floats, cuts: int) -> Floats:
    """(cuts, k, r): each cut less x'b is an index, in which the cut is the intercept."""
    bases = np.tile(-basis[:-cuts], (cuts, 1, 1))
    bases[:, 0] = basis[-cuts:]
    return bases


def _refuse_separation(design: Design, cuts: int) -> None:
    """The same directions separate a logit in which each row says on which side of its two cuts it lies."""
    codes = design.y.astype(np.int64)
    under, over = np.flatnonzero(codes < cuts), np.flatnonzero(codes > 0)
    rows, edges = np.concatenate((under, over)), np.concatenate((codes[under], codes[over] - 1))
    check_size(design.regressors + cuts, len(rows))
    dummies, x = edges == np.arange(1, cuts)[:, None], design.x.take(rows, axis=1)
    matrix = np.vstack((x[:1], dummies, x[1:], np.arange(len(rows)) >= len(under)))
    rounding = np.append(np.full(cuts - 1, DOUBLE_ROUNDING), design.rounding)
    fit_binary(matrix, names=[*[INTERCEPT] * (cuts - 1), *design.names], constant=True, rounding=rounding)
