"""Several rows for one entity and period."""

import numpy as np

from estimators.arrays import Ints
from estimators.core.linear.entities import describe_group
from estimators.data.groups import Groups, factorize
from estimators.formula.sample import Sample
from estimators.notes import Note


def repeat_notes(sample: Sample, entities: Groups, periods: Ints) -> list[Note]:
    """A regression can pool such rows, as the people of a state; but a faulty merge makes them too.

    `periods` (n,) are codes from zero.
    """
    pairs, distinct = factorize(entities.codes * (periods.max() + 1.0) + periods)
    if len(distinct) == len(pairs):
        return []
    first, second = np.flatnonzero(pairs == np.argmax(np.bincount(pairs) > 1))[:2].tolist()
    message = (
        f"Some entities have several rows in a period: {describe_group(sample, entities, first)} has the same "
        f"'{sample.spec.time}' in row {sample.row_number(second)}. All are used."
    )
    return [Note("repeated_periods", message)]
