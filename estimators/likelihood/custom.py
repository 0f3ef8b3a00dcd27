"""Maximum likelihood for a log-likelihood that the user writes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn

import numpy as np
from scipy import linalg

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import triangle
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.lr_lm import Likelihood, LikelihoodStatistics, criteria
from estimators.core.linear.fit import check_observations
from estimators.core.ml.general import general_fit
from estimators.core.ml.index_model import MANY_ROWS, THINNING
from estimators.core.optimise.maximiser import Maximum, Point, maximise
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import InferenceSpec
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, NotConverged, NotIdentified, blame, listing, renaming
from estimators.formula.definitions import parse_definition
from estimators.formula.design import Design, build_design
from estimators.formula.syntax import Literal, Names, as_names, label
from estimators.formula.terms import Formula
from estimators.likelihood.expression import FIELD, RowLikelihood
from estimators.likelihood.objective import Objective
from estimators.notes import Note

_MOST_STEPS = 500


@dataclass(frozen=True)
class CustomSpec(InferenceSpec):
    """`log_likelihood` is that of one row, and `start` names its parameters. Each line of `let` names a part of it."""

    parts = ("covariance",)

    log_likelihood: str
    start: Mapping[str, float] = field(kw_only=True)
    let: Names = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.start or not all(map(math.isfinite, self.start.values())):
            raise InvalidRequest('start needs a number for each parameter, as in {"a": 0, "s": 1}.', field="start")


@dataclass(frozen=True, kw_only=True)
class CustomResult(ModelResult):
    """A maximised likelihood, with a row for each parameter."""

    fit: LikelihoodStatistics


@estimator(CustomSpec)
def custom(table: Table, spec: CustomSpec) -> CustomResult:
    """The maximum that is reached from `start`, by exact derivatives. Inference is normal."""
    table.require_single()
    row = RowLikelihood.parse(spec.log_likelihood, as_names(spec.let), tuple(spec.start), table)
    with renaming({"formula": FIELD}):
        # There is no outcome: the design gives the rows, their weights and their clusters.
        design = build_design(table, Formula(Literal(0), ()), spec, weight_type="probability", narrow=row.complete_rows)
    check_observations(design, len(row.parameters))
    inputs = {label(node): design.sample.column(node) for node in row.inputs}
    plain = Objective(row, inputs, design.weights, design.sample.size, np.eye(len(row.parameters)))
    objective = _whitened(plain)
    start = linalg.solve_triangular(objective.mapping, np.array([*spec.start.values()], dtype=np.float64))
    maximum = _maximum(objective, design, start)
    point, parameters = maximum.point, maximum.parameters + maximum.step
    likelihood = Likelihood(objective.at, parameters, point.value, objective.mapping, point.basis(), objective.scale)
    fit = general_fit("custom", row.parameters, design, likelihood, partial(objective.row_scores, parameters), spec)
    statistics = LikelihoodStatistics(**criteria(point.value, len(parameters), fit.nobs))
    return report(CustomResult, fit.adding(notes=_hidden_notes(table, spec)), spec, fit=statistics)


def _whitened(plain: Objective) -> Objective:
    solution = _ranked(plain.column_root())
    if len(solution.kept) < len(plain.mapping):
        _refuse_dependent(plain, set(range(len(plain.mapping))) - set(solution.kept.tolist()))
    return replace(plain, mapping=solution.basis * math.sqrt(plain.rows))


def _ranked(root: Floats) -> Solution:
    """The rank rule on the lines of a root. No outcome matters, so the last one serves."""
    return Factored(root, constant=False).solve(range(len(root)))


def _maximum(objective: Objective, design: Design, start: Floats) -> Maximum[Point]:
    for origin in _starts(objective, start):
        found = maximise(objective.at, origin, scale=objective.scale, most_steps=_MOST_STEPS)
        if np.isfinite(found.point.value):
            break
    else:
        _refuse_start(objective, design, start)
    regular = bool(found.converged) and _is_quadratic(objective, found)
    if regular and np.linalg.cond(found.point.root / row_norms(found.point.root)[:, None]) < 1e3:
        return found
    # Scores that depend on each other at an arbitrary point do so everywhere.
    values = objective.mapping @ start
    nudge = (0.1 * np.abs(values) + 0.01 * (values == 0) * row_norms(objective.mapping)) * _fractions(len(start))
    nearby = linalg.solve_triangular(objective.mapping, values + nudge)
    if lost := _dependent(objective, nearby) & _dependent(objective, found.parameters):
        _refuse_dependent(objective, lost)
    if regular:
        return found
    pairs = zip(objective.row.parameters[:12], (objective.mapping @ found.parameters).tolist(), strict=False)
    raise NotConverged(
        f"The fit did not converge from this start, and stopped at {', '.join(f'{n} = {v:.4g}' for n, v in pairs)}. "
        "Start nearer the maximum. If a parameter keeps growing, or nears the end of its range, the likelihood has no "
        "maximum on this data; and check its sign, since it is maximised.",
        field="start",
    )


def _fractions(count: int) -> Floats:
    return np.random.default_rng(0).uniform(0.5, 1, count)


def _starts(objective: Objective, start: Floats) -> Iterator[Floats]:
    """With many rows, the long walk is cheaper on some of them. Where it ends may not suit all the others."""
    if objective.rows >= MANY_ROWS:
        thin = objective.thinned(THINNING)
        found = maximise(thin.at, start, scale=thin.scale, tolerance=1e-10, most_steps=100)
        if found.converged and _is_quadratic(thin, found):
            yield found.parameters
    yield start


def _is_quadratic(objective: Objective, found: Maximum[Point]) -> bool:
    """Whether the gradient answers a small move as the Hessian says.

    On a plateau that a parameter has run out on, both vanish, and the maximiser stops though there is no top. A
    small fraction of the standard errors is then a vast move.
    """
    basis = found.point.basis()
    length = max(1e-5 * math.sqrt(objective.scale), 30 * math.sqrt(found.decrement))
    move = length * _fractions(len(basis))
    with np.errstate(all="ignore"):
        change = (objective.at(found.parameters + basis @ move).gradient - found.point.gradient) @ basis
        return bool((np.abs(change + move) < 0.25 * length).all())


def _dependent(objective: Objective, parameters: Floats) -> set[int]:
    """Those whose scores repeat the scores of earlier ones. Scores that are not finite say nothing."""
    with np.errstate(all="ignore"):
        root = triangle(objective.row_scores(parameters))
    try:
        return set(range(len(root))) - set(_ranked(root).kept.tolist())
    except InvalidData:
        return set()


def _refuse_dependent(objective: Objective, lost: set[int]) -> NoReturn:
    raise NotIdentified(
        f"The data cannot determine {listing(objective.row.parameters[place] for place in sorted(lost))}: near start, "
        "the likelihood does not move with it, or moves alike with others. Remove the parameter, or change start.",
        field=FIELD,
    )


def _refuse_start(objective: Objective, design: Design, start: Floats) -> NoReturn:
    """The data is at fault if one of its parts is not finite in a row that fails."""
    undefined = objective.undefined(start)
    if not undefined.any():
        raise NotConverged(
            "The fit cannot start: the log-likelihood is too large to hold. Change start.", field="start"
        )
    with blame(FIELD):
        for node in objective.row.inputs:
            values = objective.inputs[label(node)].values
            if (faulty := ~np.isfinite(values)).any() and undefined[faulty].all():
                design.sample.narrowed(faulty).numbers(node)
    row = design.sample.first_row(undefined)
    message = (
        f"The fit cannot start: the log-likelihood or a derivative of it is not finite in row {row}. Change start."
    )
    raise NotConverged(message, field="start", row=row)


def _hidden_notes(table: Table, spec: CustomSpec) -> list[Note]:
    own = [*spec.start, *(parse_definition(line)[0] for line in as_names(spec.let))]
    if hidden := [name for name in own if name in table.names]:
        return [Note("column_hidden", f"{listing(hidden)} is taken from start or let, and not as the data's column.")]
    return []
