"""Several models in one table, as a paper prints them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimators.core.display.grid import MISSING, Cell, Figure, Grid, Series, shown_cell, star_legend, stars
from estimators.errors import listing
from service.render.spreadsheet import write_csv
from service.schemas.tables import TablesRequest
from service.tables.columns import ComparedModel
from service.tables.comparison import Comparison
from service.tables.contents import Contents, Line
from service.tables.statistics import TableStatistic
from service.tables.terms import Labels

_BOUNDS = ("conf_low", "conf_high")
_STATISTIC_DECIMALS = 3
# Counts of rows already show in the table.
_ROUTINE_NOTES = ("rows_dropped", "singletons_dropped")


def comparison_grid(comparison: Comparison, request: TablesRequest) -> Grid:
    """Each estimate above its uncertainty; then what describes each fit; then the notes that bear on them."""
    models, labels = comparison.models, Labels(request.labels)
    contents = Contents(models, comparison.terms, labels)
    lines = []
    for term in comparison.terms:
        above, below = zip(*(_pair(model.rows.get(term), request) for model in models), strict=True)
        lines += [Line(labels.of(term), above), Line("", below)]
    lines += contents.lines()
    lines += [Line(row.label, list(map(_as_given, row.values))) for row in request.rows]
    lines += [Line(row.label, _statistics(row, request)) for row in comparison.statistics]
    names, *cells = zip(*((line.label, *line.cells) for line in lines), strict=True)
    columns = [Series("", model.name, own) for model, own in zip(models, cells, strict=True)]
    footer = [
        f"{_explanation(models, request)} {star_legend(request.stars)}".strip(),
        *(line for model in models for line in _inference_notes(model, request, labels)),
        *(sentence for line in contents.statements() for sentence in _sentences(line, models)),
        *([request.footnote] if request.footnote else []),
    ]
    remarks = [
        f"{model.name}: {note['message']}"
        for model in models
        for note in model.result.get("notes", ())
        if note["code"] not in _ROUTINE_NOTES
    ]
    return Grid(request.title, [Series("term", "", names), *columns], [2 * len(comparison.terms)], footer, remarks)


def comparison_csv(comparison: Comparison, request: TablesRequest) -> str:
    """The same layout at full precision, with a row for each p-value in place of stars."""
    models, labels = comparison.models, Labels(request.labels)
    contents = Contents(models, comparison.terms, labels)
    uncertainty = _BOUNDS if request.uncertainty == "interval" else ("std_error",)
    lines: list[list[Cell]] = []
    for term in comparison.terms:
        name, rows = labels.of(term), [model.rows.get(term, {}) for model in models]
        lines += [[name, part, *(row.get(part) for row in rows)] for part in ("estimate", *uncertainty, "p_value")]
        for part in ("p_value", *uncertainty):
            cells = [row.get("bootstrap", {}).get(part) for row in rows]
            if any(cell is not None for cell in cells):
                lines.append([name, f"bootstrap.{part}", *cells])
    lines += [[label, None, *cells] for label, cells in (*contents.lines(), *contents.statements())]
    lines += [[row.label, None, *row.values] for row in request.rows]
    lines += [[row.label, None, *row.values] for row in comparison.statistics]
    if request.footnote:
        lines.append([request.footnote, *[None] * (len(models) + 1)])
    return write_csv(["term", "statistic", *(model.name for model in models)], lines)


def _pair(row: Mapping[str, Any] | None, request: TablesRequest) -> tuple[Cell, Cell]:
    if row is None:
        return None, None

    def number(record: Mapping[str, Any], part: str) -> str:
        return _number(record.get(part, math.nan), request.digits, request.decimals)

    # Whoever asks for the wild bootstrap distrusts the usual p-value and interval.
    trusted = row["bootstrap"] if _is_wild(row) else row
    estimate = Figure(number(row, "estimate"), "*" * stars(trusted.get("p_value"), request.stars))
    if request.uncertainty == "interval":
        return estimate, Figure(f"[{', '.join(number(trusted, bound) for bound in _BOUNDS)}]")
    return estimate, Figure(f"({number(row, 'std_error')})")


def _is_wild(row: Mapping[str, Any]) -> bool:
    return "p_value" in row.get("bootstrap", ())


def _explanation(models: Sequence[ComparedModel], request: TablesRequest) -> str:
    what = "standard errors in parentheses"
    if request.uncertainty == "interval":
        levels = [f"{100 * model.settings.get('level', 0.95):.10g}%" for model in models]
        what = f"{levels[0]} confidence intervals in brackets"
        if len(set(levels)) > 1:
            what = f"confidence intervals in brackets, by column at {', '.join(levels)}"
    return f"Marginal effects, with {what}." if request.show == "margins" else f"{what.capitalize()}."


def _inference_notes(model: ComparedModel, request: TablesRequest, labels: Labels) -> Iterator[str]:
    intervals = request.uncertainty == "interval"
    if request.stars and model.alternative != "two_sided":
        yield f"{model.name}: stars are one-sided, against {model.alternative} than zero."
    parts = [*(["intervals"] if intervals else []), *(["stars"] if request.stars else [])]
    wild = [labels.of(term) for term, row in model.rows.items() if _is_wild(row)]
    if wild and parts:
        yield f"{model.name}: the {' and '.join(parts)} of {listing(wild)} follow the wild cluster bootstrap."
    elif not wild and any("bootstrap" in row for row in model.rows.values()):
        subject = " and ".join(parts if intervals else ["errors", *parts])
        yield f"{model.name}: {subject} are the fit's own, and not the pairs bootstrap's."


def _sentences(line: Line, models: Sequence[ComparedModel]) -> Iterator[str]:
    """One for each distinct cell, with the models that it is about unless those are all."""
    owners: dict[Cell, list[str]] = {}
    for model, cell in zip(models, line.cells, strict=True):
        owners.setdefault(cell, []).append(model.name)
    for cell, names in owners.items():
        if cell is not None:
            yield f"{line.label}: {cell}." if len(owners) == 1 else f"{line.label} in {', '.join(names)}: {cell}."


def _number(value: float, digits: int, decimals: int | None) -> str:
    if not math.isfinite(value):
        return MISSING
    size = math.floor(math.log10(abs(value))) if value else 0
    if decimals is not None and size < 12:
        return f"{value:.{decimals}f}"
    return f"{value:.{max(digits - 1 - size, 0)}f}" if -6 <= size < 12 else f"{value:.{digits - 1}e}"


def _statistics(row: TableStatistic, request: TablesRequest) -> list[Cell]:
    decimals = _STATISTIC_DECIMALS if request.decimals is None else request.decimals

    def written(value: float) -> Cell:
        if row.is_p_value:
            return Figure("<0.001" if value < 0.001 else _number(value, request.digits, _STATISTIC_DECIMALS))
        # Rounding must not make a zero of what is small only in its units.
        return Figure(_number(value, 2, None if 0 < abs(value) < 10.0**-decimals else decimals))

    return [written(value) if isinstance(value, float) else value for value in row.values]


def _as_given(value: Cell) -> Cell:
    return shown_cell(value, style=".15g")
