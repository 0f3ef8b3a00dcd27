"""What the labels of a text column mean: periods, numerals, or spellings of one another."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.arrays import Floats
from estimators.data.column import Column, Fault
from estimators.data.periods import parse_period, read_periods
from estimators.errors import InvalidData
from estimators.notes import Note

_NUMERAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DATED = re.compile(r"(?<![0-9])(?:1[5-9]|2[0-2])[0-9]{2}(?![0-9])|^[0-9]{1,2}([-/.])\w{1,9}\1[0-9]{2}\b")
_MAGNITUDE = re.compile(r"[0-9] ?(?:[KMBTk]|(?i:bn|mn|tn|mio|mrd))\.?$")
_SAMPLED_LABELS = 64


def in_calendar_order(column: Column) -> Column:
    """A column of periods, with its labels sorted by the calendar and one spelling of each. Any other is unchanged."""
    if column.kind != "text" or column.traits.period is not None or column.labels is None:
        return column
    periods = read_periods(column.labels)
    if periods is None or (column.fault is not None and column.fault.fatal):
        return column
    starts, firsts, positions = np.unique([period.start for period in periods], return_index=True, return_inverse=True)
    labels = [column.labels[first] for first in firsts]
    values = column.values if labels == column.labels else column.spread(positions.astype(np.float64))
    traits = replace(column.traits, period=periods[0].unit, scale=tuple(starts.astype(np.float64).tolist()))
    return Column("text", values, labels, missing=column.missing, traits=traits)


def label_numbers(column: Column) -> Floats | None:
    """The value of each label, if all are plain numerals."""
    if column.kind != "text" or not column.labels or not all(map(_NUMERAL.fullmatch, column.labels)):
        return None
    return np.array(column.labels, dtype=np.float64)


def as_times(column: Column) -> Column:
    """Numerals that were sent as text order the rows by their values."""
    numbers = label_numbers(column)
    return column if numbers is None else Column("number", column.spread(numbers), missing=column.missing)


def refuse_stray_word(name: str, column: Column) -> None:
    """A word among dates marks a row that is no period, such as an average of the others."""
    if column.kind != "text" or column.traits.period is not None or not column.labels:
        return
    spread = column.labels[:: len(column.labels) // _SAMPLED_LABELS + 1]
    if 2 * sum(map(looks_dated, spread)) <= len(spread):
        return
    words = [place for place, label in enumerate(column.labels) if not any(map(str.isdigit, label))]
    if words:
        row, cell = column.first_of(words)
        raise InvalidData(
            f"Column '{name}' mixes dates and words: row {row} holds '{cell}'. If that row is no period, delete it or "
            f'set read.missing to {{"{name}": ["{cell}"]}}.',
            column=name,
            row=row,
        )


def looks_dated(text: str) -> bool:
    return _DATED.search(text) is not None or parse_period(text) is not None


def suffix_advice(labels: Sequence[str]) -> str:
    """For numbers that letters follow. Dropping the letters of 900 M and 1.2 B would make the first the larger."""
    if any(map(_MAGNITUDE.search, labels)):
        return "If K, M or B stand for thousands, millions or billions, write those numbers in full."
    return "If letters after a number and a space are flags, set read.flags to 'drop'."


def check_levels(name: str, column: Column) -> Note | None:
    """For a column whose values tell groups apart. Raises where two spellings may be one group, or may be two."""
    if fault := group_fault(column):
        raise fault.error(name)
    if not column.case_twins:
        return None
    places = next(iter(column.case_twins.values()))
    first, second = (str(column.level(place))[:80] for place in places[:2])
    message = (
        f"'{name}' holds '{first}' and '{second}', which differ only in letter case and are kept apart. If they are "
        "one label, set read.labels to 'fold'."
    )
    return Note("similar_labels", message)


def group_fault(column: Column) -> Fault | None:
    if column.traits.case == "ambiguous" and column.case_twins:
        return case_fault(column, next(iter(column.case_twins.values())))
    return column.traits.merged


def case_fault(column: Column, places: Sequence[int]) -> Fault:
    (row, cell), (other_row, other) = sorted(column.first_of([place]) for place in places[:2])
    return Fault(
        f"holds '{cell}' in row {row} and '{other}' in row {other_row}, which differ only in letter case. "
        "Set read.labels to 'fold' if they are one label, or to 'exact' if they are two.",
        other_row,
    )


def folded(column: Column) -> Column:
    """Labels that differ only in letter case become one, under the commonest of their spellings."""
    traits = replace(column.traits, case="folded")
    if not column.case_twins or column.labels is None or column.traits.scale is not None:
        return Column(column.kind, column.values, column.labels, column.fault, traits=traits)
    counts = np.bincount(column.values[~np.isnan(column.values)].astype(np.int64), minlength=len(column.labels))
    targets = np.arange(len(column.labels))
    for places in column.case_twins.values():
        targets[places] = places[int(np.argmax(counts[places]))]
    kept, positions = np.unique(targets, return_inverse=True)
    labels = [column.labels[place] for place in kept]
    return Column("text", column.spread(positions.astype(np.float64)), labels, column.fault, traits=traits)
