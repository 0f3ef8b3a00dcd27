"""Several columns, one after another, as one column that means what each of them did."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.arrays import Floats
from estimators.data.column import LARGEST_EXACT_INTEGER, Column, Traits
from estimators.data.frames import holds_integers
from estimators.data.labels import folded, in_calendar_order, label_numbers
from estimators.data.matching import KINDS, as_labels
from estimators.data.periods import MONTHS_IN, read_periods
from estimators.derive.draft import moved
from estimators.errors import InvalidData
from estimators.runtime.budget import check_deadline

_ONE_TYPE = "Give them one type, with read.types or define."


class _Clash(Exception):
    """What two of the parts, by their places, hold that one column cannot; and the mend."""

    def __init__(self, first: tuple[int, str], second: tuple[int, str], mend: str = _ONE_TYPE) -> None:
        self.sides = sorted([first, second])
        self.mend = mend


def stacked(name: str, parts: Mapping[str, Column]) -> Column:
    """`parts` are keyed by how a message calls each. One with no values takes on the type of the others."""
    check_deadline()
    columns = [moved(column) for column in parts.values()]
    filled = {place: column for place, column in enumerate(columns) if not _is_empty(column)} or {0: columns[0]}
    for column in filled.values() if len(filled) > 1 else ():
        if column.fault is not None and column.fault.fatal:
            raise column.fault.error(name)
    try:
        filled = _alike(filled) if len(filled) > 1 else filled
    except _Clash as clash:
        first, second = (f"{list(parts)[place]} holds {held}" for place, held in clash.sides)
        raise InvalidData(f"The types clash: {first}, and {second}. {clash.mend}", column=name) from None
    model = next(iter(filled.values()))
    values = np.concatenate([filled.get(place, column).values for place, column in enumerate(columns)])
    fault = next((column.fault for column in filled.values() if column.fault), None)
    traits = replace(model.traits, merged=next(filter(None, (own.traits.merged for own in filled.values())), None))
    offsets = None
    if model.offsets is not None:
        own = (filled[place].offsets if place in filled else None for place in range(len(columns)))
        zeros = (np.zeros(len(column.values)) for column in columns)
        offsets = np.concatenate([zero if part is None else part for part, zero in zip(own, zeros, strict=True)])
        given = offsets[~np.isnan(values)]
        traits = replace(traits, several_offsets=bool(given.size and np.ptp(given)))
    whole = in_calendar_order(Column(model.kind, values, model.labels, fault, traits=traits, offsets=offsets))
    # Folding again joins spellings that stood in different parts.
    return folded(whole.knowing(case="apart")) if traits.case == "folded" and whole.kind == "text" else whole


def _is_empty(column: Column) -> bool:
    if column.fault is not None and column.fault.fatal:
        return False
    return bool(np.isnan(column.values[:1]).all() and np.isnan(column.values).all())


def _holds(column: Column) -> str:
    if column.traits.period is not None:
        return f"periods of a {column.traits.period.replace('_', ' ')}"
    return KINDS[column.kind]


def _alike(parts: dict[int, Column]) -> dict[int, Column]:
    """The parts with one kind, one list of labels and the same traits."""
    parts = _on_one_calendar(parts)
    (first, model), *others = parts.items()
    for place, column in others:
        if column.kind != model.kind or (model.kind == "date" and column.traits.period != model.traits.period):
            fault = model.fault or column.fault
            mend = _ONE_TYPE if fault is None else f"The column of text {fault.reason}"
            raise _Clash((first, _holds(model)), (place, _holds(column)), mend)
        if (column.offsets is None) != (model.offsets is None):
            zoned, plain = (place, first) if model.offsets is None else (first, place)
            raise _Clash((zoned, "times with a zone"), (plain, "times without one"), "Give both a zone, or neither.")
    if model.kind == "text":
        return _alike_text(parts)
    if model.kind == "number":
        return _alike_numbers(parts)
    stata = any(column.traits.stata for column in parts.values())
    return {place: column.knowing(stata=stata) for place, column in parts.items()}


def _on_one_calendar(parts: dict[int, Column]) -> dict[int, Column]:
    """Periods may be text, Stata's dates, or plain dates that are all their first days."""
    unit = next((column.traits.period for column in parts.values() if column.traits.period), None)
    if unit is None or all(column.kind == "text" for column in parts.values()):
        return parts
    written = any(column.kind == "text" and column.traits.period for column in parts.values())

    def converted(column: Column) -> Column:
        if column.traits.period == "day":
            return Column("date", column.spread(np.array(column.traits.scale)))
        if column.kind == "date" and column.traits.period is None and _starts_periods(column, unit):
            column = column.knowing(period=unit)
        return (
            in_calendar_order(as_labels(column))
            if written and column.kind == "date" and column.traits.period
            else column
        )

    return {place: converted(column) for place, column in parts.items()}


def _starts_periods(column: Column, unit: str) -> bool:
    if unit not in ("half", "quarter", "month") or column.offsets is not None:
        return False
    days = column.values[~np.isnan(column.values)]
    months = days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    firsts = months.astype("datetime64[D]").astype(np.int64)
    return bool((firsts == days).all() and not (months.astype(np.int64) % MONTHS_IN[unit]).any())


def _alike_text(parts: dict[int, Column]) -> dict[int, Column]:
    ranks = _common_ranks(parts)
    labels, places = _all_labels(list(parts.values()), _own_order(list(parts.values()), ranks))
    traits = Traits(case=_common_case(parts), scale=tuple(map(ranks.__getitem__, labels)) if ranks else None)
    # Periods are read afresh from all the labels: 2011-12 may prove to be no month, but a split year.
    units = {column.traits.period: place for place, column in parts.items()}
    if len(units) > 1 and None not in units and read_periods(labels) is None:
        first, second, *_ = ((place, _holds(parts[place])) for place in units.values())
        raise _Clash(first, second, "Bring them to periods of one length first.")
    return _on_labels(parts, labels, places, traits)


def _own_order(columns: Sequence[Column], ranks: Mapping[str, float]) -> Callable[[str], float] | None:
    """Bands and categories of numbers have their levels in an order that is not the alphabet's."""
    if not (ranks or all(label_numbers(column) is not None for column in columns)):
        return None
    if all(column.labels == sorted(column.labels or ()) for column in columns):
        return None
    return ranks.__getitem__ if ranks else float


def _all_labels(columns: Sequence[Column], key: Callable[[str], float] | None) -> tuple[list[Any], list[Floats]]:
    """Each label once, in order, and where each column's own labels stand among them."""
    every = np.concatenate([np.array(column.labels, dtype=object) for column in columns])
    # Each column's labels are sorted already, so a stable sort only merges them.
    order = np.argsort(every, kind="stable")
    if key is not None:
        order = order[np.argsort(list(map(key, every[order])), kind="stable")]
    in_order = every[order]
    fresh = np.append(True, in_order[1:] != in_order[:-1])
    places = np.empty(len(every))
    places[order] = np.cumsum(fresh) - 1
    ends = np.cumsum([len(column.labels or ()) for column in columns])
    return in_order[fresh].tolist(), np.split(places, ends[:-1])


def _on_labels(parts: dict[int, Column], labels: list[Any], places: list[Floats], traits: Traits) -> dict[int, Column]:
    def relabelled(column: Column, own: Floats) -> Column:
        known = replace(traits, merged=column.traits.merged)
        return Column(column.kind, column.spread(own), labels, column.fault, traits=known)

    return {place: relabelled(column, own) for (place, column), own in zip(parts.items(), places, strict=True)}


def _common_case(parts: dict[int, Column]) -> Any:
    cases = {column.traits.case: place for place, column in parts.items()}
    if "folded" in cases:
        for place, column in parts.items():
            if column.traits.case == "exact" and column.knowing(case="apart").case_twins:
                sides = (cases["folded"], "labels in any letter case"), (place, "labels that their case tells apart")
                raise _Clash(*sides, "Read both with the same read.labels.")
        return "folded"
    if any(column.traits.case == "ambiguous" and column.case_twins for column in parts.values()):
        return "ambiguous"
    return next(case for case in ("exact", "ambiguous", "apart") if case in cases)


def _common_ranks(parts: dict[int, Column]) -> dict[str, float]:
    """The declared order that covers every label. It is empty if no part has one."""
    orders = {
        place: dict(zip(column.labels or (), column.traits.scale, strict=True))
        for place, column in parts.items()
        if column.traits.scale is not None and column.traits.period is None
    }
    if not orders:
        return {}
    widest = max(orders, key=lambda place: len(orders[place]))
    # A file holds the ranks of the levels that it uses, so files of one category may each lack some.
    ranks = {label: rank for order in orders.values() for label, rank in order.items()} | orders[widest]
    for place, column in parts.items():
        own = orders.get(place, {})
        covered = own.keys() <= orders[widest].keys()
        agrees = sorted(own, key=own.__getitem__) == sorted(own, key=ranks.__getitem__)
        fits = covered or all(ranks[label] == rank for label, rank in own.items())
        tied = len(set(ranks.values())) < len(ranks) and not covered
        if tied or not (agrees and fits and ranks.keys() >= set(column.labels or ())):
            sides = (widest, "an ordered category"), (place, "levels that do not fit its order")
            raise _Clash(*sides, "Declare the same levels in both, or an order in neither.")
    return ranks


def _alike_numbers(parts: dict[int, Column]) -> dict[int, Column]:
    columns = list(parts.values())
    if (long := next((place for place, column in parts.items() if column.labels is not None), None)) is not None:
        parts = {place: _as_long_integers(column, place, long) for place, column in parts.items()}
        return _on_labels(parts, *_all_labels(list(parts.values()), None), Traits())
    single = any(column.traits.float32 for column in columns) and all(map(_fits_float32, columns))
    known = {
        "float32": single,
        "value_labels": _common_value_labels(parts),
        "from_dates": all(column.traits.from_dates for column in columns),
    }
    return {
        place: (column.holding(_as_written(column.values)) if column.traits.float32 and not single else column).knowing(
            **known
        )
        for place, column in parts.items()
    }


def _as_long_integers(column: Column, place: int, long: int) -> Column:
    if column.labels is not None:
        return column
    if not holds_integers(column):
        held = f"fractions, or numbers that were rounded past {LARGEST_EXACT_INTEGER:,}"
        raise _Clash((long, "long integers, as exact ids"), (place, held), "Send both as integers, or as text.")
    codes, values = pd.factorize(column.values, sort=True)
    return Column("number", np.where(codes < 0, np.nan, codes), list(map(int, values)), traits=column.traits)


def _fits_float32(column: Column) -> bool:
    return column.traits.float32 or np.array_equal(column.values.astype(np.float32), column.values, equal_nan=True)


def _as_written(values: Floats) -> Floats:
    """Beside doubles, the float32 nearest to 0.7 becomes 0.7. Otherwise `x >= 0.7` would miss it."""
    shortest = pa.array(values.astype(np.float32)).cast(pa.string()).cast(pa.float64()).to_numpy()
    return np.where(values == np.floor(values), values, shortest)


def _common_value_labels(parts: dict[int, Column]) -> tuple[tuple[float, str], ...]:
    by_code: dict[float, tuple[int, str]] = {}
    by_label: dict[str, tuple[int, float]] = {}
    mend = "Recode one of them with define. To go by the codes alone, take its labels off: x = x + 0."
    for place, column in parts.items():
        for code, label in column.traits.value_labels:
            own = place, f"'{label[:80]}' under the code {code:g}"
            other, known = by_code.setdefault(code, (place, label))
            if known != label:
                raise _Clash((other, f"'{known[:80]}' under the code {code:g}"), own, mend)
            other, number = by_label.setdefault(label, (place, code))
            if other != place and code != number and by_code[code][0] == place:
                raise _Clash((other, f"'{label[:80]}' under the code {number:g}"), own, mend)
    return tuple((code, label) for code, (_, label) in sorted(by_code.items()))
