"""The rows that an analysis uses."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Column, largest_magnitude, level_text
from estimators.data.groups import Groups, combine, shared
from estimators.data.labels import check_levels, refuse_stray_word
from estimators.data.table import Table
from estimators.data.timeline import Timeline
from estimators.errors import (
    InvalidData,
    InvalidFormula,
    InvalidRequest,
    TooFewObservations,
    blame,
    listing,
)
from estimators.formula.evaluate import Scope, reads_other_rows
from estimators.formula.functions import column_calls, is_of_a_column
from estimators.formula.ordering import RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name, Node, is_lag, label, names_in, walk
from estimators.formula.terms import Term
from estimators.lazy import lazy
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline
from estimators.runtime.threads import parallel_map

WeightType: TypeAlias = Literal["analytic", "frequency", "probability"]

# Robust covariances square products of columns, so beyond these magnitudes they would overflow or vanish.
_SMALLEST, _LARGEST = 1e-60, 1e60


@dataclass(frozen=True, kw_only=True)
class SampleSpec(RowSpec):
    """Which rows to use, how they are ordered, and what they weigh."""

    weights: str | None = None
    weight_type: WeightType | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_type is not None and self.weights is None:
            raise InvalidRequest("weight_type needs weights. Name their column.", field="weight_type")


def variable(table: Table, text: str) -> Node:
    """A field that names a column; where no column has that name, it may be an expression such as `log(wage)`."""
    if text not in table:
        try:
            node = parse_expression(text)
        except InvalidFormula:
            return Name(text)
        if names_in(node) or "starts_with" in text:
            return node
    return Name(text)


class Sample:
    """Expressions are evaluated on the whole table, so lags reach outside the sample; then one mask picks the rows.

    `needs` lists what must not be missing, each with the request field to blame for it. `rows` holds the positions
    in the table, ascending. A batch shares its rows. New data counts periods `like` the times that were fitted.
    `grouped_by` names a cluster or absorbed effect of the model.
    """

    def __init__(
        self,
        table: Table,
        spec: SampleSpec,
        needs: Iterable[tuple[str, Node]],
        *,
        grouped_by: str | None = None,
        like: Column | None = None,
    ) -> None:
        self.table = table
        self.spec = spec
        self.scope = Scope(table, spec, grouped_by, like)
        self.notes: tuple[Note, ...] = ()
        self._columns: dict[Node, Column] = {}
        self._groups: dict[Term, Groups] = {}
        self._rows: Ints | None = None
        self._weights = None if spec.weights is None else variable(table, spec.weights)
        if table.rows == 0:
            raise TooFewObservations("The data has no rows. Send at least one row for each parameter.", field="data")
        ids = [
            (field, Name(name)) for field, name in (("entity", spec.entity), ("time", spec.time)) if name is not None
        ]
        if spec.time is not None:
            with blame("time"):
                refuse_stray_word(spec.time, table[spec.time])
        self._select([*ids, *needs, *([("weights", self._weights)] if self._weights else [])])
        if self._weights is not None:
            with blame("weights"):
                self._drop_weightless(self._weights)

    @property
    def size(self) -> int:
        return self.table.rows if self._rows is None else len(self._rows)

    @property
    def rows(self) -> Ints:
        return np.arange(self.table.rows) if self._rows is None else self._rows

    @lazy
    def timeline(self) -> Timeline:
        """The sample's rows in time; its positions are the sample's."""
        with blame("time"):
            return self.scope.ordering.timeline.take(self.rows)

    @property
    def file_order(self) -> Timeline:
        """As `timeline`, for what only follows the file and does not take its rows for periods."""
        return self.timeline if self.spec.time is not None else self.scope.ordering.whole.take(self.rows)

    @lazy
    def weights(self) -> Floats | None:
        return None if self._weights is None else np.ascontiguousarray(self.numbers(self._weights))

    def whole(self, node: Node) -> Column:
        """An expression in every row of the table."""
        if node not in self._columns:
            self._columns[node] = self.scope.evaluate(node).filling(self.table.rows)
        return self._columns[node]

    def column(self, node: Node) -> Column:
        column = self.whole(node)
        return column if self._rows is None else column.take(self._rows)

    def levels(self, node: Node) -> Column:
        """As `column`, for values that tell groups apart."""
        self.table.remark(check_levels(label(node), self.whole(node)))
        return self.column(node)

    def numbers(self, node: Node) -> Floats:
        """(..., n), checked to be finite. It may share memory with the table, so never write to it."""
        column = self.whole(node)
        values = column.values if column.labels is None else column.numbers(label(node))
        if self._rows is not None:
            first, last = self._rows[0], self._rows[-1]
            # Lags leave one run of rows, which needs no copy.
            run = last - first + 1 == len(self._rows) and values.ndim == 1
            values = values[first : last + 1] if run else values.take(self._rows, axis=-1)
        largest = column.largest if values is column.values else largest_magnitude(values)
        if not (largest == 0 or _SMALLEST < largest < _LARGEST):
            raise self._unusable(node, values, largest)
        return values

    def groups(self, *nodes: Node) -> Groups:
        """The rows grouped by the values of one expression, or of several combined."""
        if nodes not in self._groups:
            if len(nodes) > 1:
                self._groups[nodes] = combine([self.groups(node) for node in nodes])
            else:
                column = self.levels(nodes[0])
                if not np.isfinite(column.largest):
                    raise self._unusable(nodes[0], column.values, column.largest)
                self._groups[nodes] = Groups.of(label(nodes[0]), column)
        return self._groups[nodes]

    def narrowed(self, keep: Bools, note: Note | None = None) -> "Sample":
        """The sample without the rows where `keep` (n,) is false."""
        narrow = copy.copy(self)
        narrow._narrow(keep, note)
        return narrow

    def without_gaps(self, gaps: Mapping[str, Bools]) -> "Sample":
        """For values that only some rows need. `gaps` flags, by name, the rows (n,) that need one and lack it."""
        if not gaps:
            return self
        incomplete = np.logical_or.reduce(list(gaps.values()))
        return self.narrowed(~incomplete, _gaps_note(gaps, incomplete))

    def spread(self, values: Floats) -> Floats:
        """Values of the sample's rows, lined up with the table's, and NaN where a row was left out."""
        if self._rows is None:
            return values
        full = np.full((*values.shape[:-1], self.table.rows), np.nan)
        full[..., self._rows] = values
        return full

    def row_number(self, position: int) -> int:
        """How messages number a row of the sample."""
        return self.table.row_number(position if self._rows is None else self._rows[position])

    def first_row(self, flagged: Bools) -> int:
        """The number of the first row that is flagged in any sample."""
        return self.row_number(self._first_position(flagged))

    def _first_position(self, flagged: Bools) -> int:
        return int(np.argmax(flagged.reshape(-1, self.size).any(axis=0)))

    def _select(self, needs: Sequence[tuple[str, Node]]) -> None:
        def gaps_in(need: tuple[str, Node]) -> Bools | None:
            check_deadline()
            with blame(need[0]):
                return self.whole(need[1]).missing

        self.table.preload(name for _, node in needs for name in names_in(node))
        chosen, gaps = self._chosen(), dict[str, Bools]()
        work = self.table.rows * sum(not isinstance(node, Name) for _, node in needs)
        for (_, node), missing in zip(needs, parallel_map(gaps_in, needs, work), strict=True):
            if missing is not None:
                missing = shared(missing) if chosen is None else shared(missing) & chosen
                if missing.any():
                    gaps[label(node)] = missing
        keep, note = chosen, None
        if gaps:
            incomplete = np.logical_or.reduce(list(gaps.values()))
            keep = ~incomplete if chosen is None else chosen & ~incomplete
            note = _gaps_note(gaps, incomplete)
            if not keep.any():
                self._refuse_unpaired_times(node for _, node in needs)
        if keep is not None:
            self._narrow(keep, note)

    def _refuse_unpaired_times(self, nodes: Iterable[Node]) -> None:
        """Months that are written as counts of days have no neighbours, so every lag is missing."""
        time = self.spec.time
        lagged = any(reads_other_rows(node, self.table) for node in nodes)
        if time is None or not lagged or self.table[time].kind != "number":
            return
        periods = np.unique(self.scope.ordering.timeline.periods)
        if len(periods) > 1 and np.diff(periods).min() > 1:
            raise TooFewObservations(
                f"No two values of '{time}' are one step apart, so every lag is missing. If they count days or "
                "milliseconds, set its type to 'date_serial' or 'date_epoch_ms' in read.types. If each observed "
                "period follows the one before, set frequency to 'consecutive'.",
                field="time",
                column=time,
            )

    def _chosen(self) -> Bools | None:
        inside = None if self.table.window is None else self.table.window.inside
        if self.spec.where is None:
            return inside
        with blame("where"):
            node = parse_expression(self.spec.where)
            test = self.scope.condition(node)
            shape = (*test.values.shape[:-1], self.table.rows)
            values = np.broadcast_to(test.values, shape) if inside is None else np.where(inside, test.values, 0)
            unknown = np.isnan(values)
            undefined = unknown if test.missing is None else unknown & ~test.missing
            if undefined.any():
                raise self._unusable(node, np.where(undefined, np.nan, 0), np.nan)
            chosen = shared(values == 1)
            if not chosen.any():
                raise TooFewObservations(f"No row satisfies where: {self.spec.where[:200]}. Loosen the condition.")
            if unknown.any():
                count = np.count_nonzero(unknown if self.table.numbers_suffice else shared(unknown))
                message = f"Dropped {counted(count, 'row')} for which the where condition is missing."
                self.notes += (Note("rows_dropped", message),)
            return chosen

    def _drop_weightless(self, node: Node) -> None:
        weights, name = self.numbers(node), label(node)
        faults = [(weights < 0, "is negative", "Weights must be zero or more.")]
        if self.spec.weight_type == "frequency":
            mend = "Frequency weights count rows. Other weights need another weight_type, where the model has one."
            faults.append((weights != np.floor(weights), "is not a whole number", mend))
        for flagged, cause, mend in faults:
            if flagged.any():
                row = self.first_row(flagged)
                raise InvalidData(f"The weight '{name}' {cause} in row {row}. {mend}", column=name, row=row)
        zero = shared(weights == 0)
        if zero.any():
            self._narrow(~zero, Note("rows_dropped", f"Dropped {counted(int(zero.sum()), 'row')} of weight zero."))

    def _narrow(self, keep: Bools, note: Note | None) -> None:
        if keep.all():
            return
        if not keep.any():
            cause = "" if note is None else f" {note.message}"
            raise TooFewObservations(f"No rows are left.{cause} Use other columns, or more complete data.")
        self._rows = np.flatnonzero(keep) if self._rows is None else self._rows[keep]
        self._groups = {}
        self.notes += (note,) if note else ()
        for cached in ("timeline", "weights"):
            self.__dict__.pop(cached, None)

    def _unusable(self, node: Node, values: Floats, largest: float) -> InvalidData:
        name = label(node)
        if np.isfinite(largest):
            return InvalidData(
                f"'{name}' is of size {largest:.1e}, too extreme to compute with. Rescale it.", column=name
            )
        first = self._first_position(~np.isfinite(values))
        return not_finite(
            self.table, node, self.rows[first], self.row_number(first), "or leave such rows out with where"
        )


def _gaps_note(gaps: Mapping[str, Bools], incomplete: Bools) -> Note:
    causes = [f"{name} ({np.count_nonzero(mask):,})" for name, mask in gaps.items()]
    more = f" and {len(causes) - 12} more" if len(causes) > 12 else ""
    message = f"Dropped {counted(np.count_nonzero(incomplete), 'row')} with missing values in "
    return Note("rows_dropped", f"{message}{', '.join(causes[:12])}{more}.")


def not_finite(table: Table, node: Node, position: int, row: int, otherwise: str) -> InvalidData:
    """For the row at `position` in the table, which messages number `row`. `otherwise` is a second mend."""
    columns = [column for column in names_in(node) if column in table]
    lagged = any(is_lag(part) or is_of_a_column(part) for part in walk(node))
    cells = [] if lagged or table.batch else [(column, table[column]) for column in columns]
    facts = ", ".join(
        f"{column} is {level_text(cell.level(cell.values[position]))}"
        for column, cell in cells
        if not np.isnan(cell.values[position])
    )
    if column_calls(node):
        otherwise = "or set such values to missing with ifelse(): a function of a column sees every row, before where"
    return InvalidData(
        f"'{label(node)}' is not finite in row {row}{', where ' + facts if facts else ''}. "
        f"Correct {listing(columns) or 'it'}, {otherwise}.",
        column=columns[0] if columns else None,
        row=row,
        position=node.position,
    )
