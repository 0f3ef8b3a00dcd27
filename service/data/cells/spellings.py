"""Numerals that are written differently and read as one number, such as the codes 10.1 and 10.10."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Fault


def merged_spellings(values: Floats, unusual: Bools, texts: Callable[[Ints], Any]) -> Fault | None:
    """Why the values cannot tell groups apart, if two spellings gave one of them.

    Only a cell that is `unusual` can be a second spelling. `texts` gives the cells of some rows, as an Arrow array.
    """
    suspects = values[unusual]
    suspects = suspects[np.isfinite(suspects)]
    if not len(suspects):
        return None
    near = np.flatnonzero((values >= suspects.min()) & (values <= suspects.max()))
    rows = near[pd.Index(values[near]).isin(suspects)]
    cells = texts(rows)
    spellings = pc.index_in(cells, cells.unique()).to_numpy()
    # By their bits, so that a rounded -0.0 is no second spelling of 0.0.
    codes, distinct = pd.factorize(values[rows].view(np.int64))
    firsts = np.empty(len(distinct), dtype=np.int64)
    firsts[codes[::-1]] = np.arange(len(rows))[::-1]
    differing = np.flatnonzero(spellings != spellings[firsts[codes]])
    if not len(differing):
        return None
    places = int(firsts[codes[differing[0]]]), int(differing[0])
    (first, cell), (second, other) = ((int(rows[place]), cells[place].as_py()[:80]) for place in places)
    return Fault(
        f"holds '{cell}' in row {first + 1} and '{other}' in row {second + 1}, which are one "
        "number but may be two codes. To group by it, set its type to 'text' or 'number' in read.types.",
        second + 1,
    )
