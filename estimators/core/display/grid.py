"""The table model behind every format, and how its cells read to a person."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

MISSING = "NA"
# The p-values under which an estimate gains a star.
STAR_LEVELS = (0.1, 0.05, 0.01)
_WIDEST_FIXED = 12
# Control characters, line separators, lone surrogates, and the marks that reverse the direction of text.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Figure:
    """A number that is already written out. It holds no user's text."""

    text: str
    stars: str = ""


# None is an empty cell; NaN is a number that could not be computed.
Cell: TypeAlias = str | bool | int | float | Figure | None


@dataclass(frozen=True, slots=True)
class Series:
    """A column. `key` is its name for programs, and is empty where the column is only for the eye."""

    key: str
    label: str
    cells: Sequence[Cell]

    @property
    def numeric(self) -> bool:
        return any(type(cell) in (int, float, Figure) for cell in self.cells)


@dataclass(frozen=True, slots=True)
class Grid:
    """The first column names the rows. `rules` are the rows that start a new part.

    The `footer` is plain text for the table's readers, and `remarks` are for its author.
    """

    title: str
    columns: Sequence[Series]
    rules: Collection[int] = ()
    footer: Sequence[str] = ()
    remarks: Sequence[str] = ()


def visible(text: str) -> str:
    """With the characters that would steer a terminal or break a line spelt as escapes."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def stars(p_value: float | None, levels: Collection[float]) -> int:
    """How many of the levels the p-value is under."""
    return 0 if p_value is None else sum(p_value < level for level in levels)


def star_legend(levels: Collection[float]) -> str:
    return ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(sorted(levels, reverse=True), 1))


def text_of(cell: Cell) -> str:
    written = shown_cell(cell)
    return written.text if isinstance(written, Figure) else written


def shown(series: Series) -> list[str | Figure]:
    """The cells as a person reads them. A column's numbers share their decimals, as far as that fits."""
    style = _shared_style([cell for cell in series.cells if isinstance(cell, float)], series.key)
    return [shown_cell(cell, series.key, style) for cell in series.cells]


def shown_cell(cell: Cell, key: str = "", style: str = ".6g") -> str | Figure:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return Figure(str(cell))
    if not isinstance(cell, float):
        return visible(cell) if isinstance(cell, str) else cell
    if not math.isfinite(cell):
        return Figure(MISSING if math.isnan(cell) else "Inf" if cell > 0 else "-Inf")
    return Figure(_p_text(cell, key) if key.endswith("p_value") else format(cell + 0.0, style))


def _p_text(p_value: float, key: str) -> str:
    if p_value == 0:
        # A bootstrap's is a share of its draws. Any other is too small for its routine to tell from zero.
        return "0.0000" if key.endswith("bootstrap.p_value") else "<1e-16"
    return f"{p_value:.4f}" if p_value >= 0.001 else f"{p_value:.2e}"


def _shared_style(numbers: Sequence[float], key: str) -> str:
    """Fixed notation, with six digits of the largest number and four of the smallest."""
    sizes = [abs(number) for number in numbers if number and math.isfinite(number)]
    if not sizes:
        return ".6g"
    low, high = (math.floor(math.log10(size)) for size in (min(sizes), max(sizes)))
    if all(size.is_integer() for size in sizes):
        decimals = 0
    else:
        decimals = 3 if key.endswith("statistic") else max(3 - low, 5 - high, 0)
    return f".{decimals}f" if max(high, 0) + 1 + decimals <= _WIDEST_FIXED else ".6g"
