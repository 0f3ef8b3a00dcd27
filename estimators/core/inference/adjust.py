"""P-values adjusted for how many were looked at."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimators.arrays import Floats

Adjustment: TypeAlias = Literal["none", "holm", "benjamini_hochberg", "bonferroni"]


def adjusted_p_values(p_values: Floats, families: NDArray[Any], method: Adjustment) -> Floats:
    """Within each family, over the p-values that are not NaN.

    Of m, the i-th smallest is multiplied by m (Bonferroni), by m - i + 1 (Holm, 1979) or by m / i (Benjamini and
    Hochberg, 1995). The last two then restore the order, from below and from above.
    """
    given = np.flatnonzero(~np.isnan(p_values))
    codes = pd.factorize(families[given])[0]
    order = np.lexsort((p_values[given], codes))
    rows, codes = given[order], codes[order]
    sizes = np.bincount(codes)
    count, rank = sizes[codes], np.arange(1, len(rows) + 1) - (np.cumsum(sizes) - sizes)[codes]
    if method == "holm":
        values = pd.Series((count - rank + 1) * p_values[rows]).groupby(codes).cummax().to_numpy()
    elif method == "benjamini_hochberg":
        values = pd.Series((count / rank * p_values[rows])[::-1]).groupby(codes[::-1]).cummin().to_numpy()[::-1]
    else:
        values = count * p_values[rows]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[rows] = np.minimum(values, 1)
    return adjusted
