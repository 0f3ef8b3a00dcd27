"""When each entity's treatment starts, on the calendar of the time column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.switches import Switches
from estimators.core.linear.entities import describe_group
from estimators.data.calendar import Frequency, read_calendar
from estimators.data.column import Column, Level, level_text
from estimators.data.comparison import Operand, common_scale
from estimators.data.frames import text_column
from estimators.data.groups import Groups, factorize, shared
from estimators.data.labels import as_times
from estimators.errors import InvalidData, NotIdentified, blame, listing
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name
from estimators.lazy import lazy
from estimators.notes import Note, appended, counted
from estimators.runtime.budget import check_deadline

# With fewer independent units behind an estimate, its error leaves out most of their own noise.
FEW_UNITS = 5
_KINDS = {"number": "numbers", "boolean": "booleans", "date": "dates", "text": "text"}
# 1 January 1960, in days since 1970.
_STATA_ZERO = -3653


@dataclass(frozen=True)
class Adoption:
    """A cohort is the entities first treated in one period.

    `periods` (T,) are the observed ones, in steps and ascending, and `slots` (n,) is each row's place among them.
    `starts` (C,) are the cohorts' first treated periods, ascending, and `labels` their values in the column `name`.
    `cohorts` (G,) is each entity's place among them, or C for one never treated. `late` (G,) marks those that count
    as never treated only because they start after the last period, and after the steps of `anticipation` beyond it.
    `by_row` makes each row an entity, as in repeated cross sections.
    """

    name: str
    sample: Sample
    entities: Groups
    periods: Ints
    slots: Ints
    starts: Ints
    labels: list[str]
    cohorts: Ints
    late: Bools
    anticipation: int = 0
    by_row: bool = False
    switches: Switches | None = None

    @classmethod
    def of(cls, sample: Sample, source: str | Switches, *, anticipation: int = 0, by_row: bool = False) -> "Adoption":
        """`source` is the column of first treated periods, or a treatment's switches."""
        assert sample.spec.time is not None
        if by_row:
            entities = Groups("row", np.arange(sample.size), sample.size, sample.row_number)
        else:
            entities = sample.groups(Name(sample.spec.entity or ""))
        steps = Groups.of(sample.spec.time, Column("number", sample.timeline.periods.astype(np.float64)))
        periods = sample.timeline.periods[steps.examples]
        if isinstance(source, Switches):
            codes, values = factorize(source.starts[sample.rows[entities.examples]])
            placed = np.where(values > periods[-1] + anticipation, np.inf, values)
            written: Callable[[float], Level] = source.labels.__getitem__
        else:
            with blame("first_treated"):
                column = as_times(sample.column(Name(source)))
                codes, values = factorize(_first_values(sample, source, column, entities))
                placed = np.full(len(values), np.inf)
                if (given := values < np.inf).any():
                    times = sample.whole(Name(steps.name)).take(sample.rows[steps.examples])
                    scales = _common_scale(sample, source, times, column.holding(values[given]), anticipation > 0)
                    placed[given] = _place(*scales, periods, anticipation)
            written = column.level
        starts, firsts = np.unique(placed[placed < np.inf], return_index=True)
        return cls(
            name=source if isinstance(source, str) else source.name,
            sample=sample,
            entities=entities,
            periods=periods,
            slots=steps.codes,
            starts=starts.astype(np.int64),
            labels=[level_text(written(value)) for value in values[placed < np.inf][firsts]],
            cohorts=np.searchsorted(starts, placed)[codes],
            late=((values < np.inf) & (placed == np.inf))[codes],
            anticipation=anticipation,
            by_row=by_row,
            switches=None if isinstance(source, str) else source,
        )

    @property
    def field(self) -> str:
        """The one of the request that names the column."""
        return "first_treated" if self.switches is None else "treatment"

    @property
    def noun(self) -> str:
        return "rows" if self.by_row else "entities"

    @property
    def never(self) -> int:
        """The code of the entities that are never treated."""
        return len(self.starts)

    @lazy
    def counts(self) -> Ints:
        """(C + 1,): the entities of each cohort, and those never treated."""
        return np.bincount(self.cohorts, minlength=self.never + 1)

    @lazy
    def row_cohorts(self) -> Ints:
        return self.cohorts[self.entities.codes]

    @lazy
    def row_cells(self) -> Ints:
        """Each row's place in a table of cohorts by periods, (C + 1, T), read row by row."""
        return self.row_cohorts * len(self.periods) + self.slots

    def period_name(self, slot: int) -> str:
        return f"{self.sample.spec.time} {self.sample.timeline.label(int(self.periods[slot]))}"

    def example(self, flagged: Bools) -> tuple[str, int]:
        """The first of the flagged entities (G,), for a message, and its first row."""
        position = int(np.argmax(flagged[self.entities.codes]))
        row = self.sample.row_number(position)
        return f"row {row}" if self.by_row else describe_group(self.sample, self.entities, position), row

    def without_always_treated(self) -> Sample:
        """A cohort that is never seen untreated has no period to compare with, and cannot be a control either."""
        earliest = np.full(self.never + 1, len(self.periods) - 1)
        np.minimum.at(earliest, self.row_cohorts, self.slots)
        always = np.append(self.periods[earliest[:-1]] >= self.starts - self.anticipation, False)[self.cohorts]
        if not always.any():
            return self.sample
        zero = " Where 0 is a period, mark never with null." if "0" in self.labels and self.switches is None else ""
        when = "treated from the first period on" if self.switches is None else "treated when first seen"
        when += f", or with no period by event time {-1 - self.anticipation}" if self.anticipation else ""
        message = (
            f"Dropped the {self.noun} that '{self.name}' has as {when}: "
            f"{np.count_nonzero(always):,}, such as {self.example(always)[0]}.{zero}"
        )
        return self.sample.narrowed(~always[self.entities.codes], Note("always_treated", message))

    def require_groups(self, never: bool) -> None:
        """Some entity must be treated, and another be its control: one never treated, if `never`."""
        example, row = self.example(np.ones(self.entities.count, dtype=bool))
        if not self.never:
            dropped = appended(self.sample.notes)
            mend = f"Give the first treated period as '{self.sample.spec.time}' writes it."
            if self.switches is not None:
                mend = "It must be 0 before treatment, and 1 from then on."
            span = "after the first period and by the last"
            if self.anticipation and any(note.code == "always_treated" for note in self.sample.notes):
                span, mend = "late enough to be seen at its base", "Give a later base."
            message = f"By '{self.name}', no entity starts treatment {span}; see {example}.{dropped} {mend}"
        elif self.counts[-1] or (not never and self.never > 1):
            return
        else:
            later = ", or use method 'imputation', or 'callaway_santanna' with control 'not_yet'"
            marked = ", marked with null" if self.switches is None else ""
            message = (
                f"There is no control group: by '{self.name}', every entity is treated in the end, such as {example}. "
                f"Add entities that are never treated{marked}{later if self.never > 1 else ''}."
            )
        raise NotIdentified(message, field=self.field, column=self.name, row=row)

    @property
    def notes(self) -> list[Note]:
        notes = [] if self.switches is None else list(self.switches.notes)
        if self.late.any():
            message = (
                f"{self.noun.title()} that start after the last period, by '{self.name}', count as never treated: "
                f"{np.count_nonzero(self.late):,}, such as {self.example(self.late)[0]}."
            )
            notes.append(Note("treated_after_sample", message))
        return notes

    def independent_units(self, clusters: Sequence[Groups]) -> Groups:
        """The entities or, where clusters hold them whole, as states hold counties, the fewest such clusters."""
        entity = self.sample.spec.entity
        entities = self.sample.groups(Name(entity)) if self.by_row and entity is not None else self.entities
        wider = (groups for groups in clusters if groups.count < entities.count and entities.nested_in(groups))
        return min(wider, key=lambda groups: groups.count, default=entities)

    def unit_counts(self, units: Groups) -> Ints:
        """How many of the units each cohort has, and last the never treated."""
        _, pairs = factorize(self.cohorts * float(units.count) + units.codes[self.entities.examples])
        return np.diff(np.searchsorted(pairs, np.arange(self.never + 2) * units.count))

    def small_cohort_notes(self, units: Groups) -> list[Note]:
        counts = self.unit_counts(units)
        small = [label for label, count in zip([*self.labels, "never"], counts, strict=True) if 0 < count < FEW_UNITS]
        if not small:
            return []
        noun = self.noun if units is self.entities else f"levels of '{units.name}'"
        message = (
            f"Fewer than {FEW_UNITS} {noun} make up {counted(len(small), 'cohort')} ({listing(small)}), so errors that "
            "rest on them can be far too small."
        )
        return [Note("small_cohorts", message)]


def _first_values(sample: Sample, name: str, column: Column, entities: Groups) -> Floats:
    """(G,): each entity's value in the column, or infinity for never."""
    values = shared(np.where(np.isnan(column.values), np.inf, column.values))
    if sample.table.window is not None and ((values == 0) | (values == _STATA_ZERO)).any():
        # What a zero means depends on all of the table's periods.
        sample.table.window.reach(math.inf)
    times = as_times(sample.whole(Name(sample.spec.time or "")))
    if column.traits.stata:
        if not (times.kind == "date" and (times.values <= _STATA_ZERO).any()):
            values[values == _STATA_ZERO] = np.inf
    elif column.labels is not None:
        values[np.isin(values, [place for place, text in enumerate(column.labels) if str(text) == "0"])] = np.inf
    elif column.kind == "number" and not (times.kind == "number" and (times.values == 0).any()):
        values[values == 0] = np.inf
    firsts = values[entities.examples]
    differs = values != firsts[entities.codes]
    if differs.any():
        position = int(np.argmax(differs))
        other = sample.row_number(int(entities.examples[entities.codes[position]]))
        raise InvalidData(
            f"'{name}' varies within {describe_group(sample, entities, position)}: row {other} has another value. "
            "Repeat the entity's first treated period in all its rows, or null if it is never treated.",
            column=name,
            row=sample.row_number(position),
        )
    return firsts


def _common_scale(sample: Sample, name: str, times: Column, first: Column, ahead: bool) -> tuple[Floats, Floats]:
    """The observed times and the first treated ones, as numbers that run evenly with the calendar.

    `ahead` says that it matters how far a start lies past the last period.
    """
    time, frequency = sample.spec.time or "", sample.spec.frequency
    times = as_times(times)
    if first.kind == "text":
        # A column that has 0 for never is typed as text, whatever its other cells are.
        first = text_column(np.arange(len(first.values)), [str(first.level(value)) for value in first.values])
    observed, starts = Operand(time, times), Operand(name, first)
    if not (observed.timed and starts.timed) and (first.kind != times.kind or first.kind == "text"):
        fault = sample.table[name].fault
        if fault is not None:
            raise fault.error(name)
        stata = " For Stata's own count, set a date's type to 'number' in read.types." if times.traits.stata else ""
        raise InvalidData(
            f"'{name}' holds {_held(starts)}, but '{time}' holds {_held(observed)}. Give the first treated "
            f"period as the time column writes it, and null for never.{stata}",
            column=name,
        )
    unit, count = None if frequency == "consecutive" else frequency, times.values.shape[-1]
    if observed.timed:
        sides = common_scale(observed, starts, ordered=True) if unit is None else (observed.days, starts.days)
        times = Column("date", sides[0])
    else:
        sides = times.numbers(time), first.numbers(name)
    scale = np.concatenate((shared(sides[0]), sides[1]))
    if unit is not None:
        # A code for never, such as 9999, need not be a period of any calendar.
        outside = (times.kind == "number") & ((scale < scale[0]) | (scale > scale[count - 1]))
        codes, distinct = factorize(scale[~outside])
        later = np.flatnonzero(outside & (scale > scale[0]) & ahead)
        periods = [_last_period(name, np.append(distinct, code), unit) for code in scale[later]]
        scale[outside] = np.where(scale[outside] < scale[0], -np.inf, np.inf)
        scale[~outside] = read_calendar(name, Column(times.kind, distinct), distinct, unit).periods[codes]
        scale[later] = periods
    return scale[:count], scale[count:]


def _last_period(name: str, codes: Floats, unit: Frequency) -> float:
    """Infinity if the last of the codes is no period."""
    check_deadline()
    try:
        return float(read_calendar(name, Column("number", codes), codes, unit).periods[-1])
    except InvalidData:
        return np.inf


def _held(operand: Operand) -> str:
    return _KINDS[operand.column.kind] if operand.column.traits.period is None else "periods"


def _place(times: Floats, firsts: Floats, periods: Ints, horizon: int) -> Floats:
    """The first step of the calendar at or after each of `firsts`; infinity past the `periods` and the `horizon`."""
    following = np.searchsorted(times, firsts)
    # Inside a hole the step is interpolated, with slack for months of different lengths.
    steps = np.ceil(np.interp(firsts, times, periods) - 0.1)
    if len(periods) > 1:
        beyond = np.maximum(firsts - times[-1], 0) * (periods[-1] - periods[0]) / (times[-1] - times[0])
        steps += np.ceil(beyond - 0.1)
    steps = np.maximum(steps, np.append(periods[0], periods + 1)[following])
    return np.where(steps <= periods[-1] + horizon, steps, np.inf)
