"""The count and share of each level of a category."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.records import Key, Listing
from estimators.data.column import Level
from estimators.data.groups import Groups
from estimators.errors import LimitExceeded, blame
from estimators.formula.quantities import present_rows
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, label
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

MOST_SHARES = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class CategoryShare:
    """One level of a category, within `group` if there is one. `share` is of the weight of the rows with a value."""

    group: Key[Level] | None = None
    name: Key[str]
    level: Key[Level]
    n: int
    share: float


def category_shares(sample: Sample, nodes: Sequence[Node], by: Groups | None = None) -> Listing[CategoryShare]:
    """Every group lists every level. Its shares are NaN if none of its rows has a value."""
    columns: dict[str, list[Any]] = {"name": [], "level": [], "n": [], "share": []}
    groups: list[Level] = []
    for node in nodes:
        check_deadline()
        with blame("categories"):
            levels, counts, totals = _cross_table(sample, node, by, MOST_SHARES - len(columns["n"]))
        with np.errstate(invalid="ignore"):
            shares = totals / totals.sum(axis=1, keepdims=True)
        columns["name"] += [label(node)] * counts.size
        columns["level"] += levels * len(counts)
        columns["n"] += counts.astype(np.int64).ravel().tolist()
        columns["share"] += shares.ravel().tolist()
        groups += [group for group in (by.levels if by else ()) for _ in levels]
    return Listing(CategoryShare, group=groups if by else None, **columns)


def category_notes(sample: Sample, nodes: Sequence[Node]) -> list[Note]:
    """The shares have no field for missing values, and would hide them."""
    gaps = {label(node): np.count_nonzero(~present_rows(sample, node, "categories")) for node in nodes}
    causes = ", ".join(f"{name} ({count:,})" for name, count in gaps.items() if count)
    return [Note("rows_dropped", f"The shares leave out rows with missing values in {causes}.")] if causes else []


def _cross_table(sample: Sample, node: Node, by: Groups | None, room: int) -> tuple[list[Level], Floats, Floats]:
    """The levels, and the count and the weight of each, with a row for each group."""
    present, height = present_rows(sample, node, "categories"), by.count if by else 1
    if not present.any():
        return [], np.empty((height, 0)), np.empty((height, 0))
    own = sample.narrowed(present)
    category = own.groups(node)
    size = height * category.count
    if size > room:
        raise LimitExceeded(
            f"'{category.name}' has {category.count:,} levels, which takes the shares past the limit of "
            f"{MOST_SHARES:,}. Use coarser categories or groups, or list a quantity in variables.",
            column=category.name,
        )
    cells = category.codes if by is None else by.codes[present] * category.count + category.codes
    totals = np.bincount(cells, own.weights, size)
    counts = totals if own.weights is None or own.spec.weight_type == "frequency" else np.bincount(cells, None, size)
    distinct = category.distinct
    assert distinct is not None
    levels = [distinct.level_name(value) for value in distinct.values.tolist()]
    return levels, counts.reshape(height, -1).astype(np.float64), totals.reshape(height, -1).astype(np.float64)
