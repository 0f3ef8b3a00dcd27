"""What the models with an exponential mean share: their design, and the Poisson fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.view import View
from estimators.core.linear.fit import check_observations
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.families import POISSON
from estimators.core.ml.index_model import IndexFit, IndexModel, kept_columns
from estimators.core.ml.outcomes import mentioning_dropped_rows, require_counts, require_variation
from estimators.core.report.responses import Mean
from estimators.core.spec import ROW_PARTS, MarginSpec
from estimators.data.table import Table
from estimators.discrete.dropping import without_empty_groups
from estimators.discrete.separation import identified_columns, without_rows
from estimators.discrete.starts import absorbed_start, log_level
from estimators.errors import blame
from estimators.formula.design import Design, build_design
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name, Node
from estimators.formula.terms import model_formula

CONVERGENCE_ADVICE = "Look for extreme values in the regressors, and check that any offset is on the log scale."


@dataclass(frozen=True, kw_only=True)
class CountSpec(MarginSpec):
    """`offset` is an expression on the log scale, which enters the index with a coefficient of one."""

    parts = (*ROW_PARTS, "effects")

    offset: str | None = None


def count_design(table: Table, spec: CountSpec) -> tuple[Design, Mean]:
    formula, offset, narrow = model_formula(spec.formula, table), None, None
    if spec.offset is not None:
        with blame("offset"):
            offset = Name(spec.offset) if spec.offset in table else parse_expression(spec.offset)
    if formula.effects:
        table.require_single()
        narrow = partial(without_empty_groups, formula=formula, singletons=spec.drop_singletons is not False)
    needs = [] if offset is None else [("offset", offset)]
    design = build_design(table, formula, spec, needs=needs, weight_type="probability", narrow=narrow)
    require_counts(design)
    require_variation(design)
    check_observations(design, design.regressors)
    return design, Mean(design.encoding, "exponential", offset)


def fit_poisson(design: Design, offset: Node | None) -> IndexFit:
    with blame("offset"):
        exposure = None if offset is None else design.sample.numbers(offset)
    with mentioning_dropped_rows(design):
        solution = without_rows(identified_columns(design, design.y > 0), design)
    (view, mapping), count = kept_columns(solution, design.constant), len(solution.kept)
    model: IndexModel
    if design.effects:
        effects = Effects(design.effects)
        check_observations(design, count + effects.parameters)
        model = AbsorbedModel(POISSON, view.centred(), design.y, design.weights, exposure, effects=effects)
        start = absorbed_start(model)
    else:
        check_observations(design, count)
        model, start = IndexModel(POISSON, view, design.y, design.weights, exposure), np.zeros((*view.batch, count))
        if design.constant:
            start[..., 0] = log_level(model)
        start = model.improved(start)
    return IndexFit(model, model.climb(start).checked(CONVERGENCE_ADVICE), solution, mapping)


def null_model(model: IndexModel, design: Design) -> tuple[IndexModel, Floats]:
    """The Poisson model with the offset and an intercept, if the design has one or absorbs it; and its maximum."""
    count = int(design.constant or bool(design.effects))
    ones = View.of(np.ones((*model.view.batch, count, model.view.rows)))
    parameters = log_level(model)[..., None][..., :count]
    return IndexModel(POISSON, ones, model.outcome, model.weights, model.offset), parameters


def perfect_fit(model: IndexModel) -> Floats:
    """The Poisson log-likelihood of a mean equal to the outcome, which the objectives leave out."""

    def total(rows: slice) -> Floats:
        y = model.outcome[..., rows]
        return model.total(y * np.log(y + (y == 0)) - y - special.gammaln(y + 1), rows)

    return np.sum(model.over_rows(total), axis=0)
