"""Tables in LaTeX. They need no package but booktabs, where that is asked for. Every text is escaped."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from estimators.core.display.grid import Figure, Grid, shown, visible
from estimators.core.display.page import Fitting, fitted, pages, panels, width_of
from estimators.core.display.sections import Fields, Section, report_of

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # After \\ they would read as its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
    }
)
_PLAIN_RULES = (r"\hline\hline", r"\hline", r"\hline\hline")
_BOOKTABS_RULES = (r"\toprule", r"\midrule", r"\bottomrule")
_SMALLER = (r"\small", r"\footnotesize", r"\scriptsize", r"\fontsize{6}{7}\selectfont", r"\tiny")
# A word that is too wide may break after punctuation, and failing that every few letters.
_PIECES = re.compile(r"[^\W_]{1,6}[\W_]?|.")


def grid_latex(grid: Grid, label: str | None = None, booktabs: bool = False) -> str:
    """A float. The `remarks` are for its author, so they are comments."""
    lines = [*_comments(grid.remarks), r"\begin{table}[htbp]", r"\centering"]
    # A label refers to the number that the caption takes.
    if grid.title or label:
        lines += [rf"\caption{{{_escaped(grid.title)}}}", *([rf"\label{{{label}}}"] if label else []), r"\smallskip"]
    lines += _tabular(grid, "l" + "c" * (len(grid.columns) - 1), _BOOKTABS_RULES if booktabs else _PLAIN_RULES)
    return "\n".join([*lines, *_footer(grid), r"\end{table}"]) + "\n"


def result_latex(document: Fields, request: Fields | None = None) -> str:
    """Its tables in order. They do not float, since a result may have more than LaTeX can hold back."""
    report = report_of(document, request)
    title = rf"\begin{{center}}\textbf{{{_escaped(report.title)}}}\end{{center}}" if report.title else ""
    return "\n\n".join(filter(None, [title, *("\n".join(_section(part)) for part in report.sections)])) + "\n"


def _section(section: Section) -> Iterator[str]:
    grid = section.grid
    if section.kind == "notes":
        yield from _comments(section.sentences)
    elif section.kind == "prose":
        yield from (rf"\noindent {_escaped(sentence)}\par\smallskip" for sentence in section.sentences)
    else:
        yield r"\begin{center}"
        if grid.title:
            yield rf"{_escaped(grid.title)}\par\nopagebreak\smallskip"
        yield from _tabulars(grid)
        yield from (*_footer(grid), r"\end{center}")


def _tabulars(grid: Grid) -> Iterator[str]:
    """A tabular cannot break across pages, so one that is too wide or too long is cut."""
    written = _written(grid)
    measured = (any(type(cell) in (float, Figure) for cell in column.cells) for column in grid.columns)
    keys = next((place for place, found in enumerate(measured) if found and place), 1)
    for panel in panels(written, keys):
        columns = [grid.columns[place] for place in panel]
        alignment = "".join("r" if column.numeric else "l" for column in columns)
        for rows in pages([written[place] for place in panel]):
            part = [replace(column, cells=column.cells[rows]) for column in columns]
            yield from _tabular(replace(grid, columns=part), alignment, _PLAIN_RULES)


def _written(grid: Grid) -> list[list[str | Figure]]:
    return [[visible(column.label), *shown(column)] for column in grid.columns]


def _tabular(grid: Grid, alignment: str, rules: Sequence[str]) -> Iterator[str]:
    columns = _written(grid)
    fitting = fitted(columns)
    continued = {row - 1 for row, name in enumerate(columns[0]) if name == ""}
    written = [
        [_cell(cell, side, place, fitting, place == 0 and row in continued) for row, cell in enumerate(cells)]
        for place, (cells, side) in enumerate(zip(columns, alignment, strict=True))
    ]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*written, strict=True))
    top, middle, bottom = rules
    # Stars and exponents would touch a rule above them.
    yield r"\renewcommand{\arraystretch}{1.15}"
    if fitting is not None:
        # Only TeX knows the page, so it chooses the size. An em shrinks with each step.
        yield r"\begingroup"
        yield from (rf"\ifdim\linewidth<{fitting.total:.1f}em {size}\fi" for size in _SMALLER)
        yield rf"\setlength{{\tabcolsep}}{{{fitting.gap / 2}em}}"
    yield from (rf"\begin{{tabular}}{{{alignment}}}", top, header, middle)
    for index, row in enumerate(rows):
        yield from [middle, row] if index in grid.rules else [row]
    yield from (bottom, r"\end{tabular}", r"\par\smallskip" if fitting is None else r"\par\endgroup\smallskip")


def _cell(cell: str | Figure, side: str, place: int, fitting: Fitting | None, continued: bool) -> str:
    """A name whose row is `continued` in the next wraps upwards, so that an estimate stays next to its error."""
    if fitting is None or width_of(cell) <= fitting.widths[place]:
        return _figure(cell) if isinstance(cell, Figure) else _escaped(cell)
    room = fitting.widths[place]
    text = _figure(cell) if isinstance(cell, Figure) else " ".join(_word(word, room) for word in cell.split(" "))
    ragged = {"l": r"\raggedright", "c": r"\centering", "r": r"\raggedleft"}[side]
    baseline = "b" if continued else "t"
    # Rounded down, so that the shares of a row never pass the line.
    share = math.floor(1000 * room / fitting.total) / 1000
    return rf"\parbox[{baseline}]{{{share:.3f}\linewidth}}{{{ragged}\strut {text}\strut}}"


def _word(word: str, room: float) -> str:
    return r"\allowbreak{}".join(map(_escaped, _PIECES.findall(word))) if width_of(word) > room else _escaped(word)


def _footer(grid: Grid) -> list[str]:
    return [rf"{{\footnotesize {_escaped(line)}\par}}" for line in grid.footer]


def _comments(lines: Sequence[str]) -> list[str]:
    return [f"% {visible(line)}" for line in lines]


def _escaped(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", visible(text).translate(_ESCAPES))


def _figure(figure: Figure) -> str:
    if not any(map(str.isdigit, figure.text)):
        return _escaped(figure.text)
    number = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", figure.text).replace("<", "{<}")
    # An interval may break between its ends.
    return " ".join(f"${end}$" for end in number.split(" ")) + (figure.stars and f"$^{{{figure.stars}}}$")
