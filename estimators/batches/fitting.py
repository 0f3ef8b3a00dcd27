"""Running some units of a batch. A unit's fits have one request and samples of one size, so they may share a stack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Ints
from estimators.batches.pieces import FitError, Harvest, objects
from estimators.batches.reading import Reader
from estimators.batches.split import Divided
from estimators.batches.variants import Variant
from estimators.batches.windows import Rolling, Windows, framing_of
from estimators.core.report.rows import ROWS, asking_for_rows
from estimators.core.stacking import fit_together, require_shared_notes
from estimators.data.subtables import named_in, stack
from estimators.data.table import Table
from estimators.data.window import ShortMargin
from estimators.errors import EstimandError
from estimators.formula.sample import SampleSpec
from estimators.lazy import lazy

_MARGIN_GROWTH = 4
_REMEMBERED_WINDOWS = 4


@dataclass(frozen=True, slots=True)
class Unit:
    """`groups` and `windows` run along the `fits`. Windows are all of one group."""

    variant: Variant | EstimandError
    fits: Ints
    groups: Ints
    windows: Ints


@dataclass
class Fitter:
    """All that units need beside themselves. `new` has the rows to predict at, and `future` those to forecast."""

    data: Divided | None
    new: Divided | None
    rolling: Rolling | None
    reader: Reader
    future: Divided | None = None

    def __post_init__(self) -> None:
        self._windows: dict[tuple[int, SampleSpec], Windows] = {}

    def only(self, groups: Ints, request: Any) -> "Fitter":
        """For another process."""
        data, new, future = (rows and rows.only(groups, request) for rows in (self.data, self.new, self.future))
        return Fitter(data, new, self.rolling, self.reader, future)

    def run(self, units: Sequence[Unit]) -> Harvest:
        harvest = Harvest()
        for unit in units:
            if isinstance(unit.variant, EstimandError):
                harvest.errors.append((unit.fits, FitError.of(unit.variant)))
                continue
            job = _UnitFitter(self, unit, unit.variant)
            every = np.arange(len(unit.fits))
            for members in [every] if job.stackable else every[:, None]:
                for fitted, found in fit_together(members, job.attempt, job.sort_out):
                    if isinstance(found, EstimandError):
                        harvest.errors.append((unit.fits[fitted], FitError.of(found)))
                    else:
                        harvest.add(found)
        return harvest.compacted()

    def windows(self, group: int, framing: SampleSpec, most: float = math.inf) -> Windows:
        assert self.data is not None and self.rolling is not None
        found = self._windows.get((group, framing))
        if found is None:
            found = Windows(self.data.one(group), framing, self.rolling, most)
            recent = list(self._windows.items())[1 - _REMEMBERED_WINDOWS :]
            self._windows = dict([*recent, ((group, framing), found)])
        return found


class _UnitFitter:
    def __init__(self, fitter: Fitter, unit: Unit, variant: Variant) -> None:
        self._fitter = fitter
        self._unit = unit
        self._variant = variant
        self._margin: float = 0
        reader, arguments = fitter.reader, variant.arguments
        alone = fitter.new is not None or reader.export is not None or reader.by_row or arguments.get("bootstrap")
        self.stackable = fitter.data is not None and fitter.future is None and not alone
        self._arguments = asking_for_rows(variant.function, arguments) if ROWS in reader.parts else arguments

    def attempt(self, members: Ints) -> Harvest:
        while True:
            try:
                return self._fit(members, self._table(members))
            except ShortMargin as short:
                # In powers, so that the margin does not depend on the order in which lags were met.
                while self._margin < short.periods:
                    self._margin = math.inf if short.periods == math.inf else _MARGIN_GROWTH * max(self._margin, 1)

    def sort_out(self, members: Ints) -> list[Ints]:
        """By where they have missing values, which the samples of a stack must share."""
        if self._fitter.rolling is None:
            assert self._fitter.data is not None
            return self._by_gaps(members, self._fitter.data.table, self._fitter.data.rows(self._unit.groups[members]))
        sizes = self._windows.sizes(self._unit.windows[members], self._margin)
        pieces = [members[sizes == size] for size in np.unique(sizes)]
        if len(pieces) > 1 or not sizes[0] or sizes[0] > 4 * self._windows.sizes(self._unit.windows[:1])[0]:
            return pieces
        return self._by_gaps(
            members, self._windows.source, self._windows.rows(self._unit.windows[members], self._margin)
        )

    def _by_gaps(self, members: Ints, table: Table, rows: Ints) -> list[Ints]:
        gaps = [np.isnan(table.stored(name).values[rows]) for name in named_in(table, self._arguments)]
        patterns = np.packbits(np.hstack([np.zeros((len(rows), 1), bool), *gaps]), axis=1)
        kinds = pd.factorize(objects([pattern.tobytes() for pattern in patterns]))[0]
        return np.split(members[np.argsort(kinds, kind="stable")], np.cumsum(np.bincount(kinds))[:-1])

    @lazy
    def _windows(self) -> Windows:
        return self._fitter.windows(int(self._unit.groups[0]), framing_of(self._variant))

    def _table(self, members: Ints) -> Table | None:
        data, groups = self._fitter.data, self._unit.groups[members]
        if data is None:
            return None
        if self._fitter.rolling is not None:
            return self._windows.table(self._unit.windows[members], self._margin, self._time_is_read)
        return data.one(int(groups[0])) if len(members) == 1 else stack(data.table, data.rows(groups))

    @lazy
    def _time_is_read(self) -> bool:
        table, others = self._windows.source, {**self._arguments, "time": None}
        return table.find(self._arguments["time"]) in named_in(table, list(others.values()))

    def _fit(self, members: Ints, table: Table | None) -> Harvest:
        new, arguments = self._new_rows(members), self._arguments
        if new is not None and new.rows:
            arguments = {**arguments, "predict": new}
        elif "keep" in arguments or new is not None:
            unused = ("keep", "on_invalid") if new is not None else ("keep",)
            arguments = {name: value for name, value in arguments.items() if name not in unused}
        if self._fitter.future is not None:
            arguments = {**arguments, "future": self._fitter.future.one(int(self._unit.groups[members[0]]))}
        function = self._variant.function
        result = function(**arguments) if table is None else function(table, **arguments)
        if len(members) > 1:
            require_shared_notes(result)
        return self._fitter.reader.read(result, self._unit.fits[members], self._variant, table, new)

    def _new_rows(self, members: Ints) -> Table | None:
        new = self._fitter.new
        return None if new is None else new.one(int(self._unit.groups[members[0]]))
