"""Columns from and to pandas, and from any list of distinct labels."""

import datetime
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.arrays import Floats, Ints
from estimators.data.column import LARGEST_EXACT_INTEGER, MILLISECONDS_A_DAY, PLAIN, Column, Fault, Traits, level_text
from estimators.runtime.threads import row_chunks

# No leading zeros: "007" is a code.
_NUMERAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def series_column(series: "pd.Series[Any]") -> Column:
    """A Series keeps the type that pandas gave it; only an object column is looked into."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _category_column(series)
    if isinstance(dtype, pd.PeriodDtype):
        # The quarters of a fiscal year are not the calendar's, so they are known by their names alone.
        fiscal = dtype.name.startswith("period[Q") and dtype.name != "period[Q-DEC]"
        series = series.map(str, na_action="ignore").astype(object) if fiscal else series.dt.start_time
    content = pd.api.types.infer_dtype(series, skipna=True)
    if content in ("datetime64", "datetime", "date"):
        return _date_column(series)
    if content in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        values = np.ascontiguousarray(series.to_numpy(np.float64, na_value=np.nan))
        traits = Traits(float32=True) if dtype.kind == "f" and getattr(dtype, "itemsize", 0) == 4 else PLAIN
        column = Column("boolean" if content == "boolean" else "number", values, traits=traits)
        if content == "integer" and (np.abs(values) >= LARGEST_EXACT_INTEGER).any():
            codes, exact = pd.factorize(series, sort=True)
            return Column("number", np.where(codes < 0, np.nan, codes), [int(label) for label in exact])
        return column
    codes, labels = pd.factorize(series, sort=isinstance(dtype, pd.StringDtype))
    return text_column(codes, list(map(str, labels.to_numpy(object))))


def arrow_series(cells: pa.ChunkedArray) -> "pd.Series[Any]":
    """With long integers exact even beside gaps."""
    if pa.types.is_dictionary(cells.type):
        # pandas takes neither polars' unsigned codes nor its views of strings.
        whole = cells.combine_chunks()
        codes = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, whole.dictionary.to_pylist(), ordered=whole.type.ordered))
    series: pd.Series[Any] = cells.to_pandas(integer_object_nulls=True, date_as_object=False)
    return series


def column_series(column: Column) -> "pd.Series[Any]":
    """Whole numbers are integers, and stamps with offsets are in UTC."""
    values = column.values
    if column.labels is not None:
        codes = np.where(np.isnan(values), -1, values).astype(np.int64)
        return pd.Series(np.array([*column.labels, None], dtype=object)[codes])
    if column.kind == "date":
        stamps = pd.Series(np.rint(values * MILLISECONDS_A_DAY).astype("datetime64[ms]"))
        return stamps if column.offsets is None else stamps.dt.tz_localize("UTC")
    if column.kind == "boolean":
        return pd.Series(values).astype("boolean")
    return pd.Series(values).astype("Int64") if holds_integers(column) else pd.Series(values)


def holds_integers(column: Column) -> bool:
    runs = (column.values[start:stop] for start, stop in row_chunks(len(column.values)))
    return not any(((run > np.floor(run)) | (np.abs(run) > LARGEST_EXACT_INTEGER)).any() for run in runs)


def text_column(codes: Ints, labels: Sequence[str], *, check: bool = True) -> Column:
    """Text from positions in `labels` (-1 where missing), sorted by code point.

    With `check`, numerals among the labels give the column a fault, so that it never becomes dummies unasked.
    """
    order = np.array(sorted(range(len(labels)), key=labels.__getitem__), dtype=np.int64)
    in_order = np.array(labels, dtype=object)[order]
    # A blank is missing, and a label may repeat.
    fresh = in_order != np.append("", in_order)[:-1]
    positions = np.full(len(labels) + 1, np.nan)
    positions[order] = np.where(in_order == "", np.nan, np.cumsum(fresh) - 1)
    ordered = in_order[fresh].tolist()
    column, numerals = Column("text", positions[codes], ordered), np.zeros(len(ordered), dtype=bool)
    if check:
        # Numerals start with a sign, a point or a digit, so they sort together.
        start, stop = bisect_left(ordered, "+"), bisect_left(ordered, ":")
        numerals[start:stop] = list(map(bool, map(_NUMERAL.fullmatch, ordered[start:stop])))
    if not numerals.any():
        return column
    if numerals.all():
        column.fault = Fault("holds numbers stored as text. Convert it to numbers, or put it in C() to get dummies.")
    elif not all(map(str.isdigit, ordered)):
        row, cell = odd_cell(column, column.spread(numerals.astype(np.float64)))
        mend = "Correct or blank that cell, or put the column in C() to get dummies."
        column.fault = Fault(f"mixes numbers and words: row {row} holds '{cell}'. {mend}", row)
    return column


def odd_cell(column: Column, sides: Floats) -> tuple[int, str]:
    """The row and text of the first cell on the rarer side, 0 or 1, of a split of the rows. A tie goes to 0."""
    inside, outside = np.flatnonzero(sides == 1), np.flatnonzero(sides == 0)
    row = int(inside[0] if outside.size == 0 or 0 < inside.size < outside.size else outside[0])
    return row + 1, str(column.level(column.values[row]))[:80]


def as_category(column: Column) -> Column:
    """Numbers or dates as the labels of a category, in the order of their values."""
    if column.kind not in ("number", "date"):
        return column
    codes, values = pd.factorize(column.values, sort=True)
    return Column("text", np.where(codes < 0, np.nan, codes), [level_text(column.level(value)) for value in values])


def ranked(column: Column, order: Sequence[str]) -> Column:
    """A category whose levels compare in a declared order."""
    ranks = {label: float(rank) for rank, label in enumerate(order)}
    if column.kind != "text" or not ranks.keys() >= set(column.labels or ()):
        return column
    return column.knowing(scale=tuple(ranks[label] for label in column.labels or ()))


def _category_column(series: "pd.Series[Any]") -> Column:
    categories, codes = series.cat.categories, np.asarray(series.cat.codes, np.int64)
    if categories.dtype.kind in "iufM":
        distinct = series_column(pd.Series(categories))
        column = distinct.take(codes) if len(categories) else Column("number", np.full(len(codes), np.nan))
        return as_category(column.holding(np.where(codes < 0, np.nan, column.values)))
    labels = [str(label) for label in categories]
    used = np.flatnonzero(np.bincount(codes + 1, minlength=len(labels) + 1)[1:])
    positions = np.where(codes < 0, -1, np.searchsorted(used, codes))
    column = text_column(positions, [labels[place] for place in used], check=False)
    return ranked(column, labels) if series.cat.ordered else column


def _date_column(series: "pd.Series[Any]") -> Column:
    def days(moments: "pd.Series[Any]") -> Floats:
        stamps = moments.dt.tz_localize(None).to_numpy("datetime64[ms]")
        return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / MILLISECONDS_A_DAY)

    # Stamps with several offsets have no dtype of their own.
    loose = series.dtype == object and any(getattr(cell, "tzinfo", None) is not None for cell in series)
    walls = pd.to_datetime(series.map(_wall_clock, na_action="ignore") if loose else series)
    local = days(walls)
    if not loose and walls.dt.tz is None:
        return Column("date", local)
    return Column.zoned(local, np.rint((local - days(pd.to_datetime(series, utc=True))) * 1440) / 1440)


def _wall_clock(cell: Any) -> Any:
    return cell.replace(tzinfo=None) if isinstance(cell, datetime.datetime) else cell
