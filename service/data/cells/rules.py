"""The one set of typing rules. Every column of text passes through them, whatever it came from."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Column, Fault, Traits
from estimators.data.frames import odd_cell
from estimators.data.labels import in_calendar_order, suffix_advice
from service.data.cells import numerals
from service.data.cells.dates import read_dates
from service.data.cells.numerals import CODE, MARKS, Mark, matching
from service.data.cells.spellings import merged_spellings
from service.data.cells.text_arrays import nulled, trimmed
from service.schemas.reading import CellType

MARKERS = ("NA", "N/A", "#N/A", "NaN", ".")
# Among numbers, booleans or dates, these can mean nothing else either.
_ALSO_MISSING = "na n/a nan NAN <NA> NaT NULL null #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL!"
_ANY_MARKER = (*MARKERS, *_ALSO_MISSING.split())
_BOOLEANS = {"false": 0.0, "true": 1.0}
_DECLARED_BOOLEANS = _BOOLEANS | dict.fromkeys(("0", "f", "n", "no"), 0.0) | dict.fromkeys(("1", "t", "y", "yes"), 1.0)
# A number or a date starts so. Most text fails this small pattern, and is spared the large ones.
_MAY_BE_VALUE = r"^[^A-Za-z]*([0-9]|(?i:inf))|^[A-Za-z]{3,9}[-/. ]+[0-9]"

# Statistical offices mark a break or an estimate so, also beside their sign for a missing value.
_FLAGGED = r"^(.*[0-9%]|:|\.\.?) +\(?[A-Za-z]{1,4}\)?$"

# What a marker means among text: itself; nobody knows (in a file that does not quote its text); or a missing value
# (in the text cells of a column whose other cells are numbers).
MarkersInText: TypeAlias = Literal["text", "ambiguous", "missing"]


@dataclass(frozen=True, slots=True)
class Rules:
    """What is known of a column beyond its cells.

    `marks` gives the decimal marks that its whole table shows. A `declared` column is text by its file's own account.
    `top_rows` says how far under the header each of the first rows of a text file or sheet stands.
    """

    name: str
    wanted: CellType | None = None
    decimal: Mark | None = None
    missing: tuple[str, ...] = ()
    markers: MarkersInText = "text"
    separator: str | None = None
    marks: Callable[[], frozenset[Mark]] = frozenset
    workbook: bool = False
    declared: bool = False
    drop_flags: bool = False
    top_rows: tuple[int, ...] = ()

    def settle(self, written: Mark) -> Mark | None:
        """The decimal mark of a column that is like 1.234 or 1,234 throughout.

        The format suggests one. The other columns can confirm it or cast doubt on it, but never overturn it: a list
        such as 1,3 would otherwise turn 45,000 into 45.
        """
        suggested: Mark = "," if self.separator == ";" else "."
        marks = self.marks()
        # A program that writes points writes no thousands, but a person who types into a sheet may.
        unremarkable = written == suggested == "." and not self.workbook and not marks
        return suggested if unremarkable or marks == {suggested} else None


def type_cells(cells: pa.ChunkedArray, rules: Rules) -> Column:
    """A column that cannot be read gets a fault and raises nothing, so it troubles only the models that use it."""
    cells = trimmed(cells)
    if rules.drop_flags and rules.wanted in (None, "number"):
        unflagged = pc.replace_substring_regex(cells, _FLAGGED, r"\1")
        if not unflagged.equals(cells):
            bare = type_cells(unflagged, replace(rules, drop_flags=False, declared=False))
            if bare.kind == "number" or bare.fault is not None:
                return bare
    values = nulled(cells, ("", *rules.missing, *_ANY_MARKER))
    no_values = values.null_count == len(cells)
    if not no_values and rules.wanted in (None, "number") and (column := _bare_numbers(values, rules)):
        return column
    cells = nulled(cells, ("", *rules.missing))
    if no_values and rules.wanted != "text":
        if rules.markers == "text" and rules.wanted is None and cells.null_count < len(cells):
            return _text(cells)
        return Column("number", np.full(len(cells), np.nan))
    text = _text(cells)
    column = text if rules.wanted == "text" else _from_labels(text, rules)
    if rules.wanted is None and column.kind == "text" and values.null_count > cells.null_count:
        # Among periods, as among dates, a marker can mean nothing else.
        periods = in_calendar_order(_text(values))
        if periods.traits.period is not None:
            return periods
    unsettled = column.kind == "text" and not (column.fault and column.fault.fatal)
    if unsettled and rules.markers == "ambiguous" and values.null_count > cells.null_count:
        column.fault = _marker_fault(cells, column.fault) or column.fault
    return column


def _bare_numbers(cells: pa.ChunkedArray, rules: Rules) -> Column | None:
    for mark in (rules.decimal,) if rules.decimal else MARKS:
        if plain := numerals.plain_numbers(cells, mark):
            # The cast reads "nan", so a column of nothing else may yet be text.
            if plain.column.missing is not None and plain.column.missing.all():
                return None
            if rules.declared and rules.wanted is None:
                return _numerals_as_text(_text(cells), rules)
            if not (rules.decimal or not plain.doubtful or rules.settle(mark) == mark):
                return None
            if rules.wanted is not None or plain.unusual is None:
                return plain.column
            return with_spellings(plain.column, plain.unusual, cells.take)
    return None


def with_spellings(column: Column, unusual: Bools, texts: Callable[[Ints], Any]) -> Column:
    """The numbers, with the fault of two spellings if they have it. `texts` gives the cells of some rows."""
    merged = merged_spellings(column.values, unusual, texts)
    return column if merged is None else column.knowing(merged=merged)


def _numerals_as_text(text: Column, rules: Rules) -> Column:
    row = int(np.argmax(~np.isnan(text.values)))
    cell = str(text.level(text.values[row]))[:80]
    reason = (
        f"holds numerals, but the file stores them as text: row {row + 1} holds '{cell}'. "
        f"For dummies write C({rules.name}). For a quantity, set its type to 'number' in read.types."
    )
    return Column("text", text.values, text.labels, Fault(reason, row + 1))


def _text(cells: pa.ChunkedArray) -> Column:
    encoded = cells.dictionary_encode().combine_chunks()
    written = encoded.dictionary
    if not pc.all(pc.string_is_ascii(written), min_count=0).as_py():
        spaced = pc.replace_substring_regex(written, "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]", " ")
        written = pa.array([unicodedata.normalize("NFC", label) for label in spaced.to_pylist()])
    # The order of UTF-8 bytes is that of code points.
    ranks = pc.rank(written, tiebreaker="dense").to_numpy().astype(np.int64) - 1
    examples = np.empty(ranks.max(initial=-1) + 1, dtype=np.int64)
    examples[ranks] = np.arange(len(ranks))
    labels, positions = written.take(examples), np.append(ranks, np.nan)
    return Column("text", positions[encoded.indices.fill_null(-1).to_numpy()], labels.to_pylist())


@dataclass(frozen=True, slots=True)
class _Labels:
    """The distinct cells of a column but for its markers, so that each is read once."""

    text: Column
    real: Bools
    cells: pa.Array

    def spread(self, by_cell: Floats | Bools) -> Floats:
        by_label = np.full(len(self.real), np.nan)
        by_label[self.real] = by_cell
        return self.text.spread(by_label)

    def first(self, marked: Bools) -> tuple[int, str]:
        row = int(np.argmax(self.spread(marked) == 1))
        return row + 1, str(self.text.level(self.text.values[row]))[:80]

    def odd(self, marked: Bools) -> tuple[int, str]:
        return odd_cell(self.text, self.spread(marked))

    def in_order(self, by_cell: Floats) -> bool:
        """Whether the cells' values only rise, or only fall, as the cells first appear."""
        steps = np.diff(self.as_they_appear(by_cell))
        return bool((steps >= 0).all() or (steps <= 0).all())

    def as_they_appear(self, by_cell: Floats) -> Floats:
        cells = self.spread(np.arange(len(by_cell), dtype=np.float64))
        return by_cell[pd.unique(cells[~np.isnan(cells)]).astype(np.int64)]

    def faulty(self, reason: str, row: int, *, fatal: bool) -> Column:
        return Column("text", self.text.values, self.text.labels, Fault(reason, row, fatal))


def _from_labels(text: Column, rules: Rules) -> Column:
    every = pa.array(text.labels, pa.string())
    real = ~pc.is_in(every, pa.array(_ANY_MARKER)).to_numpy(zero_copy_only=False)
    labels = _Labels(text, real, every.filter(real))
    if rules.wanted == "boolean" or (rules.wanted is None and len(labels.cells) <= 6):
        known = _DECLARED_BOOLEANS if rules.wanted else _BOOLEANS
        truth = np.array([known.get(cell.lower(), np.nan) for cell in labels.cells.to_pylist()])
        if not np.isnan(truth).any():
            return Column("boolean", labels.spread(truth))
        if rules.wanted:
            return _not_as_declared(labels, ~np.isnan(truth), "true or false")
    if rules.wanted is not None:
        return (_numbers if rules.wanted == "number" else _dates)(labels, rules)
    if not matching(labels.cells, _MAY_BE_VALUE).any():
        return text
    column = _numbers(labels, rules)
    return _dates(labels, rules) if column is text else column


def _numbers(labels: _Labels, rules: Rules) -> Column:
    cells = labels.cells
    fits = {mark: numerals.written_with(cells, mark) for mark in ((rules.decimal,) if rules.decimal else MARKS)}
    marks = [mark for mark, fitting in fits.items() if fitting.all()]
    if not marks:
        return _mixed_numbers(labels, max(fits.values(), key=np.count_nonzero), rules)
    if rules.wanted is None and (codes := matching(cells, CODE)).any():
        if matching(cells, r"^[0-9 ]+$").all():
            return labels.text
        row, cell = labels.first(codes)
        reason = f"holds '{cell}' in row {row}, whose leading zero makes it a code."
        return labels.faulty(f"{reason} Set its type to 'number' or 'text' in read.types.", row, fatal=False)
    if rules.declared and rules.wanted is None:
        return _numerals_as_text(labels.text, rules)
    mark: Mark | None = marks[0]
    if len(marks) > 1 and (doubtful := matching(cells, "[.,]")).any():
        row, cell = labels.first(doubtful)
        mark = next(iter(numerals.marks_shown(cells)), None) or rules.settle("," if "," in cell else ".")
    if mark is None:
        reason = f"holds '{cell}' in row {row}, whose mark may be decimal or separate thousands."
        return labels.faulty(f"{reason} Set read.decimal to '.' or ','.", row, fatal=True)
    if (units := numerals.odd_units(cells)) is not None:
        row, cell = labels.odd(units)
        return labels.faulty(f"mixes units: row {row} holds '{cell}'. Write every cell in one unit.", row, fatal=False)
    bare = numerals.bare_numerals(cells, mark)
    distinct = numerals.number_column(bare.cast(pa.float64()).to_numpy(), bare)
    column = Column("number", labels.spread(distinct.values), distinct.labels)
    twice = pd.Index(distinct.values).duplicated()
    if rules.wanted is not None or not twice.any():
        return column
    written = pa.array(labels.text.labels, pa.string())
    return with_spellings(
        column, labels.spread(twice) == 1, lambda rows: written.take(labels.text.values[rows].astype(int))
    )


def _mixed_numbers(labels: _Labels, fitting: Bools, rules: Rules) -> Column:
    if rules.wanted:
        return _not_as_declared(labels, fitting, "a number")
    # Neither a code nor a word such as 'inf' makes a column one of numbers.
    either = fitting if rules.decimal is None else fitting | numerals.written_with(labels.cells, _other(rules.decimal))
    if not (either & ~matching(labels.cells, f"{CODE}[0-9]*$|^[A-Za-z]")).any():
        return labels.text
    row, cell = labels.odd(fitting)
    if matching(labels.cells, r"^[-+.,]*[0-9][0-9., ]*$").all():
        reason = f"does not write all its numbers in one way: row {row} holds '{cell}'. Correct it or set read.decimal."
        return labels.faulty(reason, row, fatal=False)
    return _mixed(labels, fitting, "numbers", rules)


def _other(mark: Mark) -> Mark:
    return "," if mark == "." else "."


def _dates(labels: _Labels, rules: Rules) -> Column:
    dates = read_dates(labels.cells)
    declared = (rules.wanted or "").removeprefix("date_")
    orders = [order for order in dates.days if order == declared] or ["dmy", "mdy"]
    whole = {order: days for order, days in dates.days.items() if not np.isnan(days).any()}
    readings = [whole[order] for order in orders if order in whole]
    year_first = len(orders) > 1 and "ymd" in whole and dates.short.any()
    if year_first and labels.in_order(whole["ymd"]) and not any(map(labels.in_order, readings)):
        row, cell = labels.first(dates.short)
        reason = f"holds '{cell}' in row {row}, which may have the year first."
        mend = "Set its type to 'date_ymd' in read.types if so, or else to 'date_dmy' or 'date_mdy'."
        return _unread(labels, [whole["ymd"]], Fault(f"{reason} {mend}", row, fatal=bool(readings)))
    if len(readings) > 1 and (differing := readings[0] != readings[1]).any():
        row, cell = labels.first(differing)
        reason = f"holds '{cell}' in row {row}, which may have the day or the month first."
        types = (
            "'date_dmy', 'date_mdy' or, for the year first, 'date_ymd'" if year_first else "'date_dmy' or 'date_mdy'"
        )
        mend = f"Set its type to {types} in read.types."
        return _unread(labels, readings, Fault(f"{reason} {mend}", row, fatal=True))
    if readings:
        return _stamps(labels, readings[0], dates.offsets)
    fitting = max((~np.isnan(dates.days[order]) for order in orders), key=np.count_nonzero)
    if rules.wanted:
        return _not_as_declared(labels, fitting, "a date")
    if year_first:
        row, cell = labels.first(dates.short)
        reason = f"holds '{cell}' in row {row}, which is a date only with the year first."
        return labels.faulty(f"{reason} Set its type to 'date_ymd' or 'text' in read.types.", row, fatal=False)
    return _mixed(labels, fitting, "dates", rules) if fitting.any() else labels.text


def _unread(labels: _Labels, readings: list[Floats], fault: Fault) -> Column:
    """Dates that wait for their order to be declared. Even so, they may show that the rows run backwards."""
    backwards = all((np.diff(labels.as_they_appear(days)) < 0).any() for days in readings)
    return Column("text", labels.text.values, labels.text.labels, fault, traits=Traits(backwards=backwards))


def _stamps(labels: _Labels, days: Floats, offsets: Floats) -> Column:
    zoned = ~np.isnan(offsets)
    if not zoned.any():
        return Column("date", labels.spread(days))
    if not zoned.all() and np.ptp(offsets[zoned]):
        row, cell = labels.first(~zoned)
        reason = f"holds '{cell}' in row {row}, which has no offset from UTC, beside times that have several."
        return labels.faulty(f"{reason} Give every time its offset.", row, fatal=True)
    return Column.zoned(labels.spread(days), labels.spread(np.where(zoned, offsets, offsets[zoned][0])))


def _mixed(labels: _Labels, fitting: Bools, kind: str, rules: Rules) -> Column:
    row, cell = labels.odd(fitting)
    if cell == rules.name:
        reason = f"has the header repeated in row {row}. Delete that row, or list the column names in read.missing."
        return labels.faulty(reason, row, fatal=False)
    mend = (
        "Correct that cell, or list it in read.missing if it marks a gap. If the column is a category, put it in C()."
    )
    sides = labels.spread(fitting)
    above = int(np.argmax(sides == 1))
    if row <= above <= len(rules.top_rows) and not (sides[above:] == 0).any():
        skipped = rules.top_rows[above - 1]
        mend = f"If that row gives units or is a second header, set read.skip_rows to {skipped}. If not: {mend}"
    elif kind == "numbers" and not rules.drop_flags and matching(labels.cells, _FLAGGED).any():
        mend = f"{suffix_advice(labels.cells.to_pylist())} If not: {mend}"
    return labels.faulty(f"mixes {kind} and words: row {row} holds '{cell}'. {mend}", row, fatal=False)


def _not_as_declared(labels: _Labels, fitting: Bools, kind: str) -> Column:
    row, cell = labels.first(~fitting)
    reason = f"holds '{cell}' in row {row}, which is not {kind}. Correct that cell, or change read.types."
    return labels.faulty(reason, row, fatal=True)


def _marker_fault(cells: pa.ChunkedArray, other: Fault | None) -> Fault | None:
    index = pc.index(pc.is_in(cells, pa.array(MARKERS)), True).as_py()
    if index < 0:
        return None
    cell, row = cells[index].as_py(), index + 1
    reason = (
        f"holds '{cell}' in row {row}, which may be text or a missing value. "
        f'Set read.missing to ["{cell}"] if it is missing, or to [] if it is text.'
    )
    return Fault(reason, row, fatal=True) if other is None else Fault(f"{other.reason} It {reason}", other.row, True)
