"""New data, read as the data of a fit was: its columns' types, and its categories' levels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from estimators.data.column import Column, Fault, level_text
from estimators.data.comparison import Operand, common_scale
from estimators.data.frames import text_column
from estimators.data.groups import factorize
from estimators.data.labels import folded
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidData, listing

KINDS = {"number": "numbers", "boolean": "true and false", "date": "dates", "text": "text"}


def template_of(column: Column) -> Column:
    """A column of no rows, which says what this one holds. Only an ordered category keeps its labels."""
    ordered = column.traits.scale is not None and column.traits.period is None
    traits = replace(column.traits, merged=None, scale=column.traits.scale if ordered else None)
    labels = column.labels if ordered else [] if column.kind == "text" else None
    return Column(column.kind, np.empty(0), labels, column.fault and Fault("is not numbers."), traits=traits)


def conformed(table: Table, templates: Mapping[str, Column]) -> Table:
    """The table, with each column that has a template checked against it, and given its labels and order."""
    found = {table.find(name): template for name, template in templates.items()}
    return table.with_columns(
        {name: partial(_conformed, table, name, template) for name, template in found.items() if name is not None}
    )


def level_places(column: Column, fitted: Column) -> Ints:
    """Each row's position among the distinct values `fitted`, however either is spelt; -1 if it has none."""
    values = np.atleast_1d(column.values)
    # Within the fitted data itself, equal values are equal levels.
    if column.labels is fitted.labels and column.labels is not None:
        return positions_in(fitted.values, values)
    present = np.isfinite(values)
    places = np.full(len(values), -1)
    if present.any():
        codes, keys = factorize(values[present])
        places[present] = _places(column.holding(keys, missing=None), fitted)[codes]
    return places


def positions_in(known: Floats | Ints, wanted: Floats | Ints) -> Ints:
    """Where each wanted value stands among the known ones, or -1."""
    order = np.argsort(known, kind="stable")
    found = order[np.minimum(np.searchsorted(known, wanted, sorter=order), len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


def unseen_level(name: str, level: str, row: int, fitted: Column | None) -> InvalidData:
    choices = "" if fitted is None else f" Use one of {listing(fitted.places_by_name)}."
    message = f"Row {row} has {name} '{level[:80]}', a level that the model was not fitted on.{choices}"
    return InvalidData(message, column=name, row=row)


def _places(new: Column, fitted: Column) -> Ints:
    sides = new.traits, fitted.traits
    plain = new.kind == fitted.kind == "text" and not any(side.period or side.case == "folded" for side in sides)
    if not plain:
        with suppress(EstimandError):
            wanted, known = common_scale(Operand("", new), Operand("", fitted), ordered=False)
            if (np.diff(np.sort(known, kind="stable")) > 0).all():
                return positions_in(known, wanted)
    names = (level_text(new.level_name(value)) for value in new.values.tolist())
    return np.array([fitted.places_by_name.get(name, -1) for name in names])


def _conformed(table: Table, name: str, template: Column) -> Column:
    column = table.stored(name)
    if column.fault is not None and column.fault.fatal:
        return column
    if column.kind != template.kind and np.isnan(column.values).all():
        return template.holding(column.values)
    if "text" not in (column.kind, template.kind) and (column.kind == "date") != (template.kind == "date"):
        raise InvalidData(
            f"Column '{name}' holds {KINDS[column.kind]}, and the model was fitted on {KINDS[template.kind]}. "
            "Send it in that type, or set its type in read.types.",
            column=name,
        )
    if template.traits.value_labels:
        return _in_fitted_codes(name, column, template)
    if template.kind == "text" and column.traits.value_labels:
        column = as_labels(column)
    if template.traits.case == "folded" and column.kind == "text":
        return folded(column)
    if template.labels and column.kind == "text":
        return _in_declared_order(column, dict(zip(template.labels, template.traits.scale or (), strict=True)))
    return column


def as_labels(column: Column) -> Column:
    """Each value as the text that names it in results: its value label, or its period."""
    codes, values = pd.factorize(column.values)
    return text_column(codes, [level_text(column.level_name(value)) for value in values], check=False)


def _in_fitted_codes(name: str, column: Column, template: Column) -> Column:
    """The labels are what two files share: each may number them in its own way, or hold them as text."""
    codes = {label: code for code, label in template.traits.value_labels}
    if column.kind == "text":
        if not codes.keys() >= set(column.labels or ()):
            return _in_declared_order(column, codes) if column.fault is None else column
        return template.holding(column.spread(np.array([codes[label] for label in column.labels or ()])))
    values = column.values.copy() if column.traits.value_labels else column.values
    for code, label in column.traits.value_labels:
        rows = column.values == code
        if label not in codes and code in codes.values() and rows.any():
            raise InvalidData(
                f"Column '{name}' labels {code:g} as '{label[:80]}', which the fitted data labelled otherwise. "
                f"Use its labels: {listing(codes)}.",
                column=name,
                row=int(np.argmax(rows)) + 1,
            )
        values[rows] = codes.get(label, code)
    return column.holding(values).knowing(value_labels=template.traits.value_labels)


def _in_declared_order(column: Column, ranks: Mapping[str, float]) -> Column:
    """A label that the order lacks has no rank, so a comparison with it is undefined."""
    labels = sorted({*ranks, *(column.labels or ())})
    places = {label: float(place) for place, label in enumerate(labels)}
    values = column.spread(np.array([places[label] for label in column.labels or ()]))
    scale = tuple(ranks.get(label, np.nan) for label in labels)
    return Column("text", values, labels, traits=replace(column.traits, scale=scale, period=None))
