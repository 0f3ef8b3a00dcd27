"""What the functions of a column found in one analysis, which its model keeps for new rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Column
from estimators.data.matching import level_places

# In place of a row's group. One whose `by` is missing has -1.
UNSEEN = -2


@dataclass(frozen=True)
class Statistics:
    """`values` (m, G) for each group, of which some are `absent` for want of data. They mean what `like` does.

    Each column of `by` has its distinct values in `parts`, and `places` (G,) says which of them a group has.
    """

    values: Floats
    absent: Bools
    like: Column | None
    parts: tuple[Column, ...] = ()
    places: tuple[Ints, ...] = ()


class Unseen(NamedTuple):
    """The `rows` whose values in the columns `by` make no group of the fit's."""

    by: Mapping[str, Column]
    rows: Bools


@dataclass
class Remembered:
    """By the label of each call. If they were `fitted`, they stand for the table's own.

    The fit then read these `columns`, which says whether a name such as `pi` was one.
    """

    known: dict[str, Statistics] = field(default_factory=dict)
    fitted: bool = False
    columns: Collection[str] = ()
    unseen: list[Unseen] = field(default_factory=list)

    def groups_of(self, statistics: Statistics, by: Mapping[str, Column], rows: int) -> Ints:
        """(..., n)."""
        if not statistics.parts:
            return np.full(rows, -1 if by else 0)
        shape = np.broadcast_shapes((rows,), *(column.values.shape for column in by.values()))
        flat = [column.holding(np.broadcast_to(column.values, shape).ravel()) for column in by.values()]
        places = [level_places(column, part) for column, part in zip(flat, statistics.parts, strict=True)]
        if len(places) > 1:
            places = [pd.MultiIndex.from_arrays(statistics.places).get_indexer(pd.MultiIndex.from_arrays(places))]
        gaps = np.logical_or.reduce([np.isnan(column.values) for column in flat])
        codes = np.where(gaps, -1, np.where(places[0] < 0, UNSEEN, places[0])).reshape(shape)
        if (codes == UNSEEN).any():
            self.unseen.append(Unseen(by, codes == UNSEEN))
        return codes
