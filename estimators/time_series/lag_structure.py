"""Which terms of a formula are lags of the same variable.

`L(log(x), 1)` and `log(L(x, 1))` are both the first lag of `log(x)`. Where a variable enters both differenced and not,
the differences are written out, so an error-correction form has the dynamics of the model in levels.
"""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InvalidFormula, listing
from estimators.formula.definitions import spelt_out
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding, Part, plain_column
from estimators.formula.evaluate import lag_of
from estimators.formula.syntax import (
    Binary,
    Call,
    Group,
    Literal,
    Name,
    Node,
    Sum,
    Unary,
    children,
    label,
    names_in,
    with_children,
)
from estimators.notes import Note
from estimators.runtime.budget import check_size


@dataclass(frozen=True)
class LaggedVariable:
    """Row i of `lags` (c, m) writes the design's column `positions[i]` in lags 0 to m - 1 of the variable."""

    name: str
    positions: list[int]
    lags: Floats


@dataclass(frozen=True)
class LagStructure:
    """`outcome` lists the outcome's own lags among the regressors; `left` (m,) writes the left side in those lags."""

    outcome: LaggedVariable
    left: Floats
    regressors: list[LaggedVariable]
    notes: list[Note]


@dataclass(frozen=True)
class _Column:
    """`base`, lagged `lag` times and differenced `differences` times. `columns` are the data's columns in it."""

    position: int
    key: Hashable
    base: tuple[Part, ...]
    lag: int
    differences: int
    columns: frozenset[str]


def lag_structure(design: Design) -> LagStructure:
    outcome, *columns = _columns(design)
    groups: dict[Hashable, list[_Column]] = {outcome.key: [outcome]}
    for column in columns:
        _check_timing(design, column, outcome)
        groups.setdefault(column.key, []).append(column)
    own, *regressors = (_variable(design, members, outcome.lag) for members in groups.values())
    notes = _overlap_notes([own, *regressors], list(groups.values()))
    if any(column.differences < outcome.differences for column in groups[outcome.key]):
        message = f"The lags of '{own.name}' stand on the right, so the dynamics are those of '{own.name}' itself."
        notes.append(Note("dynamics_in_levels", message))
    return LagStructure(LaggedVariable(own.name, own.positions[1:], own.lags[1:]), own.lags[0], regressors, notes)


def _columns(design: Design) -> list[_Column]:
    """The outcome, and then the slopes. A defined column keeps its name, unless its expression has other dynamics."""
    recipes = {-1: plain_column(design.formula.outcome)}
    recipes |= {position: design.encoding.columns[position] for position in design.slopes}
    written = [_read(design, *recipe, lambda node: node) for recipe in recipes.items()]
    table = design.sample.table
    if not table.definitions:
        return written
    spelt = [_read(design, *recipe, lambda node: spelt_out(node, table)) for recipe in recipes.items()]
    for column in spelt[1:]:
        _check_timing(design, column, spelt[0])
    return written if _timing(written) == _timing(spelt) else spelt


def _timing(columns: Sequence[_Column]) -> tuple[int, list[int]]:
    return len({column.key for column in columns}), [column.lag for column in columns]


def _read(design: Design, position: int, parts: tuple[Part, ...], spelling: Callable[[Node], Node]) -> _Column:
    nodes, differences = [_moved(spelling(factor.node), 0) for factor, _ in parts], 0
    while len(nodes) == 1 and isinstance(nodes[0], Call) and nodes[0].function in ("D", "I") and parts[0][1] is None:
        function, inner = nodes[0].function, nodes[0].first
        if (function == "I" and not isinstance(inner, Name | Call)) or (function == "D" and lag_of(nodes[0]) != 1):
            break
        nodes, differences = [inner], differences + (function == "D")
    lag = min((lag for node in nodes for lag in _lags_in(node)), default=0)
    base, keys = [], []
    table = design.sample.table
    for (factor, level), node in zip(parts, nodes, strict=True):
        unlagged = _moved(node, -lag)
        name = f"C({label(unlagged)})" if level is not None and factor.name.startswith("C(") else label(unlagged)
        base.append((dataclasses.replace(factor, name=name), level))
        keys.append((_shape(design, unlagged), None if factor.levels is None else factor.levels[level or 0]))
    columns = frozenset(table.find(name) or name for node in nodes for name in names_in(node))
    return _Column(position, frozenset(keys), tuple(base), lag, differences, columns)


def _moved(node: Node, steps: int) -> Node:
    """The expression `steps` periods earlier, with every lag applied directly to a column."""
    match node:
        case Name():
            return Call("L", (node, Literal(steps))) if steps else node
        case Call("L"):
            return _moved(node.first, steps + lag_of(node))
        case Group(inner):
            moved = _moved(inner, steps)
            return moved if isinstance(moved, Name | Call) else Group(moved)
    return with_children(node, lambda child: _moved(child, steps))


def _lags_in(node: Node) -> list[int]:
    match node:
        case Name():
            return [0]
        case Call("L"):
            return [lag_of(node)]
    return [lag for child in children(node) for lag in _lags_in(child)]


def _shape(design: Design, node: Node) -> Hashable:
    """What two spellings of one expression share: no I() or parentheses, and the data's own column names."""
    match node:
        case Group(inner) | Call("I", (inner,)) if inner is not None:
            return _shape(design, inner)
        case Name(name):
            return design.sample.table.find(name) or name
        case Call("D", (inner, Literal(1))) if inner is not None:
            return "D", _shape(design, inner)
        case Call(head) | Unary(head) | Binary(head):
            return head, *(_shape(design, child) for child in children(node))
        case Sum(parts):
            return tuple((sign, _shape(design, part)) for sign, part in parts)
    return node


def _check_timing(design: Design, column: _Column, outcome: _Column) -> None:
    name, own = design.names[column.position], design.names[-1]
    if column.lag < outcome.lag:
        cause = f"'{name}' leads the outcome, so there is no path from lag 0. Remove it"
    elif column.key == outcome.key and column.lag == outcome.lag:
        cause = f"'{name}' holds the current outcome. Lag it"
    elif column.key != outcome.key and outcome.columns <= column.columns and column.columns:
        cause = (
            f"'{name}' is built from the outcome but is no lag of '{own}', so the dynamics would not be linear. "
            f"Write the outcome's lags as L({own}, 1)"
        )
    else:
        return
    raise InvalidFormula(f"{cause}, or use regression/ols for the coefficients alone.", field="formula")


def _variable(design: Design, members: Sequence[_Column], origin: int) -> LaggedVariable:
    shared = min(column.differences for column in members)
    length = max(column.lag - origin + column.differences - shared for column in members) + 1
    check_size(len(members), length)
    lags = np.zeros((len(members), length))
    for row, column in zip(lags, members, strict=True):
        first, order = column.lag - origin, column.differences - shared
        row[first : first + order + 1] = [(-1) ** step * math.comb(order, step) for step in range(order + 1)]
    plain = [column for column in members if column.lag == 0 and column.differences == shared]
    name = "D(" * shared + Encoding((members[0].base,)).names[0] + ")" * shared
    positions = [column.position for column in members]
    return LaggedVariable(design.names[plain[0].position] if plain else name, positions, lags)


def _overlap_notes(variables: Sequence[LaggedVariable], groups: Sequence[Sequence[_Column]]) -> list[Note]:
    """A square or an interaction cannot stay fixed while its variable moves. The dummies of one category can."""
    users: dict[str, dict[Hashable, str]] = {}
    for variable, (column, *_) in zip(variables, groups, strict=True):
        for name in column.columns:
            users.setdefault(name, {}).setdefault(tuple(factor.name for factor, _ in column.base), variable.name)
    names = dict.fromkeys(name for terms in users.values() if len(terms) > 1 for name in terms.values())
    message = f"{listing(names)} share columns. The dynamics of each term hold the other terms fixed."
    return [Note("shared_variable", message)] if names else []
