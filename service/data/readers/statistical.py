"""The files of statistical packages: Stata, SPSS and SAS."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.data.column import MILLISECONDS_A_DAY, Column, Traits, level_text
from estimators.data.periods import MONTHS_IN, Unit
from estimators.errors import LimitExceeded
from service.data.cells.rules import Rules
from service.data.cells.values import arrow_column
from service.data.limits import check_shape, reserve
from service.data.readers import stat_dump
from service.data.readers.grid import distinct_names
from service.data.readers.isolated import run_reader
from service.data.readers.raw import Cells, Content, Format, RawTable, Reading, SelfTyping, damaged
from service.schemas.reading import ReadOptions
from service.settings import Settings

_SAS_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_STARTS = {b"$FL2": "sav", b"$FL3": "sav", _SAS_MAGIC: "sas7bdat", b"HEADER RECORD*******LIB": "xport"}
_MEMORY_A_BYTE = 200
_STATA_DATE = re.compile(r"%-?t?(d)|%-?t([cCwmqh])")
_STATA_UNITS: dict[str, Unit] = {"w": "stata_week", "m": "month", "q": "quarter", "h": "half"}
_STATA_EPOCH, _MOST_YEARS = np.datetime64("1960-01-01"), 8000


@dataclass(frozen=True, slots=True)
class _Coded(SelfTyping):
    """Numbers that the file gives a meaning: labels, or the letter of a Stata date's format."""

    cells: pa.ChunkedArray
    labels: tuple[tuple[float, str], ...] = ()
    clock: str | None = None

    def column(self, rules: Rules) -> Column:
        if self.clock is not None and rules.wanted in (None, "date"):
            return _stata_dates(self.cells.cast(pa.float64()).to_numpy(), self.clock)
        column = arrow_column(self.cells, rules)
        return column.knowing(value_labels=self.labels) if column.kind == "number" and not column.labels else column


def is_stata(content: Content) -> bool:
    """Releases before 13 start with their number, their byte order and a 1."""
    old = len(content) > 3 and 102 <= content[0] <= 115 and content[1] <= 2 and content[2] == 1
    return old or content.startswith(b"<stata_dta>")


def read_stata(content: Content, settings: Settings) -> RawTable:
    """Labelled values stay numbers, as they are in Stata's own models. So does a yearly date, which is the year."""
    try:
        source = pa.BufferReader(pa.py_buffer(content))
        reader: Any = pd.read_stata(source, convert_categoricals=False, convert_dates=False, iterator=True)
        with reader:
            frame, label_sets = reader.read(), reader.value_labels()
            # pandas does not publish which format and which set of labels each column has.
            described = list(zip(frame.columns, reader._fmtlist, reader._lbllist, strict=True))
        columns = [
            (str(name), _stata_cells(frame[name], style, label_sets.get(label_set, {})))
            for name, style, label_set in described
        ]
    # pandas has no one error for a damaged file.
    except Exception as error:
        raise damaged("Stata data", error) from None
    if content.startswith(b"<") and not content[-64:].rstrip().endswith(b"</stata_dta>"):
        raise damaged("Stata data", "its end is missing")
    return _table(columns, len(frame), "stata", settings)


def spss_or_sas(content: Content) -> str | None:
    return next((kind for start, kind in _STARTS.items() if content.startswith(start)), None)


def read_spss_or_sas(content: Content, kind: str, options: ReadOptions, settings: Settings) -> RawTable:
    """Codes that the file declares missing are missing."""
    title = "SPSS data" if kind == "sav" else "SAS data"
    reserve(8 * len(content))
    done = run_reader(stat_dump.__file__, content, _MEMORY_A_BYTE * len(content), kind, options.encoding or "")
    if done.returncode == -9:
        raise LimitExceeded(f"The {title} passes the memory limit for its size. Save it as Parquet or CSV.")
    if done.returncode:
        raise damaged(title, done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "its reader failed")
    columns, rows = list[tuple[str, Cells]](), 0
    for name, held, written, labels in msgspec.msgpack.decode(done.stdout):
        cells = pa.array(np.frombuffer(written), from_pandas=True) if held == "number" else pa.array(written, "string")
        rows, chunked = len(cells), pa.chunked_array([cells])
        columns.append((name, _Coded(chunked, _value_labels(labels)) if held == "number" and labels else chunked))
    return _table(columns, rows, "spss" if kind == "sav" else "sas", settings)


def _table(columns: list[tuple[str, Cells]], rows: int, kind: Format, settings: Settings) -> RawTable:
    check_shape(rows, len(columns), settings)
    return RawTable(distinct_names(columns, rows), rows, Reading(format=kind))


def _stata_cells(series: "pd.Series[Any]", style: str, labels: dict[Any, str]) -> Cells:
    cells, dated = pa.chunked_array([pa.array(series, from_pandas=True)]), _STATA_DATE.match(style)
    if series.dtype.kind not in "iuf" or not (dated or labels):
        return cells
    return _Coded(cells, _value_labels(labels.items()), dated and (dated[1] or dated[2]))


def _value_labels(pairs: Iterable[tuple[Any, str]]) -> tuple[tuple[float, str], ...]:
    """Codes that share a label are still different levels, so each of those shows its code too."""
    labels = {float(code): text.strip() for code, text in pairs if isinstance(code, int | float | np.number)}
    uses = Counter(labels.values())
    shown = {code: level_text(int(code) if code.is_integer() else code) for code in labels}
    return tuple(
        (code, text if uses[text] == 1 else f"{text} ({shown[code]})") for code, text in sorted(labels.items()) if text
    )


def _stata_dates(counts: Any, clock: str) -> Column:
    """Stata counts milliseconds, days, weeks, months, quarters or half years from the start of 1960."""
    unit, origin = _STATA_UNITS.get(clock), _STATA_EPOCH.astype(np.int64)
    if unit is None:
        days = counts if clock == "d" else counts / MILLISECONDS_A_DAY
        days = np.where(np.abs(days) < 365 * _MOST_YEARS, days, np.nan)
        values = np.rint((origin + days) * MILLISECONDS_A_DAY) / MILLISECONDS_A_DAY
        return Column("date", values, traits=Traits(stata=True))
    per_year = 52 if unit == "stata_week" else 12 // MONTHS_IN[unit]
    known = (counts > -1900 * per_year) & (counts < _MOST_YEARS * per_year)
    years, parts = np.divmod(np.floor(np.where(known, counts, 0)).astype(np.int64), per_year)
    months = 12 * years + (0 if unit == "stata_week" else parts * MONTHS_IN[unit])
    days = (_STATA_EPOCH.astype("datetime64[M]") + months).astype("datetime64[D]").astype(np.int64)
    days += 7 * parts if unit == "stata_week" else 0
    return Column("date", np.where(known, days, np.nan), traits=Traits(stata=True, period=unit))
