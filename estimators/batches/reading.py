"""From the result of one fit, or of a stack, to rows of the batch's parts."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from estimators.arrays import Ints
from estimators.batches.pieces import Harvest, Piece, objects
from estimators.batches.variants import Variant
from estimators.core.display.flat import Part, Parts
from estimators.core.display.plain import to_plain
from estimators.core.records import length_of
from estimators.core.report.rows import ROWS, rows_part
from estimators.data.column import Column, level_text
from estimators.data.table import Table
from estimators.errors import InvalidRequest, Unbatchable
from estimators.formula.syntax import as_names, squeezed

# Among the paths of parts, this stands for the main one.
MAIN = ""
# In these parts, `row` counts the rows of the table that the fit was given.
_BY_INPUT_ROW = (ROWS, "residuals", "fitted", "volatility")


@dataclass(frozen=True)
class Reader:
    """`export` makes what is kept of a fit's model, if anything is."""

    parts: Sequence[str]
    key_names: Collection[str]
    export: Callable[[Any, Variant], Any] | None

    @property
    def by_row(self) -> bool:
        return any(path.rpartition(".")[2] in _BY_INPUT_ROW for path in self.parts)

    def read(self, result: Any, fits: Ints, variant: Variant, table: Table | None, new: Table | None) -> Harvest:
        found, parts = Harvest(), Parts(result, len(fits) if len(fits) > 1 else None)
        found.nobs.append((fits, np.full(len(fits), getattr(result, "nobs", np.nan), np.float64)))
        if notes := getattr(result, "notes", ()):
            found.notes.append((fits, notes))
        for path in (result.main_part if path == MAIN else path for path in self.parts):
            try:
                keep = variant.arguments.get("keep", ())
                part = Part(rows_part(result, table, keep), ("row",)) if path == ROWS else parts.at(path)
            except InvalidRequest as error:
                found.lacking[path] = error.message
                continue
            columns = {name: _cells(column, len(fits)) for name, column in part.columns.items()}
            if path == "predictions" and new is not None and new.origin is not None:
                columns = {"row": np.arange(1, new.rows + 1)} | columns
            source = new if path == "predictions" else table if path.rpartition(".")[2] in _BY_INPUT_ROW else None
            columns = _chosen(columns, variant, found) if source is None else _renumbered(columns, source)
            found.references |= _references(result, columns.get("term", ()))
            if path == "coefficients":
                found.references |= _outcome_references(result, columns["term"])
            found.parts[path] = [self._piece(columns, part.keys, fits, variant)]
        found.one_family = _adjusts_its_rows(variant.function)
        if self.export is not None:
            found.models.append((int(fits[0]), self.export(result, variant)))
        return found

    def _piece(self, columns: dict[str, Any], keys: Sequence[str], fits: Ints, variant: Variant) -> Piece:
        count = max(map(length_of, columns.values()), default=0)
        families = None
        if "p_value" in columns:
            names = zip(*(to_plain(columns[key]) for key in keys), strict=True) if keys else [()] * count
            families = _repeated(
                objects(["\n".join(_family(name, variant) for name in own) for own in names]), len(fits)
            )
        # A kept column of the split says again what the key does.
        kept = {str(name).strip().casefold() for name in as_names(variant.arguments.get("keep", ()))}
        twice = [name for name in self.key_names if name in columns and name.casefold() in kept]
        rows = {name: _repeated(column, len(fits)) for name, column in columns.items() if name not in twice}
        return Piece(np.repeat(fits, count), rows, families)


def _cells(column: Any, samples: int) -> Any:
    """A `Column`, or an array of (k,) or, where the samples differ, (B, k)."""
    if isinstance(column, np.ndarray | Column):
        return column
    kinds = set(map(type, column))
    if np.ndarray in kinds:
        cells = [np.broadcast_to(np.nan if cell is None else cell, samples) for cell in column]
        return np.stack(cells, axis=-1)
    if kinds <= {float, type(None)}:
        return np.array(column, dtype=np.float64)
    return objects(column)


def _repeated(column: Any, samples: int) -> Any:
    if isinstance(column, Column):
        if column.values.ndim > 1:
            raise Unbatchable
        return column if samples == 1 else column.take(np.tile(np.arange(len(column.values)), samples))
    return column.ravel() if samples == 1 or column.ndim > 1 else np.tile(column, samples)


def _chosen(columns: dict[str, Any], variant: Variant, found: Harvest) -> dict[str, Any]:
    """The rows of the variant's terms, in a part that has terms. A category stands for its dummies."""
    if variant.terms is None or "term" not in columns:
        return columns
    found.terms_seen |= dict.fromkeys(columns["term"])
    matches = [_match(term, variant.terms) for term in columns["term"]]
    found.terms_found |= {variant.written.get(match, match): None for match in matches if match is not None}
    return _rows_of(columns, np.flatnonzero([match is not None for match in matches]))


def _references(result: Any, terms: Iterable[str]) -> dict[str, dict[str, None]]:
    """Of the categories that have dummies among the terms, where no column stands for the reference."""
    fit = getattr(result, "source", None)
    factors = [] if fit is None else [factor for factor in fit.design.encoding.factors if factor.levels]
    if fit is None or not factors:
        return {}
    shown = {part.partition("[")[0] for term in terms for part in term.split(":")}
    coded = {part for parts in fit.design.encoding.columns for part in parts}
    return {
        factor.name: {level_text(factor.levels[factor.reference]): None}
        for factor in factors
        if factor.name in shown and (factor, factor.reference) not in coded
    }


def _outcome_references(result: Any, terms: Collection[str]) -> dict[str, dict[str, None]]:
    """The level that log odds are set against, or the levels that cuts lie between."""
    if hasattr(result, "reference"):
        levels = [result.reference]
    elif hasattr(result, "levels") and any(re.fullmatch(r"cut\d+", term) for term in terms):
        levels = result.levels
    else:
        return {}
    return {result.source.design.names[-1]: {" < ".join(map(level_text, levels)): None}}


def _match(term: str, wanted: Collection[str]) -> str | None:
    """A dummy also answers to its category, with or without C(), and an interaction to either order."""
    parts = squeezed(term).split(":")
    names = [":".join(parts), ":".join(parts[::-1])]
    if len(parts) == 1 and "[" in term:
        category = parts[0].rpartition("[")[0]
        names += [category, category[2:-1] if category.startswith("C(") else f"C({category})"]
    return next((name for name in names if name in wanted), None)


@lru_cache(maxsize=64)
def _adjusts_its_rows(function: Callable[..., Any]) -> bool:
    """An experiment's own `adjust` takes all its rows as one family. The batch's replaces it, and must be no weaker."""
    return "adjust" in inspect.signature(function).parameters


def _family(name: Any, variant: Variant) -> str:
    """What a request wrote with a placeholder is one thing in all its fits."""
    text = level_text(name)
    return variant.written.get(_match(text, variant.written) or "", text)


def _renumbered(columns: dict[str, Any], table: Table) -> dict[str, Any]:
    """Rows count as in the caller's table. Those that only supply a window's lags are left out."""
    if table.origin is None or "row" not in columns:
        return columns
    places = np.asarray(columns["row"], dtype=np.int64) - 1
    columns = columns | {"row": table.origin[places] + 1}
    inside = None if table.window is None else table.window.inside
    return columns if inside is None else _rows_of(columns, np.flatnonzero(inside[places]))


def _rows_of(columns: Mapping[str, Any], rows: Ints) -> dict[str, Any]:
    return {
        name: cells.take(rows) if isinstance(cells, Column) else cells[..., rows] for name, cells in columns.items()
    }
