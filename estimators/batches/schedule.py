"""Which fits a batch has, and the units that they run in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Ints
from estimators.batches.fitting import Fitter
from estimators.batches.pieces import joined_cells
from estimators.batches.variants import Variants
from estimators.batches.windows import Windows, framing_of
from estimators.core.stacking import ends_the_call
from estimators.errors import EstimandError, LimitExceeded
from estimators.formula.sample import SampleSpec
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline

# A stack's design stays in the cache, and there are units enough to share among the cores.
_STACK_ROWS, _MOST_STACKED, _FEWEST_UNITS = 2**17, 1024, 16


@dataclass(frozen=True)
class Schedule:
    """The arrays run along the fits, by group, then variant, then window. `sizes` counts their rows.

    A group whose windows cannot be found has one fit, which fails as it looks for them.
    """

    groups: Ints
    variants: Ints
    windows: Ints
    sizes: Ints
    # The first and last period of each window.
    bounds: Mapping[str, Any]

    @classmethod
    def of(cls, fitter: Fitter, variants: Variants, most: int) -> "Schedule":
        data = fitter.data
        count = 1 if data is None else len(data.numbers)
        check_fits(count * variants.count, most)
        groups, numbers = np.divmod(np.arange(count * variants.count), variants.count)
        if fitter.rolling is not None:
            return _rolled(fitter, variants, groups, numbers, most)
        return cls(
            groups, numbers, np.zeros_like(groups), np.ones_like(groups) if data is None else data.sizes(groups), {}
        )

    @lazy
    def order(self) -> Ints:
        """The order in which the fits run: those that can share a stack together, and the largest first."""
        return np.lexsort(self._kinds[::-1])

    @lazy
    def cuts(self) -> Ints:
        """Where in that order each unit starts, and the last one stops."""
        total, kinds = len(self.groups), np.array(self._kinds)[:, self.order]
        firsts = np.flatnonzero(np.concatenate(([True], (kinds[:, 1:] != kinds[:, :-1]).any(axis=0))))
        places = np.arange(total) - np.repeat(firsts, np.diff(firsts, append=total))
        most = max(min(_MOST_STACKED, total // _FEWEST_UNITS), 1)
        steps = np.clip(_STACK_ROWS // np.maximum(self.sizes[self.order], 1), 1, most)
        return np.append(np.flatnonzero(places % steps == 0), total)

    @property
    def _kinds(self) -> tuple[Ints, ...]:
        return (self.groups, self.variants, -self.sizes) if self.bounds else (self.variants, -self.sizes)


def check_fits(count: int, most: int) -> None:
    if count > most:
        raise LimitExceeded(
            f"The batch has {count:,} fits or more, past the limit of {most:,} (max_batch_fits). "
            "Use fewer groups, values or windows, or send it in parts."
        )


def _rolled(fitter: Fitter, variants: Variants, groups: Ints, numbers: Ints, most: int) -> Schedule:
    framings = [
        own if isinstance(own, EstimandError) else framing_of(own) for own in map(variants.at, range(variants.count))
    ]
    sizes: list[Ints] = []
    starts, ends, total = [], [], 0
    for group, number in zip(groups.tolist(), numbers.tolist(), strict=True):
        check_deadline()
        windows = _windows(fitter, group, framings[number], most)
        total += 1 if windows is None else windows.count
        check_fits(total, most)
        sizes.append(np.zeros(1, np.int64) if windows is None else windows.sizes())
        starts.append(windows and windows.written(windows.starts))
        ends.append(windows and windows.written(windows.ends))
    counts = [len(own) for own in sizes]
    places = np.concatenate([np.arange(count) for count in counts])
    bounds = {"start": joined_cells(starts, counts), "end": joined_cells(ends, counts)}
    return Schedule(np.repeat(groups, counts), np.repeat(numbers, counts), places, np.concatenate(sizes), bounds)


def _windows(fitter: Fitter, group: int, framing: SampleSpec | EstimandError, most: int) -> Windows | None:
    if isinstance(framing, EstimandError):
        return None
    try:
        return fitter.windows(group, framing, most)
    except EstimandError as error:
        if ends_the_call(error):
            raise
        return None
