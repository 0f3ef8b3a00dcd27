"""Several models in one table, as a paper prints them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimators.core.display.grid import MISSING, Cell, Figure, Grid, Series, stars
from estimators.core.display.labels import label_of
from estimators.errors import listing
from service.render.spreadsheet import write_csv
from service.schemas.tables import TablesRequest
from service.tables.comparison import ComparedModel, Comparison

_STATISTICS = ("r_squared", "adj_r_squared", "r_squared_within", "pseudo_r_squared", "log_likelihood")
_PARTS = ("estimate", "std_error", "p_value")
# Counts of rows already show in the table.
_ROUTINE_NOTES = ("rows_dropped", "singletons_dropped")


def comparison_grid(comparison: Comparison, request: TablesRequest) -> Grid:
    """Each estimate above its standard error; then what describes each fit; then the notes that bear on them."""
    facts = _facts(comparison)
    columns = [Series("term", "", [*(label for term in comparison.terms for label in (term, "")), *facts])]
    for index, (model, rows) in enumerate(zip(comparison.models, _rows(comparison), strict=True)):
        pairs = (cell for row in rows for cell in _pair(row, request))
        below = (_fact(cells[index]) for cells in facts.values())
        columns.append(Series("", model.name, [*pairs, *below]))
    levels = sorted(request.stars, reverse=True)
    legend = ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, 1))
    subject = "Marginal effects, with standard" if request.show == "margins" else "Standard"
    notes = [
        f"{model.name}: {note['message']}"
        for model in comparison.models
        for note in model.result.get("notes", ())
        if note["code"] not in _ROUTINE_NOTES
    ]
    starred = [line for model in comparison.models for line in _star_notes(model)] if levels else []
    footer = [f"{subject} errors in parentheses. {legend}".strip(), *starred, *notes]
    return Grid(request.title, columns, rules=[2 * len(comparison.terms)], footer=footer)


def comparison_csv(comparison: Comparison, request: TablesRequest) -> str:
    """The same layout at full precision, with a row for each p-value in place of stars."""
    by_term = zip(comparison.terms, zip(*_rows(comparison), strict=True), strict=True)
    lines: list[list[Cell]] = []
    for term, rows in by_term:
        lines += [[term, part, *(row and row.get(part) for row in rows)] for part in _PARTS]
        for part in ("p_value", "std_error"):
            cells = [(row or {}).get("bootstrap", {}).get(part) for row in rows]
            if any(cell is not None for cell in cells):
                lines.append([term, f"bootstrap.{part}", *cells])
    lines += [[label, None, *cells] for label, cells in _facts(comparison).items()]
    return write_csv(["term", "statistic", *(model.name for model in comparison.models)], lines)


def _rows(comparison: Comparison) -> Iterator[list[Mapping[str, Any] | None]]:
    for model in comparison.models:
        yield [model.rows.get(term) for term in comparison.terms]


def _pair(row: Mapping[str, Any] | None, request: TablesRequest) -> Sequence[Cell]:
    if row is None:
        return None, None
    estimate, error = (_number(row.get(part, math.nan), request.digits) for part in ("estimate", "std_error"))
    # Whoever asks for the wild bootstrap distrusts the usual p-value.
    p_value = row.get("bootstrap", {}).get("p_value", row.get("p_value"))
    return Figure(estimate, "*" * stars(p_value, request.stars)), Figure(f"({error})")


def _star_notes(model: ComparedModel) -> Iterator[str]:
    if model.alternative != "two_sided":
        yield f"{model.name}: stars are one-sided, against {model.alternative} than zero."
    if terms := [term for term, row in model.rows.items() if "p_value" in row.get("bootstrap", ())]:
        yield f"{model.name}: the stars of {listing(terms)} follow the wild cluster bootstrap."
    elif any("bootstrap" in row for row in model.rows.values()):
        yield f"{model.name}: errors and stars are the fit's own, and not the pairs bootstrap's."


def _number(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return MISSING
    size = math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{max(digits - 1 - size, 0)}f}" if -6 <= size < 12 else f"{value:.{digits - 1}e}"


def _fact(cell: Cell) -> Cell:
    if isinstance(cell, float):
        return Figure(f"{cell:.3f}" if math.isfinite(cell) else MISSING)
    return cell


def _facts(comparison: Comparison) -> dict[str, list[Cell]]:
    results = [model.result for model in comparison.models]
    facts: dict[str, list[Cell]] = {
        "Outcome": [model.outcome for model in comparison.models],
        "Method": [result.get("method") for result in results],
        "Standard errors": [_covariance(result.get("vcov")) for result in results],
    }
    for effect in dict.fromkeys(name for result in results for name in result.get("absorbed", ())):
        facts[f"Effects of {effect}"] = [effect in result.get("absorbed", ()) for result in results]
    facts[label_of("nobs")] = [result.get("nobs") for result in results]
    facts |= {label_of(key): [result.get("fit", {}).get(key) for result in results] for key in _STATISTICS}
    return {label: cells for label, cells in facts.items() if any(cell is not None for cell in cells)}


def _covariance(vcov: Mapping[str, Any] | None) -> str | None:
    if vcov is None:
        return None
    return f"{vcov['type']} ({', '.join(vcov['clusters'])})" if vcov.get("clusters") else str(vcov["type"])
