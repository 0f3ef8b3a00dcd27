"""Tables in Markdown and HTML. Every text is escaped, whoever wrote it."""

import html
import re
from collections.abc import Callable

from estimators.core.display.grid import Figure, Grid, shown, visible
from estimators.core.display.sections import Fields, Section, report_of

# Punctuation that starts markup, and the places where a renderer would start a link by itself.
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#^{}@]|:(?=//)|(?<=www)\.|^[-+]", re.IGNORECASE)


def result_markdown(document: Fields, request: Fields | None = None) -> str:
    report = report_of(document, request)
    title = f"## {_markdown(report.title)}\n" if report.title else ""
    return "\n".join(filter(None, [title, *map(_section_markdown, report.sections)]))


def grid_markdown(grid: Grid) -> str:
    header, *rows = _rows(grid, _markdown, lambda figure: _html(figure.text) + _markdown(figure.stars))
    alignment = ["--:" if column.numeric else ":--" for column in grid.columns]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *rows))
    title = f"### {_markdown(grid.title)}" if grid.title else ""
    return "\n\n".join(filter(None, [title, table, *map(_markdown, (*grid.footer, *grid.remarks))])) + "\n"


def result_html(document: Fields, request: Fields | None = None) -> str:
    report = report_of(document, request)
    title = f"<h4>{_html(report.title)}</h4>\n" if report.title else ""
    return "".join([title, *map(_section_html, report.sections)])


def grid_html(grid: Grid) -> str:
    """A fragment with no styles of its own. Each part of the table is a tbody."""
    header, *rows = _rows(grid, _html, _figure_html)
    lines = ['<table class="estimand">', *([f"<caption>{_html(grid.title)}</caption>"] if grid.title else [])]
    lines += ["<thead>", "<tr>" + "".join(f'<th scope="col">{cell}</th>' for cell in header) + "</tr>", "</thead>"]
    lines.append("<tbody>")
    for index, (name, *cells) in enumerate(rows):
        lines += ["</tbody>", "<tbody>"] if index in grid.rules else []
        lines.append(f'<tr><th scope="row">{name}</th>' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    footer = [f'<tr><td colspan="{len(header)}">{_html(line)}</td></tr>' for line in (*grid.footer, *grid.remarks)]
    return "\n".join([*lines, "</tbody>", *(["<tfoot>", *footer, "</tfoot>"] if footer else []), "</table>"]) + "\n"


def _section_markdown(section: Section) -> str:
    if section.kind == "prose":
        return "\n".join(f"{_markdown(sentence)}\n" for sentence in section.sentences)
    return grid_markdown(section.grid)


def _section_html(section: Section) -> str:
    if section.kind == "prose":
        return "".join(f"<p>{_html(sentence)}</p>\n" for sentence in section.sentences)
    return grid_html(section.grid)


def _rows(grid: Grid, text: Callable[[str], str], number: Callable[[Figure], str]) -> list[tuple[str, ...]]:
    """The header, and then the body."""
    columns = [
        [number(cell) if isinstance(cell, Figure) else text(cell) for cell in (column.label, *shown(column))]
        for column in grid.columns
    ]
    return list(zip(*columns, strict=True))


def _figure_html(figure: Figure) -> str:
    return _html(figure.text) + (figure.stars and f"<sup>{figure.stars}</sup>")


def _markdown(text: str) -> str:
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", visible(text)), quote=False)


def _html(text: str) -> str:
    return html.escape(visible(text))
