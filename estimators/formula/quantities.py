"""Variables that each drop only their own missing rows."""

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.errors import InvalidData, blame
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, label


def present_rows(sample: Sample, node: Node, field: str) -> Bools:
    """(n,): which of the sample's rows have a value."""
    with blame(field):
        missing = sample.whole(node).missing
    if missing is None:
        return np.ones(sample.size, dtype=bool)
    return ~(missing if sample.size == len(missing) else missing[sample.rows])


def quantity(sample: Sample, node: Node, field: str) -> Floats:
    """(..., n), finite. Dates are refused, since their mean in days since 1970 would only mislead."""
    with blame(field):
        if sample.whole(node).kind == "date":
            raise InvalidData(f"'{label(node)}' holds dates. Name a column of numbers.", column=label(node))
        values = sample.numbers(node)
    return np.broadcast_to(values, (*sample.table.batch, sample.size))
