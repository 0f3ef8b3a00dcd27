"""Functions of a whole column, such as `mean(x, by=firm)`. They take no weights, and skip missing values.

Each finds some statistics for each group, and then sets every row against its group's. A model keeps the statistics.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Column, Traits
from estimators.data.groups import Groups, combine
from estimators.data.labels import check_levels
from estimators.data.statistics import UNSEEN, Statistics
from estimators.data.summaries import Grouped, bands_below, inner_shares
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.functions import SUMMARIES, is_of_a_column
from estimators.formula.syntax import (
    BY_SIGN,
    Call,
    Name,
    Node,
    Unary,
    combined_parts,
    constant,
    is_lag,
    label,
    with_children,
)
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline, check_size

if TYPE_CHECKING:
    from estimators.formula.evaluate import Scope

_MOST_TILES = 10_000
_SUMMARIES: Mapping[str, Callable[[Grouped], Floats]] = {
    "mean": lambda grouped: grouped.means,
    "sum": lambda grouped: grouped.sums,
    "sd": lambda grouped: np.sqrt(grouped.variances),
    "var": lambda grouped: grouped.variances,
    "min": lambda grouped: grouped.lows,
    "max": lambda grouped: grouped.highs,
    "count": lambda grouped: grouped.counts,
}
# Of dates, these are dates.
_LOCATIONS = ("mean", "min", "max", "median", "quantile", "winsorize")


def of_a_column(scope: "Scope", node: Call) -> Column:
    x = None if _is_kept(scope, node) and node.function in SUMMARIES else _argument(scope, node)
    if node.function == "rank":
        assert x is not None
        return _ranked(scope, node, x)
    statistics, codes = _statistics(scope, node, x)
    values = np.append(statistics.values, np.full((len(statistics.values), 1), np.nan), axis=1)
    absent = np.append(statistics.absent, [False, True])[np.where(codes == UNSEEN, -2, codes)]
    places = np.maximum(codes, -1)
    if x is None or node.function in SUMMARIES:
        return _shaped(scope, statistics.like, values[0][places], absent)
    own, gaps = _cells(scope, x, node, places.shape[:-1])
    places, absent = np.broadcast_to(places, own.shape), absent if gaps is None else absent | gaps
    if node.function == "standardize":
        own = (own - values[0][places]) / values[1][places]
    elif node.function == "winsorize":
        own = np.clip(own, values[0][places], values[1][places]) + 0 * own
    else:
        own = 1 + bands_below(np.ravel(own), np.ravel(places), statistics.values).reshape(own.shape)
    return _shaped(scope, statistics.like, own, absent)


def is_summary_of_all(node: Node) -> bool:
    return isinstance(node, Call) and node.function in SUMMARIES and _by_of(node) is None


def summary_of(scope: "Scope", node: Call) -> Column:
    """Of all the rows, with a row axis of length one."""
    x = _argument(scope, node)
    found = _computed(node, *_grouped(scope, node, x, *_coded(scope, {})[:2]))
    shape = (*x.values.shape[:-1], 1)
    return _holding(found.like, found.values.reshape(shape), found.absent.reshape(shape))


def statistics_by_row(scope: "Scope", node: Call) -> Floats:
    """(m, n): what each row of one sample is set against. NaN where it has no group."""
    statistics, codes = _statistics(scope, node, None if _is_kept(scope, node) else _argument(scope, node))
    check_size(len(statistics.values), len(codes))
    return np.where(codes < 0, np.nan, statistics.values[:, np.maximum(codes, 0)])


def by_group(scope: "Scope", node: Node, groups: Groups) -> Column:
    """One value for each group, from an expression whose columns all stand inside summaries."""
    reduced: dict[str, Column] = {}

    def reduce(part: Node) -> Node:
        if isinstance(part, Call) and is_summary_of_all(part):
            found = _computed(part, *_grouped(scope, part, _argument(scope, part), groups.codes, groups.count))
            reduced[label(part)] = _holding(found.like, found.values[0], found.absent)
            return Name(label(part), position=part.position)
        if is_of_a_column(part) or is_lag(part) or (isinstance(part, Name) and not scope.is_constant(part.name)):
            cause = f"'{label(part)[:80]}' has a value for each row"
            raise syntax_error(cause, part.position, "Reduce it to one for each group, as in mean(x) or count().")
        return with_children(part, reduce)

    expression = reduce(node)
    column = type(scope)(Table(reduced, reduced.__getitem__, groups.count)).evaluate(expression)
    return column.filling(groups.count)


def _is_kept(scope: "Scope", node: Call) -> bool:
    memory = scope.table.statistics
    return memory is not None and memory.fitted and label(node) in memory.known


def _argument(scope: "Scope", node: Call) -> Column:
    return Column("number", np.ones(()), missing=None) if node.argument(0) is None else scope.evaluate(node.first)


def _by_of(node: Call) -> Node | None:
    last = node.arguments[-1] if node.arguments else None
    return last.operand if isinstance(last, Unary) and last.operator == BY_SIGN else None


def _by_columns(scope: "Scope", node: Call) -> dict[str, Column]:
    by = _by_of(node)
    columns = {label(part): scope.evaluate(part) for part in (() if by is None else combined_parts(by))}
    scope.table.remark(*(check_levels(name, column) for name, column in columns.items()))
    return columns


def _statistics(scope: "Scope", node: Call, x: Column | None) -> tuple[Statistics, Ints]:
    """With each row's group among them, (..., n)."""
    by, memory = _by_columns(scope, node), scope.table.statistics
    if memory is not None and _is_kept(scope, node):
        statistics = memory.known[label(node)]
        return statistics, memory.groups_of(statistics, by, scope.table.rows)
    assert x is not None
    codes, count, keys = _coded(scope, by)
    grouped, like = _grouped(scope, node, x, codes, count)
    statistics = replace(_computed(node, grouped, like), **keys)
    if grouped.groups > count:
        return statistics, _by_sample(codes, count, grouped.groups // count)
    if memory is not None and not memory.fitted:
        memory.known[label(node)] = statistics
    return statistics, codes


def _coded(scope: "Scope", by: Mapping[str, Column]) -> tuple[Ints, int, dict[str, Any]]:
    """Each row's group or -1, their number, and the fields of `Statistics` that name them."""
    if not by:
        return np.zeros(scope.as_rows(np.zeros(())).shape, np.int64), 1, {}
    cells = np.broadcast_arrays(*(scope.as_rows(column.values) for column in by.values()))
    given = ~np.logical_or.reduce([np.isnan(own) for own in cells])
    codes = np.full(given.shape, -1)
    if not given.any():
        return codes, 1, {}
    pairs = zip(by.items(), cells, strict=True)
    parts = [Groups.of(name, column.holding(own[given], missing=None)) for (name, column), own in pairs]
    groups = combine(parts)
    codes[given] = groups.codes
    places = [part.codes[groups.examples] for part in parts] if len(parts) > 1 else [np.arange(groups.count)]
    return codes, groups.count, {"parts": tuple(part.distinct for part in parts), "places": tuple(places)}


def _by_sample(codes: Ints, count: int, samples: int) -> Ints:
    """(B, n): the samples of a batch each have groups of their own."""
    return np.where(codes < 0, -1, codes + count * np.arange(samples)[:, None])


def _cells(scope: "Scope", x: Column, node: Call, batch: tuple[int, ...]) -> tuple[Floats, Bools | None]:
    """As rows. Counting needs no numbers, and the first or last of some periods is a period."""
    as_labels = node.function == "count" or _picks_a_label(node, x)
    values = scope.as_rows(x.values if as_labels else x.numbers(label(node.first)))
    shape = np.broadcast_shapes(values.shape, (*batch, 1))
    gaps = None if x.missing is None else np.broadcast_to(scope.as_rows(x.missing), shape)
    return np.ascontiguousarray(np.broadcast_to(values, shape)), gaps


def _picks_a_label(node: Call, x: Column) -> bool:
    return (
        node.function in ("min", "max") and x.labels is not None and (x.kind == "number" or x.traits.period is not None)
    )


def _grouped(scope: "Scope", node: Call, x: Column, codes: Ints, count: int) -> tuple[Grouped, Column | None]:
    """With a column whose meaning the statistics share, if they are no plain numbers."""
    values, gaps = _cells(scope, x, node, codes.shape[:-1])
    if values.ndim > 1:
        codes, count = _by_sample(codes, count, len(values)), count * len(values)
    for skipped in (gaps, scope.unseen_rows()):
        codes = codes if skipped is None else np.where(skipped, -1, codes)
    like = None
    if node.function in _LOCATIONS and (x.kind == "date" or _picks_a_label(node, x)):
        # It keeps no rows, but zoned dates need their offsets.
        like = x.holding(np.empty(0)) if x.offsets is None else _changes_of_offset(x)
        like = like if node.function in ("min", "max") else like.knowing(period=None)
    elif node.function in ("min", "max", "winsorize") and x.labels is None:
        like = Column("number", np.empty(0), traits=Traits(float32=x.traits.float32, from_dates=x.traits.from_dates))
    return Grouped(np.ravel(values), np.ravel(codes), count), like


def _changes_of_offset(x: Column) -> Column:
    distinct = x.distinct()
    assert distinct.offsets is not None
    return distinct.take(np.flatnonzero(np.diff(distinct.offsets, prepend=np.inf)))


def _computed(node: Call, grouped: Grouped, like: Column | None) -> Statistics:
    check_deadline()
    with np.errstate(all="ignore"):
        if node.function in _SUMMARIES:
            values = _SUMMARIES[node.function](grouped)[None]
        elif node.function == "standardize":
            values = np.array([grouped.means, np.sqrt(grouped.variances)])
        else:
            shares = _shares(node)
            check_size(1, len(shares) * grouped.groups)
            values = grouped.quantiles(shares)
    fewest = 0 if node.function == "count" else 2 if node.function in ("sd", "var", "standardize") else 1
    return Statistics(np.ascontiguousarray(values), grouped.counts < fewest, like)


def _shares(node: Call) -> Floats:
    if node.function == "median":
        return np.array([0.5])
    given = constant(node.argument(1))
    if node.function == "ntile":
        if not (isinstance(given, int) and 1 <= given <= _MOST_TILES):
            raise syntax_error(
                f"k is not a whole number from 1 to {_MOST_TILES:,}", node.position, "Write ntile(x, 4)."
            )
        return inner_shares(given)
    most = 1 if node.function == "quantile" else 0.5
    if not (isinstance(given, int | float) and 0 <= given <= most):
        raise syntax_error(f"p is not a number from 0 to {most}", node.position, f"Write {node.function}(x, 0.05).")
    return np.array([given] if node.function == "quantile" else [given, 1 - given], dtype=np.float64)


def _ranked(scope: "Scope", node: Call, x: Column) -> Column:
    memory = scope.table.statistics
    if memory is not None and memory.fitted:
        raise unrepeatable_rank(node)
    codes, count, _ = _coded(scope, _by_columns(scope, node))
    grouped, _ = _grouped(scope, node, x, codes, count)
    shape = (-1, codes.shape[-1]) if grouped.groups > count else codes.shape
    return _shaped(scope, None, grouped.ranks.reshape(shape), grouped.codes.reshape(shape) < 0)


def unrepeatable_rank(node: Call) -> InvalidRequest:
    return InvalidRequest(
        f"'{label(node)[:80]}' is a place among the fitted rows, which other rows or values do not have. "
        "Use ntile(), or make the rank a column of the data."
    )


def _shaped(scope: "Scope", like: Column | None, values: Floats, absent: Bools) -> Column:
    return _holding(like, scope.from_rows(values), scope.from_rows(np.broadcast_to(absent, values.shape)))


def _holding(like: Column | None, values: Floats, absent: Bools) -> Column:
    missing = absent if absent.any() else None
    values = values if missing is None else np.where(missing, np.nan, values)
    return Column("number", values, missing=missing) if like is None else like.holding(values, missing)
