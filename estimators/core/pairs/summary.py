"""Finding the rows of any result, and adding to each what the draws say of it."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from estimators.arrays import Floats
from estimators.core.display.plain import to_plain
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import BootstrapInference, Listing, Role, Row, fields_with, public_fields
from estimators.core.report.fit import BootstrapInfo
from estimators.errors import listing
from estimators.notes import Note

Reported = TypeVar("Reported")


class Address(NamedTuple):
    """Where a row stands in a result, and its own keys: a term, and perhaps an outcome."""

    path: tuple[Any, ...]
    keys: tuple[Any, ...]


# Given some rows and their estimates (..., k), it may answer with an entry for each.
_Visit: TypeAlias = Callable[[list[Address], Floats], Sequence[BootstrapInference] | None]


def row_estimates(result: Any) -> dict[Address, Floats]:
    """Each has the batch's axes."""
    found: dict[Address, Floats] = {}
    _visited(
        result, (), lambda addresses, values: found.update(zip(addresses, np.moveaxis(values, -1, 0), strict=True))
    )
    return found


def with_pairs(result: Reported, draws: Floats, seed: int, resampled: str, level: float) -> Reported:
    """`draws` (B, q) runs along the result's `row_estimates`, and is NaN where a draw gave none."""
    own = row_estimates(result)
    places = {address: place for place, address in enumerate(own)}
    given = np.isfinite(draws)

    def entries(addresses: list[Address], _: Floats) -> list[BootstrapInference]:
        return [_spread(draws[:, places[address]], level) for address in addresses]

    failed = int(np.count_nonzero(~given.any(axis=1)))
    estimated = np.isfinite(np.array(list(own.values()), dtype=np.float64))
    short = [address.keys[0] for address, place in places.items() if estimated[place] and not given[:, place].all()]
    resampled_result = _visited(result, (), entries)
    notes = (*resampled_result.notes, *_failure_notes(failed, len(draws), short))
    info = BootstrapInfo(type="pairs", draws=len(draws), seed=seed, resampled=resampled, failed=failed)
    complete: Reported = dataclasses.replace(resampled_result, bootstrap=info, notes=notes)
    return complete


def _spread(draws: Floats, level: float) -> BootstrapInference:
    """Once most draws have failed, the others say little of the estimator."""
    given = draws[np.isfinite(draws)]
    if len(given) < max(len(draws) / 2, 2):
        return BootstrapInference(std_error=np.nan, conf_low=np.nan, conf_high=np.nan)
    low, high = np.quantile(given, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return BootstrapInference(std_error=float(given.std(ddof=1)), conf_low=low, conf_high=high)


def _failure_notes(failed: int, count: int, short: Sequence[Any]) -> list[Note]:
    if not short:
        return []
    cause = (
        f"{failed:,} of {count:,} bootstrap draws could not be fitted, or lost a term, as happens with a rare dummy"
        if failed
        else f"Some bootstrap draws lack a level or a cohort, and so give no {listing(dict.fromkeys(short), 5)}"
    )
    return [Note("failed_draws", f"{cause}. Each row rests on its other draws, and is null if those are under half.")]


def _visited(value: Any, path: tuple[Any, ...], visit: _Visit) -> Any:
    """The value, rebuilt only where `visit` gave entries."""
    if isinstance(value, Listing):
        if not issubclass(value.kind, Row):
            return value
        keys = [to_plain(value.columns[name]) for name in fields_with(value.kind, Role.KEY) if name in value.columns]
        found = visit([Address(path, own) for own in zip(*keys, strict=True)], np.asarray(value.columns["estimate"]))
        return value if found is None else Listing(value.kind, **{**value.columns, "bootstrap": found})
    if isinstance(value, list | tuple):
        items = [_visited(item, path, visit) for item in value]
        return value if all(map(operator.is_, items, value)) else items
    if not dataclasses.is_dataclass(value) or isinstance(value, type | Note):
        return value
    keys = [getattr(value, name) for name in fields_with(type(value), Role.KEY)]
    if isinstance(value, Row | Hypothesis):
        found = (
            None if value.estimate is None else visit([Address(path, (*keys,))], np.asarray(value.estimate)[..., None])
        )
        return value if found is None else dataclasses.replace(value, bootstrap=found[0])
    fields = {name: item for name in public_fields(type(value)) if (item := getattr(value, name)) is not None}
    changed = {
        name: new for name, item in fields.items() if (new := _visited(item, (*path, *keys, name), visit)) is not item
    }
    return dataclasses.replace(value, **changed) if changed else value
