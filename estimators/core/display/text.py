"""Tables for a terminal."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from estimators.core.display.grid import Figure, Grid, Series, shown, visible
from estimators.core.display.sections import Fields, Section, report_of

_WIDTH = 100
# One long name must not pad every row of a long table.
_WIDEST_PADDING = 200


def result_text(document: Fields, request: Fields | None = None) -> str:
    report = report_of(document, request)
    blocks = [visible(report.title), *map(_section, report.sections)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def grid_text(grid: Grid) -> str:
    """A table with rules, as in a paper."""
    header, *rows = _lines(grid)
    rule = "-" * max(map(_width, [header, *rows]))
    body = [f"{rule}\n{row}" if index in grid.rules else row for index, row in enumerate(rows)]
    footer = [_wrapped(line) for line in (*grid.footer, *grid.remarks)]
    return "\n".join(filter(None, [visible(grid.title), rule, header, rule, *body, rule, *footer])) + "\n"


def _section(section: Section) -> str:
    grid = section.grid
    if section.kind == "prose":
        return "\n".join(map(_wrapped, section.sentences))
    if section.kind == "notes":
        pairs = zip(*(column.cells for column in grid.columns), strict=True)
        lines = [_wrapped(f"[{code}] {message}") for code, message in pairs]
    elif section.kind == "facts":
        lines = list(_packed(list(map(visible, section.sentences))))
    else:
        lines = [*_lines(grid), *grid.footer]
    return "\n".join([f"{visible(grid.title)}:", *lines] if grid.title else lines)


def _lines(grid: Grid) -> list[str]:
    return ["  ".join(cells).rstrip() for cells in zip(*map(_padded, grid.columns), strict=True)]


def _padded(column: Series) -> list[str]:
    cells = shown(column)
    # Stars hang outside the numbers, so that the digits line up.
    room = max((len(cell.stars) for cell in cells if isinstance(cell, Figure)), default=0)
    texts = [
        cell.text + cell.stars.ljust(room) if isinstance(cell, Figure) else cell + " " * room
        for cell in (visible(column.label), *cells)
    ]
    widths = list(map(_width, texts))
    widest, right = min(max(widths), _WIDEST_PADDING), column.numeric
    pads = (" " * (widest - width) for width in widths)
    return [pad + text if right else text + pad for text, pad in zip(texts, pads, strict=True)]


def _packed(facts: Sequence[str]) -> Iterator[str]:
    line = ""
    for fact in facts:
        if line and len(line) + len(fact) + 3 > _WIDTH:
            yield line
            line = ""
        line += f"   {fact}" if line else fact
    yield line


def _wrapped(text: str) -> str:
    return textwrap.fill(visible(text), _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
