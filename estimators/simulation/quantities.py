"""Finding the estimates and tests in any result record."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import Listing, Role, Test, fields_with, public_fields
from estimators.data.column import level_text
from estimators.formula.syntax import squeezed

_INFERENCE = ("p_value", "std_error", "conf_low", "conf_high")
_NUMBERS = (float, int, np.number, np.ndarray)


class Found(NamedTuple):
    """An estimate or a test. Each value is a number, or one a sample of a batch, or None where there is none."""

    name: str
    value: Any
    p_value: Any = None
    std_error: Any = None
    conf_low: Any = None
    conf_high: Any = None
    is_test: bool = False
    hypothesis: str | None = None


def read_result(result: Any, wanted: Collection[str], axes: int) -> Iterator[Found]:
    """Every record with an `estimate`, every test, and the plain numbers whose squeezed names are `wanted`.

    A name is the path to its record: `x`, `supply.p`, `margins.x`, `fit.r_squared`. `axes` counts the batch's axes.
    """

    def visit(value: Any, path: str) -> Iterator[Found]:
        if isinstance(value, _NUMBERS):
            if np.ndim(value) <= axes and squeezed(path) in wanted:
                yield Found(path, value)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                yield from visit(item, _joined(path, str(key)))
        elif isinstance(value, Listing | list | tuple):
            for item in value if _worth_reading(value, path, wanted) else ():
                if dataclasses.is_dataclass(item):
                    yield from visit(item, _joined(path, *_names_of(item)))
        elif isinstance(value, Hypothesis):
            yield from _hypothesis(value, path)
        elif dataclasses.is_dataclass(value):
            yield from _own(value, path or getattr(value, "term", "estimate"))
            numbers, silent = _leads_to(path, wanted), fields_with(value.__class__, Role.SILENT)
            for field in _fields_to_visit(value.__class__):
                item = getattr(value, field)
                if item is not None and (numbers or not isinstance(item, _NUMBERS)):
                    yield from visit(item, path if field in silent else _joined(path, field))

    return visit(result, "")


def _own(record: Any, name: str) -> Iterator[Found]:
    if isinstance(record, Test):
        yield Found(name, record.statistic, getattr(record, "p_value", None), is_test=True)
    elif getattr(record, "estimate", None) is not None:
        p_value, error, low, high = (getattr(record, field, None) for field in _INFERENCE)
        # A t test gives its estimate's p-value as its only test.
        if p_value is None and len(tests := getattr(record, "tests", {})) == 1:
            p_value = next(iter(tests.values())).p_value
        yield Found(name, record.estimate, p_value, error, low, high)
        if (resampled := getattr(record, "bootstrap", None)) is not None:
            bounds = resampled.conf_low, resampled.conf_high
            yield Found(f"bootstrap.{name}", record.estimate, resampled.p_value, resampled.std_error, *bounds)


def _hypothesis(record: Hypothesis, name: str) -> Iterator[Found]:
    yield from _own(record, name)
    for kind in ("wald", "lr", "lm"):
        if (test := getattr(record, kind)) is not None:
            yield Found(kind, test.statistic, test.p_value, is_test=True, hypothesis=record.hypothesis)


def _worth_reading(records: Any, path: str, wanted: Collection[str]) -> bool:
    """A listing may have a record for each row of the data, so it is opened only for a reason."""
    if not isinstance(records, Listing):
        return True
    keys = fields_with(records.kind, Role.KEY)
    # A lone record, such as the median of data with no groups, needs no key.
    named = any(key in records.columns for key in keys) or (bool(keys) and len(records) == 1)
    return named and ("estimate" in records.columns or _leads_to(path, wanted))


def _leads_to(path: str, wanted: Collection[str]) -> bool:
    prefix = squeezed(f"{path}." if path else "")
    return any(name.startswith(prefix) for name in wanted)


def _names_of(record: Any) -> list[str]:
    keys = (getattr(record, key) for key in fields_with(record.__class__, Role.KEY))
    return [level_text(key) for key in keys if key is not None]


@cache
def _fields_to_visit(kind: Any) -> list[str]:
    """`_own` reads an estimate and its bootstrap."""
    skipped = ("notes", "estimate", "bootstrap", *fields_with(kind, Role.KEY))
    return [name for name in public_fields(kind) if name not in skipped]


def _joined(*parts: str) -> str:
    return ".".join(filter(None, parts))
