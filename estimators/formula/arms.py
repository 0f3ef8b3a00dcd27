"""The arms of a treatment, and how far apart two of them lie."""

import numpy as np

from estimators.arrays import Floats
from estimators.data.column import Level, level_text
from estimators.data.comparison import find_level
from estimators.data.groups import Groups
from estimators.errors import InvalidData, InvalidRequest, blame, listing
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node
from estimators.notes import appended

MOST_ARMS = 100


def arms_of(sample: Sample, treatment: Node) -> Groups:
    with blame("treatment"):
        arms = sample.groups(treatment)
        if arms.count < 2:
            raise InvalidData(
                f"'{arms.name}' has one arm in the rows used ({listing([level_text(arms.level(0))])})."
                f"{appended(sample.notes)} Name a column with two or more, or loosen where.",
                column=arms.name,
            )
        if arms.count > MOST_ARMS:
            raise InvalidData(
                f"'{arms.name}' has {arms.count:,} values, and a treatment has at most {MOST_ARMS} arms. Name another "
                f"column, or write a comparison such as {arms.name} > 0.",
                column=arms.name,
            )
    return arms


def control_of(arms: Groups, wanted: Level | None) -> int:
    """Its code. The default is the first sorted arm."""
    assert arms.distinct is not None
    place = 0 if wanted is None else find_level(arms.distinct, wanted)
    if place is None:
        raise InvalidRequest(
            f"The control {listing([wanted])} is no arm of '{arms.name}' in the rows used. "
            f"Choose from {listing(arms.distinct.places_by_name)}.",
            field="control",
        )
    return place


def standardized(difference: float | Floats, first: float | Floats, second: float | Floats) -> Floats:
    """A difference in means over the root of the mean of the two arms' variances. NaN where neither varies."""
    spread = np.sqrt((first + second) / 2)
    return np.asarray(difference / np.where(spread > 0, spread, np.nan))
