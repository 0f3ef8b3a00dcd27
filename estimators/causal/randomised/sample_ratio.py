"""Whether the arms are as large as planned. If not, the assignment or the logging is broken."""

import math
from collections.abc import Mapping

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.records import Test
from estimators.data.column import level_text
from estimators.data.comparison import find_level
from estimators.data.groups import Groups
from estimators.errors import InvalidRequest, listing
from estimators.notes import Note

_MISMATCH = 0.001


def sample_ratio(arms: Groups, units: Groups | None, shares: Mapping[str, float] | None) -> tuple[Test, list[Note]]:
    """Pearson's test of the counts of the `units` that were assigned, or of rows."""
    counts = arms.sizes if units is None else np.bincount(arms.codes[units.examples], minlength=arms.count)
    planned, notes = (np.ones(arms.count), []) if shares is None else _planned(arms, shares)
    planned = planned / planned.sum()
    expected = planned * counts.sum()
    noun = "rows" if units is None else "clusters"
    null = f"the arms have their planned shares of the {noun}"
    test = chi_squared_test(null, float((np.square(counts - expected) / expected).sum()), arms.count - 1)
    if test.p_value < _MISMATCH:
        worst = int(np.argmax(np.abs(counts - expected) / np.sqrt(expected)))
        mend = "If the arms were planned unequal, give their shares. Otherwise check" if shares is None else "Check"
        message = (
            f"Arm {listing([level_text(arms.level(worst))])} has {counts[worst]:,} of {counts.sum():,} {noun}, where "
            f"{expected[worst]:,.0f} were expected. {mend} the assignment and the logging: lost rows bias every effect."
        )
        notes.append(Note("sample_ratio_mismatch", message))
    return test, notes


def _planned(arms: Groups, shares: Mapping[str, float]) -> tuple[Floats, list[Note]]:
    assert arms.distinct is not None
    planned, absent = np.zeros(arms.count), []
    for name, share in shares.items():
        if not 0 < share < math.inf:
            raise InvalidRequest(f"The share of {listing([name])} is {share:g}. Give one above zero.", field="shares")
        place = find_level(arms.distinct, name)
        if place is None:
            absent.append(name)
        elif planned[place]:
            raise InvalidRequest(f"shares names the arm {listing([name])} twice. Keep one.", field="shares")
        else:
            planned[place] = share
    if lacking := [level_text(arms.level(code)) for code in range(arms.count) if not planned[code]]:
        strays = f", and no row has {listing(absent)}" if absent else ""
        message = f"shares has none for {listing(lacking)}{strays}. Give one for each arm of '{arms.name}'."
        raise InvalidRequest(message, field="shares")
    message = f"No row used is in {listing(absent)}, which has a share. The sample ratio is that of the other arms."
    return planned / planned.max(), [Note("no_such_level", message)] if absent else []
