"""One series, in the order of time."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, blame, listing
from estimators.formula.definitions import columns_read
from estimators.formula.design import DOUBLE_ROUNDING, column_rounding
from estimators.formula.encoding import plain_column
from estimators.formula.sample import Sample, SampleSpec, variable
from estimators.formula.syntax import Name, label
from estimators.notes import counted


@dataclass(frozen=True)
class SeriesSpec(SampleSpec):
    """`variable` is a column, or an expression such as `D(log(gdp))`."""

    one_series = True

    variable: str

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_weights(self)


@dataclass(frozen=True)
class Series:
    """The observed `values` (..., n), and their ascending `periods`. `order` gives their positions in the sample."""

    name: str
    values: Floats
    periods: Ints
    order: Ints
    sample: Sample

    @property
    def size(self) -> int:
        return len(self.periods)

    @property
    def holes(self) -> int:
        return int(self.periods[-1] - self.periods[0]) + 1 - self.size

    def first_hole(self) -> str:
        timeline = self.sample.timeline
        before = int(self.periods[np.argmax(np.diff(self.periods) > 1)])
        unit, hole = timeline.time or "period", timeline.label(before + 1)
        return f"{unit} {hole}" if hole is not None else f"the period after {unit} {timeline.label(before)}"

    def require_complete(self) -> None:
        if self.holes:
            more = f", the first of {self.holes:,} missing periods" if self.holes > 1 else ""
            raise InvalidData(
                f"'{self.name}' has a hole at {self.first_hole()}{more}, and this method needs an unbroken series. "
                "Fill it in, or pick an unbroken stretch with where. If such periods do not exist, as with weekends, "
                f"set frequency to 'consecutive'{self._without_empty_rows()}.",
                column=self.name,
            )

    def _without_empty_rows(self) -> str:
        """The filter names columns, since a difference is also missing in the row after an empty one."""
        table = self.sample.table
        names = sorted(columns_read([variable(table, self.name)], table)[0])
        gapped = [label(Name(name)) for name in names if name in table and table[name].missing is not None]
        return f", and where to: {' and '.join(f'not is_missing({name})' for name in gapped)}" if gapped else ""

    def require_length(self, needed: int, purpose: str, mend: str, field: str | None = None) -> None:
        if self.size < needed:
            raise TooFewObservations(
                f"'{self.name}' has {counted(self.size, 'observation')}, and {purpose} needs {needed:,}. {mend}",
                column=self.name,
                field=field,
            )


def read_series(table: Table, spec: SeriesSpec) -> Series:
    node = variable(table, spec.variable)
    sample = Sample(table, spec, [("variable", node)])
    with blame("variable"):
        values = sample.numbers(node)
        rounding = column_rounding(sample, plain_column(node))
        return ordered_series(label(node), np.broadcast_to(values, (*table.batch, sample.size)), sample, rounding)


def ordered_series(name: str, values: Floats, sample: Sample, rounding: float) -> Series:
    """From `values` (..., n) in the sample's order. The rows must be of one entity, and the values must vary
    by more than their relative `rounding`."""
    timeline = sample.timeline
    entities = timeline.entities
    if entities is not None and entities.count > 1:
        raise InvalidData(
            f"'{entities.name}' has {entities.count:,} entities ({listing(entities.levels, 3)}), and this method takes "
            f"one series. Pick one with where, as in {entities.name} == {entities.level(0)!r}.",
            field="entity",
            column=entities.name,
        )
    with blame("time"):
        order = timeline.order
    series = Series(name, values.take(order, axis=-1), timeline.periods[order], order, sample)
    series.require_length(3, "any method", "Send a longer series.")
    require_variation(name, series.values, rounding)
    return series


def require_variation(name: str, values: Floats, rounding: float) -> None:
    if (np.ptp(values, axis=-1) <= rounding_in(values, rounding)).any():
        raise InvalidData(
            f"'{name}' is constant in the rows used, so it has no dynamics. Choose a series that varies.", column=name
        )


def rounding_in(values: Floats, rounding: float = DOUBLE_ROUNDING) -> Floats:
    """(...): the variation in `values` (..., n) that rounding alone could cause."""
    return rounding * np.abs(values).max(axis=-1)


def refuse_weights(spec: SampleSpec) -> None:
    if spec.weights is not None:
        raise InvalidRequest("This method takes no weights. Remove them.", field="weights")


def check_count(name: str, count: int | None, least: int = 0) -> None:
    if count is not None and count < least:
        raise InvalidRequest(f"{name} is {count}. Give {least} or more.", field=name)
