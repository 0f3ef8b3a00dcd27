"""Margins of a model whose mean is a response to a linear index, with errors by the delta method."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Bools
from estimators.core.inference.estimates import Estimates
from estimators.core.records import Alternative, Listing, Margin
from estimators.core.report.counterfactual import fitted_variables
from estimators.core.report.multinomial_surface import MultinomialSurface
from estimators.core.report.responses import Mean
from estimators.core.report.surface import Held, Population, Slope, Surface
from estimators.core.spec import At, MarginKind
from estimators.data.column import Level, level_text
from estimators.data.groups import Groups
from estimators.errors import InvalidRequest, LimitExceeded, blame, listing
from estimators.formula.column_functions import unrepeatable_rank
from estimators.formula.functions import column_calls
from estimators.formula.sample import variable
from estimators.formula.syntax import label
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline

# A larger derivative would overflow in the variance.
_LARGEST = 1e100
_MOST_SETTINGS = 2000


@dataclass(frozen=True, kw_only=True)
class MarginOptions:
    margins: MarginKind
    at: At | None
    over: str | None
    change: float | None
    level: float
    alternative: Alternative


def margins(
    mean: Mean, estimates: Estimates, population: Population, options: MarginOptions
) -> tuple[Listing[Margin], list[Note]]:
    """By group, then setting of `at`, then variable, then outcome. Averages use the weights that the user gave."""
    population.sample.table.require_single()
    for call in (call for node in mean.inputs for call in column_calls(node) if call.function == "rank"):
        raise unrepeatable_rank(call)
    if options.margins == "predicted" and options.change is not None:
        raise InvalidRequest("change is the step of a slope, and predictions have none. Remove it.", field="change")
    estimates, notes = estimates.select(range(mean.parameters)), list[Note]()
    groups, parts = _groups(mean, population, options.over, notes)
    settings = _settings(options.at or {}, 1 if groups is None else groups.count)
    slopes, places = list[Slope](), list[tuple[int, int]]()
    kind = Surface if mean.reference is None else MultinomialSurface
    with np.errstate(all="ignore"):
        for group, part in enumerate(parts):
            for place, at in enumerate(settings):
                held = Held(at=at, at_mean=options.margins == "mean", change=options.change)
                own = _slopes(kind(mean, estimates.filled().values, part, held), options, estimates, notes)
                slopes += own
                places += [(group, place)] * len(own)
    result = _estimated(slopes, mean, estimates, notes)
    if population.shift is not None:
        result = dataclasses.replace(result, root=result.root * np.nan)
        message = "Margins have null errors, which would leave out the uncertainty of the absorbed effects."
        notes.append(Note("margin_errors_omitted", message))
    keys: dict[str, Any] = {"term": result.names}
    if mean.outcomes is not None:
        keys["outcome"] = mean.outcomes.take(np.arange(len(slopes)) % len(mean.outcomes.values))
    if groups is not None and groups.distinct is not None:
        keys["group"] = [groups.distinct.level_name(groups.distinct.values[group]) for group, _ in places]
    if options.at:
        keys["at"] = [settings[place] for _, place in places]
    if any(isinstance(value, list | tuple) for value in (options.at or {}).values()):
        keys["setting"] = [", ".join(f"{name}={level_text(value)}" for name, value in at.items()) for at in keys["at"]]
    columns = result.rows(options.level, options.alternative).columns
    return Listing(Margin, **{**keys, **columns}), list(dict.fromkeys(notes))


def _slopes(surface: Surface, options: MarginOptions, estimates: Estimates, notes: list[Note]) -> list[Slope]:
    check_deadline()
    responses = surface.mean.responses(estimates.filled().values, surface.limit)
    if options.margins == "predicted":
        notes += surface.notes if surface.spec.at else []
        return list(map(surface.predicted, responses))
    found, surfaces = [], list(map(surface.of_outcome, responses))
    for moved in surface.reported():
        own = itertools.chain(*zip(*(part.margins_of(moved) for part in surfaces), strict=True))
        absorbed = moved.absorbed(surface.population.design)
        found += [dataclasses.replace(slope, value=np.nan) if absorbed else slope for slope in own]
    notes += surface.notes
    return found


def _estimated(slopes: Sequence[Slope], mean: Mean, estimates: Estimates, notes: list[Note]) -> Estimates:
    dropped, count = np.isnan(estimates.values), len(mean.encoding.columns)
    values = np.array([np.nan if dropped[[j for j in own.moved if j < count]].any() else own.value for own in slopes])
    # An offset has a place in the gradient, and no estimate.
    offset = [] if mean.offset is None else [count]
    jacobian = np.array([np.delete(own.gradient, offset) for own in slopes]).reshape(len(slopes), mean.parameters)
    lost = ~(np.isfinite(values) & (np.abs(jacobian) < _LARGEST).all(axis=1))
    values[lost], jacobian[lost] = np.nan, 0
    terms = [own.term for own in slopes]
    if lost.any():
        names = listing(dict.fromkeys(term for term, gone in zip(terms, lost, strict=True) if gone))
        message = f"The margins of {names} are null: they rest on a dropped or absorbed term, or are not finite."
        notes.append(Note("not_estimable", message))
    return estimates.filled().transformed(terms, values, jacobian)


def _settings(at: At, groups: int) -> list[dict[str, Level]]:
    """Each combination of the values, with the last variable's changing fastest."""
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in at.items()}
    for name, values in lists.items():
        if not values or len(set(values)) < len(values):
            raise InvalidRequest(f"at lists no value of '{name[:80]}', or one twice. List each once.", field="at")
    count = groups * math.prod(map(len, lists.values()))
    if count > _MOST_SETTINGS:
        raise LimitExceeded(
            f"over and at make {count:,} sets of margins, past the limit of {_MOST_SETTINGS:,}. Use fewer levels or "
            "values, or band a quantity with cut().",
            field="at" if groups == 1 else "over",
        )
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _groups(
    mean: Mean, population: Population, over: str | None, notes: list[Note]
) -> tuple[Groups | None, Iterator[Population]]:
    """In each group, the variables keep the levels that all the rows give them."""
    if over is None:
        return None, iter([population])
    sample = population.sample
    with blame("over"):
        node = variable(sample.table, over)
        gaps = sample.column(node).missing
        given = np.ones(sample.size, dtype=bool) if gaps is None else ~gaps
        message = f"Margins leave out {counted(np.count_nonzero(~given), 'row')} with no value of '{label(node)}'."
        note = Note("rows_dropped", message)
        groups = sample.narrowed(given, note).groups(node)
    notes += [] if given.all() else [note]
    codes = np.full(sample.size, -1)
    codes[given] = groups.codes
    fitted = population.fitted if population.design is None else fitted_variables(mean.encoding, population.design)

    def part(rows: Bools) -> Population:
        return Population(
            sample.narrowed(rows), None if population.shift is None else population.shift[rows], fitted=fitted
        )

    return groups, (part(codes == code) for code in range(groups.count))
