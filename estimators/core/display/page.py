"""Fitting a table to a page. Widths are in ems of Computer Modern, and err on the wide side."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from estimators.core.display.grid import Figure

Columns: TypeAlias = Sequence[Sequence[str | Figure]]

# Between the columns of a table: as a rule, when it is squeezed, and when even the smallest type leaves no room.
_USUAL_GAP, _GAP, _TIGHT_GAP = 1.2, 0.6, 0.3
# The narrowest text width among LaTeX's article sizes: in normal type, in \footnotesize, and in \tiny.
_LINE, _SMALL_LINE, _TINY_LINE = 32.8, 38.8, 49.0
_LINES_A_PAGE = 35
# Text is not wrapped to less: the names of rows, and the other columns.
_NARROWEST_NAMES, _NARROWEST = 7.0, 4.5
_STAR = 0.45
_WIDTHS = (
    dict.fromkeys("ijl.,:;'!|[]", 0.28)
    | dict.fromkeys("ftrsI()- ", 0.39)
    | dict.fromkeys("0123456789aceogz^~*/$", 0.5)
    | dict.fromkeys("bdhknpquvxy_", 0.56)
    | dict.fromkeys("mw%", 0.84)
    | dict.fromkeys("MW", 1.03)
)
_OTHER = 0.79
# In a figure, these are set as a minus sign and as "times 10".
_IN_FIGURES = _WIDTHS | {"-": 0.78, "e": 1.5}


@dataclass(frozen=True, slots=True)
class Fitting:
    """The room of each column. A cell that is wider is wrapped."""

    widths: Sequence[float]
    gap: float = _GAP

    @property
    def total(self) -> float:
        return sum(self.widths) + self.gap * len(self.widths)


def width_of(cell: str | Figure) -> float:
    if isinstance(cell, Figure):
        return sum(_IN_FIGURES.get(character, _OTHER) for character in cell.text) + _STAR * len(cell.stars)
    return sum(_WIDTHS.get(character, _OTHER) for character in cell)


def fitted(columns: Columns) -> Fitting | None:
    """None if the table fits as it is. Otherwise its widest columns give way, as far as their figures allow."""
    natural = [max(map(width_of, cells)) for cells in columns]
    if sum(natural) + _USUAL_GAP * len(columns) <= _LINE:
        return None
    floors = [_NARROWEST_NAMES, *[_NARROWEST] * (len(columns) - 1)]
    least = [max(floor, *map(_unbreakable, cells)) for floor, cells in zip(floors, columns, strict=True)]

    def capped(cap: float) -> Fitting:
        return Fitting([min(wide, max(narrow, cap)) for wide, narrow in zip(natural, least, strict=True)])

    fittings = (capped(halves / 2) for halves in range(int(2 * _SMALL_LINE), 0, -1))
    fitting = next((fitting for fitting in fittings if fitting.total <= _SMALL_LINE), capped(0))
    return fitting if fitting.total <= _TINY_LINE else replace(fitting, gap=_TIGHT_GAP)


def panels(columns: Columns, keys: int) -> Iterator[list[int]]:
    """The places of the columns that fit side by side. The first `keys` name the rows, so every panel has them."""
    panel = list(range(keys))
    for place in range(keys, len(columns)):
        fitting = fitted([columns[shown] for shown in (*panel, place)])
        if len(panel) > keys and fitting is not None and fitting.total > _TINY_LINE:
            yield panel
            panel = list(range(keys))
        panel.append(place)
    yield panel


def pages(columns: Columns) -> Iterator[slice]:
    """The rows under the header that fit on each page. A row takes as many lines as its most wrapped cell."""
    fitting = fitted(columns)
    start, lines = 0, 0
    rows = list(zip(*columns, strict=True))[1:]
    for index, row in enumerate(rows):
        height = 1 if fitting is None else max(map(_lines, row, fitting.widths))
        if lines and lines + height > _LINES_A_PAGE:
            yield slice(start, index)
            start, lines = index, 0
        lines += height
    if rows:
        yield slice(start, len(rows))


def _lines(cell: str | Figure, room: float) -> int:
    width = width_of(cell)
    # Wrapped lines are seldom full.
    return 1 if width <= room else math.ceil(width / room) + 1


def _unbreakable(cell: str | Figure) -> float:
    return max(width_of(Figure(end, cell.stars)) for end in cell.text.split(" ")) if isinstance(cell, Figure) else 0
