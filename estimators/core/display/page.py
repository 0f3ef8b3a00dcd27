"""Fitting a table to a page's width. Widths are in ems of Computer Modern, and err on the wide side."""

from collections.abc import Sequence
from dataclasses import dataclass

from estimators.core.display.grid import Figure

# Between the columns of a table that had to be squeezed, and of any other.
GAP, _USUAL_GAP = 0.6, 1.2
# The narrowest text width among LaTeX's article sizes: in normal type, and in \footnotesize.
_LINE, _SMALL_LINE = 32.8, 38.8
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

    @property
    def total(self) -> float:
        return sum(self.widths) + GAP * len(self.widths)


def width_of(cell: str | Figure) -> float:
    if isinstance(cell, Figure):
        return sum(_IN_FIGURES.get(character, _OTHER) for character in cell.text) + _STAR * len(cell.stars)
    return sum(_WIDTHS.get(character, _OTHER) for character in cell)


def fitted(columns: Sequence[Sequence[str | Figure]]) -> Fitting | None:
    """None if the table fits as it is. Otherwise its widest columns give way, as far as their figures allow."""
    natural = [max(map(width_of, cells)) for cells in columns]
    if sum(natural) + _USUAL_GAP * len(columns) <= _LINE:
        return None
    floors = [_NARROWEST_NAMES, *[_NARROWEST] * (len(columns) - 1)]
    least = [max(floor, *map(_unbreakable, cells)) for floor, cells in zip(floors, columns, strict=True)]

    def capped(cap: float) -> Fitting:
        return Fitting([min(wide, max(narrow, cap)) for wide, narrow in zip(natural, least, strict=True)])

    fittings = (capped(halves / 2) for halves in range(int(2 * _SMALL_LINE), 0, -1))
    return next((fitting for fitting in fittings if fitting.total <= _SMALL_LINE), capped(0))


def _unbreakable(cell: str | Figure) -> float:
    return max(width_of(Figure(end, cell.stars)) for end in cell.text.split(" ")) if isinstance(cell, Figure) else 0
