"""Conditional logit: McFadden's (1974) choice among alternatives, and Chamberlain's (1980) fixed-effects logit."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from estimators.arrays import Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.fit import rank_notes
from estimators.core.ml.binary import is_interior
from estimators.core.ml.families import LOGIT
from estimators.core.ml.index_model import IndexFit
from estimators.core.ml.intercept import without_intercept
from estimators.core.ml.outcomes import mentioning_dropped_rows, require_binary
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.report.fit import PerRow
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import ModelSpec, Vcov
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.discrete.absorbed_binary import climb_absorbed_binary
from estimators.discrete.conditional_model import ConditionalModel
from estimators.discrete.dropping import without_constant_groups
from estimators.errors import InvalidData, InvalidFormula, LimitExceeded, NotIdentified, blame, listing
from estimators.formula.design import Design, build_design, group_term
from estimators.formula.sample import Sample
from estimators.formula.terms import Term, model_formula
from estimators.notes import Note
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

# A group's work is its ones times its zeros.
_MOST_STATES = 10_000_000
_ONE_CHOICE = Note(
    "one_choice_assumed",
    "A prediction is the chance that its row is the group's only one, and some fitted groups have several.",
)


@dataclass(frozen=True, kw_only=True)
class ConditionalLogitSpec(ModelSpec):
    """The rows of a `group` are the alternatives of one choice, or the periods of one entity."""

    group: str

    @property
    def covariances(self) -> Collection[str]:
        return ("classical", "robust", "HC0", "HC1", "cluster")


@dataclass(frozen=True, kw_only=True)
class ConditionalLogitStatistics(DiscreteStatistics):
    """`groups` counts those whose outcome varies."""

    groups: int


@dataclass(frozen=True, kw_only=True)
class ConditionalLogitResult(ModelResult):
    """A fitted conditional logit. Its null model has every coefficient at zero."""

    fit: ConditionalLogitStatistics


@estimator(ConditionalLogitSpec)
def conditional_logit(table: Table, spec: ConditionalLogitSpec) -> ConditionalLogitResult:
    """A logit given each group's number of ones, which removes the group's effect. Inference is normal."""
    table.require_single()
    term = group_term(table, spec.group)
    design = _design(table, spec, term)
    groups, kind = design.sample.groups(*term), choose_vcov(spec, design)
    rows = _rows_by_group(design, groups)
    model, solution = _within_groups(design, groups, rows)
    mapping = np.eye(design.regressors)[:, solution.kept]
    fit = IndexFit(model, model.climb(model.improved(np.zeros(model.slopes))), solution, mapping)
    if not is_interior(fit):
        with mentioning_dropped_rows(design):
            # The same directions separate a logit with an effect for each group.
            climb_absorbed_binary(replace(design, effects=(groups,)), LOGIT)
    fit.maximum.checked()
    sizes = np.diff(model.starts)
    null = model.group_weights @ (np.log(sizes + 1) + special.betaln(model.ones + 1, sizes - model.ones + 1))
    mean, (units, kind) = Mean(design.encoding, "logistic", group=term), _as_units(design, groups, model, kind)
    fitted = likelihood_model("conditional_logit", units, fit, mean, spec, kind, null=lambda: null)
    fitted = replace(
        fitted,
        design=design,
        eliminated=[groups.name],
        nobs=design.nobs,
        df_residual=design.nobs - model.slopes,
        notes=[*design.notes, *rank_notes(replace(design, effects=(groups,)), solution), *_notes(design, groups)],
        per_row=partial(_per_row, design, model, fit.parameters, rows),
        prediction_notes=(_ONE_CHOICE,) if model.ones.max() > 1 else (),
    )
    shared = discrete_statistics(fitted, fit.maximum.point.value, null)
    return report(ConditionalLogitResult, fitted, spec, fit=ConditionalLogitStatistics(**shared, groups=groups.count))


def _design(table: Table, spec: ConditionalLogitSpec, term: Term) -> Design:
    """It has no intercept, which the groups take up."""
    formula = replace(model_formula(spec.formula, table, effects=False), intercept=True)
    if not formula.terms:
        raise InvalidFormula("The model has no terms, and no intercept. Add a regressor.", field="formula")

    def narrow(sample: Sample) -> Sample:
        with blame("group"):
            sample.groups(*term)
        return without_constant_groups(sample, formula.outcome, [term])

    needs = [("group", node) for node in term]
    design = build_design(table, formula, spec, needs=needs, weight_type="probability", narrow=narrow)
    require_binary(design)
    return without_intercept(design)


def _rows_by_group(design: Design, groups: Groups) -> Ints:
    """Frequency weights repeat a row within its group. Any other weight belongs to the group."""
    copies = design.weights if design.weight_type == "frequency" else None
    if design.weights is not None and copies is None and not groups.fixes(design.weights):
        row = design.sample.first_row(design.weights != design.weights[groups.examples][groups.codes])
        message = f"The weights differ within a level of '{groups.name}', as in row {row}. Give each group one weight."
        raise InvalidData(message, field="weights", row=row)
    ones = groups.totals(design.y if copies is None else design.y * copies)
    zeros = groups.totals(copies) - ones
    if (ones * zeros)[largest := int(np.argmax(ones * zeros))] > _MOST_STATES:
        raise LimitExceeded(
            f"A level of '{groups.name}' has {ones[largest]:,.0f} ones and {zeros[largest]:,.0f} zeros, whose product "
            f"is past the limit of {_MOST_STATES:,}. Use discrete/logit with '| {groups.name}', which has next to no "
            "bias in groups so large.",
            field="group",
        )
    check_size(len(design.matrix), design.nobs)
    return groups.order if copies is None else np.repeat(groups.order, copies[groups.order].astype(np.int64))


def _within_groups(design: Design, groups: Groups, rows: Ints) -> tuple[ConditionalModel, Solution]:
    """The model, in columns less their groups' means; and a solve that says which of them are kept."""
    effects, view = Effects([groups]), View.of(design.matrix).centred()
    levels, before = effects.weighted(design.weights).project(view)
    matrix, weights = np.empty((len(design.matrix), len(rows))), None
    codes = groups.codes[rows]

    def centre(column: int) -> None:
        design.matrix[column].take(rows, out=matrix[column], mode="clip")
        matrix[column] -= view.shift[0, column]
        matrix[column] -= levels[0][column].take(codes)

    parallel_map(centre, range(len(matrix)), matrix.size)
    if design.weights is not None and design.weight_type != "frequency":
        weights = design.weights[rows]
    factored = Factored(matrix, weights, constant=False, rounding=design.rounding, before=before)
    solution = factored.solve(range(design.regressors))
    if not len(solution.kept):
        raise NotIdentified(
            f"No term varies within the levels of '{groups.name}', so none can explain which of their rows are ones. "
            f"Interact {listing(design.terms)} with something that does, such as the alternative.",
            field="formula",
        )
    starts = np.concatenate(([0], np.cumsum(np.bincount(codes))))
    return ConditionalModel(LOGIT, View.of(matrix, solution.kept), design.y[rows], weights, starts=starts), solution


def _as_units(design: Design, groups: Groups, model: ConditionalModel, kind: Vcov) -> tuple[Design, Vcov]:
    """A design with a row for each group, which is what the covariance sums over; and that covariance."""
    if kind == "classical":
        return design, kind
    if groups.count < 2:
        message = f"vcov '{kind}' sums over the levels of '{groups.name}', and only one is used. Use 'classical'."
        raise InvalidData(message, field="vcov", column=groups.name)
    for cluster in design.clusters:
        if not groups.nested_in(cluster):
            message = f"A level of '{groups.name}' lies in several of '{cluster.name}'. Cluster by whole groups."
            raise InvalidData(message, field="cluster", column=cluster.name)
    clusters = tuple(cluster.take(groups.examples) for cluster in design.clusters or (groups,))
    # For the note on few treated clusters: a regressor is treated in the groups where it varies, and is no dummy.
    spreads = np.array([model.groups.totals(np.abs(column)) for column in model.view.data[0]])
    varies = 2.0 * (spreads > 1e-9 * spreads.max(axis=1, keepdims=True))
    weights = None if model.weights is None else model.group_weights
    units = replace(design, matrix=varies, weights=weights, clusters=clusters)
    return units, "HC0" if kind == "HC0" else "cluster"


def _notes(design: Design, groups: Groups) -> Iterator[Note]:
    weights = design.weights
    if weights is not None and design.weight_type == "frequency" and weights.max() > 1 and groups.fixes(weights):
        message = (
            f"Frequency weights repeat each row within its level of '{groups.name}', which makes the group larger. "
            "If they count identical groups, set weight_type to 'analytic'."
        )
        yield Note("weights_repeat_rows", message)


def _per_row(design: Design, model: ConditionalModel, parameters: Floats, rows: Ints) -> PerRow:
    fitted = np.empty(design.sample.size)
    fitted[rows] = model.probabilities(parameters)
    return PerRow(fitted, design.y - fitted)
