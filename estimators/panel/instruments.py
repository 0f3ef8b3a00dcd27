"""The instruments of a dynamic panel: earlier levels for the differences, and earlier differences for the levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.groups import shared
from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded, NotIdentified, blame
from estimators.formula.definitions import columns_read
from estimators.formula.design import DOUBLE_ROUNDING, SINGLE_ROUNDING
from estimators.formula.evaluate import lag_of
from estimators.formula.sample import not_finite, variable
from estimators.formula.syntax import Call, Node, bare, label
from estimators.notes import counted
from estimators.panel.blocks import Block, BlockMatrix
from estimators.panel.equations import Equation, Equations
from estimators.runtime.budget import check_deadline, check_size

# The work grows with their cube.
MOST_INSTRUMENTS = 2000
FEWER = "Set collapse to true, or give gmm a last lag, as in lags: [2, 4]."
# The outcome's first lag holds part of the differenced error.
_FIRST_VALID_LAG = 2
# Those that a file is likely to hold ready-made.
_COPIED_LAGS = (1, 2)


class GmmVariable(TypedDict):
    """`lags` are the first and the last that instrument the differences. The default is (2, None): all from lag 2."""

    variable: str
    lags: NotRequired[Sequence[int | None]]


class Lagged(NamedTuple):
    """A variable with its lags. `last` is infinite if all are used, and `field` is the one to blame for it."""

    node: Node
    first: int
    last: float
    field: str


def lagged_variables(table: Table, outcome: Node, gmm: Sequence[GmmVariable]) -> list[Lagged]:
    """Those of `gmm`, and the outcome if it is not among them."""
    listed = [_lagged(table, entry, f"gmm.{index}") for index, entry in enumerate(gmm)]
    reads = columns_read([outcome], table)
    own = [entry for entry in listed if columns_read([entry.node], table) == reads]
    for entry in own:
        if entry.first < _FIRST_VALID_LAG:
            raise InvalidRequest(
                f"Lag {entry.first} of '{label(entry.node)}' holds part of the differenced error, so it is no "
                f"instrument. Start the outcome's lags at {_FIRST_VALID_LAG} or later.",
                field=f"{entry.field}.lags",
            )
    if any(_same(entry.node, outcome, table) for entry in own):
        return listed
    return [Lagged(outcome, _FIRST_VALID_LAG, math.inf, "formula"), *listed]


def exogenous_columns(equations: Equations, lagged: Sequence[Lagged]) -> list[int]:
    """The regressors that instrument themselves. One made from a listed variable, such as its square, does not."""
    design = equations.design
    table = design.sample.table
    listed = [columns_read([entry.node], table)[0] for entry in lagged]
    exogenous = list(range(equations.terms.start))
    for column, place in zip(equations.terms, design.slopes, strict=True):
        reads = columns_read((factor.node for factor, _ in design.encoding.columns[place]), table)[0]
        if not any(reads.issuperset(names) for names in listed):
            exogenous.append(column)
    return exogenous


def refuse_copied_lags(equations: Equations, exogenous: Sequence[int]) -> None:
    """A lag of the outcome that the file holds as a column would instrument itself, with the bias of least squares."""
    design, first = equations.design, equations.terms.start
    terms = [design.slopes[column - first] for column in exogenous if column >= first]
    for lag in _COPIED_LAGS if terms else ():
        earlier = design.sample.timeline.earlier(lag)
        rows = np.flatnonzero(earlier >= 0)
        outcome = design.y[..., earlier[rows]]
        if not (len(rows) and np.ptp(outcome, axis=-1).all()):
            continue
        for place in terms:
            # Stata generates columns in single precision.
            if np.isclose(design.matrix[..., place, rows], outcome, rtol=SINGLE_ROUNDING, atol=0).all(axis=-1).any():
                raise InvalidRequest(
                    f"'{design.terms[place]}' holds lag {lag} of the outcome, so it cannot instrument itself. Write "
                    f"L({design.names[-1]}, {lag}) in its place.",
                    field="formula",
                )


@dataclass(frozen=True)
class _History:
    """`values` (..., T, N) from the period `start`, zero where missing; and their `changes` from the period before."""

    start: int
    values: Floats
    changes: Floats | None
    lagged: Lagged

    def lags(self, equation: Equation) -> range:
        """Those that instrument the equation, falling, and so in the order of time."""
        now, last = equation.period - self.start, self.values.shape[-2] - 1
        first, deepest = (self.lagged.first - 1,) * 2 if equation.in_levels else (self.lagged.first, self.lagged.last)
        return range(int(min(deepest, now)), max(first, now - last) - 1, -1)

    def at(self, equation: Equation) -> Floats:
        """(..., lags, N)."""
        source = self.changes if equation.in_levels else self.values
        assert source is not None
        lags = self.lags(equation)
        earliest = equation.period - self.start - lags.start
        return source[..., earliest : earliest + len(lags), :]


class Instruments:
    """A column for each `exogenous` regressor, and one for each lag in each period or, if collapsed, in all of them."""

    def __init__(
        self, equations: Equations, lagged: Sequence[Lagged], exogenous: Sequence[int], *, collapse: bool
    ) -> None:
        self._equations = equations
        self._histories = [_history(equations, entry) for entry in lagged]
        self._own = np.full(equations.variables.width, -1)
        self._own[list(exogenous)] = np.arange(len(exogenous))
        rounding = equations.rounding[list(exogenous)].tolist()
        numbers: dict[tuple[int, bool, int | None, int], int] = {}
        self._columns: list[Ints] = []
        precisions = [_rounding(equations, entry.node) for entry in lagged]
        for equation in equations.all:
            check_deadline()
            columns = []
            for index, history in enumerate(self._histories):
                for lag in history.lags(equation):
                    key = index, equation.in_levels, None if collapse else equation.period, lag
                    if key not in numbers:
                        numbers[key] = len(rounding)
                        rounding.append(precisions[index])
                    columns.append(numbers[key])
            if len(rounding) > MOST_INSTRUMENTS:
                raise LimitExceeded(f"The instruments pass the limit of {MOST_INSTRUMENTS:,}. {FEWER}", field="gmm")
            self._columns.append(np.array(columns, dtype=np.int64))
        self.rounding = np.array(rounding)

    @property
    def matrix(self) -> BlockMatrix:
        variables, width = self._equations.variables, len(self.rounding)
        check_size(width, math.prod(variables.batch) * variables.entities)
        return BlockMatrix(self._block, variables.equations, width, variables.entities, variables.batch)

    def _block(self, place: int) -> Block:
        equation, variables = self._equations.all[place], self._equations.variables.block(place)
        own = self._own[variables.columns]
        parts = [variables.values[..., own >= 0, :], *(history.at(equation) for history in self._histories)]
        values = np.concatenate(parts, axis=-2)
        if not equation.present.all():
            values *= equation.present
        return Block(np.concatenate((own[own >= 0], self._columns[place])), values)


def _lagged(table: Table, entry: GmmVariable, field: str) -> Lagged:
    lags = entry.get("lags", (_FIRST_VALID_LAG, None))
    if len(lags) != 2 or lags[0] is None or lags[0] < 0 or (lags[1] is not None and lags[1] < lags[0]):
        message = "lags must be [first, last], rising from 0 or more. Write [2, 4], or [2, null] for all from lag 2."
        raise InvalidRequest(message, field=f"{field}.lags")
    with blame(f"{field}.variable"):
        node, shift = bare(variable(table, entry["variable"])), 0
        # The first lag of L(y, 1) is the second of y.
        while isinstance(node, Call) and node.function == "L" and lag_of(node) > 0:
            shift += lag_of(node)
            node = bare(node.first)
    return Lagged(node, lags[0] + shift, math.inf if lags[1] is None else lags[1] + shift, field)


def _same(one: Node, other: Node, table: Table) -> bool:
    names = [table.find(label(node)) or label(node) for node in (one, other)]
    return one == other or names[0] == names[1]


def _rounding(equations: Equations, node: Node) -> float:
    return SINGLE_ROUNDING if equations.design.sample.whole(node).single_precision else DOUBLE_ROUNDING


def _history(equations: Equations, lagged: Lagged) -> _History:
    """From every row of the fitted entities: one that `where` or a missing regressor leaves out still instruments."""
    sample, node = equations.design.sample, lagged.node
    table, system = sample.table, equations.all[-1].in_levels
    # At lag 0, the levels are instrumented by the next difference.
    lead = int(system and lagged.first == 0)
    with blame(lagged.field):
        column = sample.whole(node)
        values = column.numbers(label(node))
        whole = sample.scope.timeline(max(lagged.last, lead))
        assert whole.entities is not None
        fitted = np.full(whole.entities.count, -1)
        fitted[whole.entities.codes[np.searchsorted(whole.rows, sample.rows)]] = equations.entities.codes
        entities = fitted[whole.entities.codes]
        used = (entities >= 0) & (whole.periods >= equations.periods.min() - lagged.last)
        used &= whole.periods <= equations.periods.max() - lagged.first + system
        if column.missing is not None:
            used &= ~shared(column.missing)[whole.rows]
        rows, periods = whole.rows[used], whole.periods[used]
        if not len(rows):
            message = f"'{label(node)}' has no value {counted(lagged.first, 'period')} or more before a fitted row."
            raise NotIdentified(f"{message} Give it earlier lags in gmm, or add periods.")
        values = values[..., rows]
        if not np.isfinite(values).all():
            position = rows[np.argmax(~np.isfinite(values).reshape(-1, len(rows)).all(axis=0))]
            raise not_finite(table, node, position, table.row_number(position), "or make it missing with ifelse()")
    start, span = int(periods.min()), int(np.ptp(periods)) + 1
    check_size(1 + system, math.prod(table.batch) * span * equations.entities.count)
    grid = np.full((*table.batch, span, equations.entities.count), np.nan)
    grid[..., periods - start, entities[used]] = values
    changes = _zero_filled(np.diff(grid, axis=-2, prepend=np.nan)) if system else None
    return _History(start, _zero_filled(grid), changes, lagged)


def _zero_filled(values: Floats) -> Floats:
    np.copyto(values, 0.0, where=np.isnan(values))
    return values
