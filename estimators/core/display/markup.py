"""Tables in Markdown, HTML and LaTeX. Every text is escaped, whoever wrote it."""

import html
import re
from collections.abc import Callable

from estimators.core.display.grid import Figure, Grid, Series, shown, shown_cell, visible
from estimators.core.display.labels import label_of
from estimators.core.display.sections import Fields, Section, report_of

# Punctuation that starts markup, and the places where a renderer would start a link by itself.
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#^{}@]|:(?=//)|(?<=www)\.|^[-+]", re.IGNORECASE)
_LATEX = str.maketrans(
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
    }
)


def result_markdown(document: Fields, request: Fields | None = None) -> str:
    report = report_of(document, request)
    title = f"## {_markdown(report.title)}\n" if report.title else ""
    return "\n".join(filter(None, [title, *(grid_markdown(_as_table(part)) for part in report.sections)]))


def grid_markdown(grid: Grid) -> str:
    header, *rows = _rows(grid, _markdown, lambda figure: figure.text + _markdown(figure.stars))
    alignment = ["--:" if column.numeric else ":--" for column in grid.columns]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *rows))
    title = f"### {_markdown(grid.title)}" if grid.title else ""
    return "\n\n".join(filter(None, [title, table, *map(_markdown, grid.footer)])) + "\n"


def grid_html(grid: Grid) -> str:
    """A fragment with no styles of its own. Each part of the table is a tbody."""
    header, *rows = _rows(grid, _html, lambda figure: figure.text + (figure.stars and f"<sup>{figure.stars}</sup>"))
    lines = ['<table class="estimand">', *([f"<caption>{_html(grid.title)}</caption>"] if grid.title else [])]
    lines += ["<thead>", "<tr>" + "".join(f'<th scope="col">{cell}</th>' for cell in header) + "</tr>", "</thead>"]
    lines.append("<tbody>")
    for index, (name, *cells) in enumerate(rows):
        lines += ["</tbody>", "<tbody>"] if index in grid.rules else []
        lines.append(f'<tr><th scope="row">{name}</th>' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    footer = [f'<tr><td colspan="{len(header)}">{_html(line)}</td></tr>' for line in grid.footer]
    return "\n".join([*lines, "</tbody>", "<tfoot>", *footer, "</tfoot>", "</table>"]) + "\n"


def grid_latex(grid: Grid) -> str:
    """A float that needs no package."""
    header, *rows = (" & ".join(row) + r" \\" for row in _rows(grid, _latex, _latex_figure))
    lines = [r"\begin{table}[htbp]", r"\centering", *([rf"\caption{{{_latex(grid.title)}}}"] if grid.title else [])]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(grid.columns) - 1)}}}", r"\hline\hline", header, r"\hline"]
    for index, row in enumerate(rows):
        lines += [r"\hline", row] if index in grid.rules else [row]
    lines += [r"\hline\hline", r"\end{tabular}", r"\par\smallskip"]
    lines += [rf"{{\footnotesize {_latex(line)}\par}}" for line in grid.footer]
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def result_html(document: Fields, request: Fields | None = None) -> str:
    report = report_of(document, request)
    return "".join([f"<h4>{_html(report.title)}</h4>\n", *(grid_html(_as_table(part)) for part in report.sections)])


def _as_table(section: Section) -> Grid:
    grid = section.grid
    if section.kind not in ("facts", "notes"):
        return grid
    keys, values = grid.columns
    labels = [label_of(str(key)) for key in keys.cells]
    cells = [shown_cell(value, str(key)) for key, value in zip(keys.cells, values.cells, strict=True)]
    columns = [Series("term", "", labels), Series("value", "Note" if section.kind == "notes" else "Value", cells)]
    return Grid(grid.title, columns)


def _rows(grid: Grid, text: Callable[[str], str], number: Callable[[Figure], str]) -> list[tuple[str, ...]]:
    """The header, and then the body."""
    columns = [
        [number(cell) if isinstance(cell, Figure) else text(cell) for cell in (column.label, *shown(column))]
        for column in grid.columns
    ]
    return list(zip(*columns, strict=True))


def _markdown(text: str) -> str:
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", visible(text)), quote=False)


def _html(text: str) -> str:
    return html.escape(visible(text))


def _latex(text: str) -> str:
    return visible(text).translate(_LATEX).replace("--", "-{}-")


def _latex_figure(figure: Figure) -> str:
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", figure.text).replace(",", "{,}")
    if not any(map(str.isdigit, number)):
        return number
    return f"${number}$" + (figure.stars and f"$^{{{figure.stars}}}$")
