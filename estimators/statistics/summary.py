"""The moments, median and range of each variable, overall and by group."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.records import ByOrder, Key, Listing
from estimators.data.column import Level
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import LimitExceeded, blame, listing
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Names, Node, as_names, label
from estimators.notes import Note
from estimators.runtime.budget import check_deadline
from estimators.runtime.compiled import In1, Out1, kernel
from estimators.runtime.threads import parallel_map
from estimators.statistics.moments import shifted, working_order
from estimators.statistics.selection import StatisticSpec, chosen_variables, quantity

MOST_SUMMARIES = 100_000
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class DescribeSpec(StatisticSpec):
    """`moments` is the highest order to list."""

    variables: Names | None = None
    _: KW_ONLY
    by: Names = ()
    moments: int = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class VariableSummary:
    """One variable, in the group `level` if there is one. Moments divide by n, and are listed from order 1."""

    level: Key[Level] | None = None
    name: Key[str]
    n: int
    missing: int
    mean: float
    variance: float
    population_variance: float
    std_dev: float
    skewness: float
    excess_kurtosis: float
    min: float
    median: float
    max: float
    raw_moments: ByOrder[Sequence[float]]
    central_moments: ByOrder[Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class Description(Result):
    """`variables` covers all the rows used. With `by`, `groups` has an entry for each level and variable."""

    main_part = "variables"

    method: str
    nobs: int
    variables: Listing[VariableSummary]
    groups: Listing[VariableSummary] | None = None
    notes: Sequence[Note]


@estimator(DescribeSpec)
def describe(table: Table, spec: DescribeSpec) -> Description:
    """Each variable over the rows where it is present.

    `variance` divides by n - 1. With central moments m that divide by n, skewness is m3 / m2^1.5 and excess kurtosis
    m4 / m2^2 - 3.
    """
    table.require_single()
    order = working_order(spec.moments)
    nodes, notes = chosen_variables(table, spec.variables, spec, as_names(spec.by))
    with blame("by"):
        by = [variable(table, name) for name in as_names(spec.by)]
        sample = Sample(table, spec.sampling, [("by", node) for node in by])
        groups = sample.groups(*by) if by else None
    split = _Split.of(groups, len(nodes))
    measured = np.array(
        parallel_map(lambda node: _measure(sample, node, split, order), nodes, sample.size * len(nodes))
    )
    names = [label(node) for node in nodes]
    overall, grouped = _summaries(measured[:, 0], spec.moments, name=names), None
    if groups is not None:
        cells = measured[:, 1:].swapaxes(0, 1).reshape(-1, measured.shape[-1])
        levels = [level for level in groups.levels for _ in names]
        grouped = _summaries(cells, spec.moments, level=levels, name=names * groups.count)
    notes += [*sample.notes, *_flat_notes(overall, ""), *_flat_notes(grouped, " in some groups")]
    return Description(method="describe", nobs=sample.size, variables=overall, groups=grouped, notes=tuple(notes))


@dataclass(frozen=True, slots=True)
class _Split:
    """Taking the `rows` puts each group together, and the groups then part at `edges`."""

    rows: Ints
    edges: Ints

    @classmethod
    def of(cls, groups: Groups | None, variables: int) -> "_Split | None":
        if groups is None:
            return None
        if groups.count * variables > MOST_SUMMARIES:
            raise LimitExceeded(
                f"'{groups.name}' has {groups.count:,} groups, which make {groups.count * variables:,} summaries, past "
                f"the limit of {MOST_SUMMARIES:,}. Use coarser groups or fewer variables.",
                field="by",
            )
        # Narrow integers are sorted by radix, in linear time.
        codes = groups.codes.astype(np.min_scalar_type(groups.count))
        return cls(np.argsort(codes, kind="stable"), np.cumsum(groups.sizes)[:-1])


def _measure(sample: Sample, node: Node, split: _Split | None, order: int) -> Floats:
    """A row of `_tally` for the whole sample, then one for each group."""
    with blame("variables"):
        missing = sample.whole(node).missing
    if missing is None:
        values = quantity(sample, node, "variables")
    else:
        present, values = ~missing[sample.rows], np.full(sample.size, np.nan)
        if present.any():
            values[present] = quantity(sample.narrowed(present), node, "variables")
    parts = [values, *(np.split(values[split.rows], split.edges) if split else ())]
    return np.array([_tally(part if missing is None else part[~np.isnan(part)], len(part), order) for part in parts])


def _tally(values: Floats, rows: int, order: int) -> Floats:
    """n, missing, min, median, max, then the moments about zero, then those about the mean as it was rounded."""
    check_deadline()
    count, out = len(values), np.full(5 + 2 * order, np.nan)
    out[:2] = count, rows - count
    if count:
        values = np.ascontiguousarray(values)
        # One partition is several times faster than the two that numpy's median makes.
        halved, middle = np.partition(values, count // 2), count // 2
        below = halved[middle] if count % 2 else halved[:middle].max()
        out[2:5] = halved[: middle + 1].min(), (below + halved[middle]) / 2, halved[middle:].max()
        _power_means(values, 0.0, out[5 : 5 + order])
        _power_means(values, min(max(out[5], out[2]), out[4]), out[5 + order :])
    return out


def _summaries(tallies: Floats, moments: int, **labels: Sequence[Any]) -> Listing[VariableSummary]:
    count, missing, low, median, high = tallies.T[:5]
    raw, near = np.split(tallies.T[5:], 2)
    with np.errstate(all="ignore"):
        # The rounded mean misses the true one by `near[0]`, which matters beside a large offset.
        mean, central = np.clip(raw[0], low, high) + near[0], np.array(shifted(list(near), -near[0]))
        variance = central[1] * count / np.where(count > 1, count - 1, np.nan)
        spread = np.where(np.sqrt(central[1]) > DOUBLE_ROUNDING * np.abs(mean), central[1], np.nan)
        skewness, kurtosis = central[2] / spread**1.5, central[3] / spread**2
    return Listing(
        VariableSummary,
        **labels,
        n=count.astype(np.int64),
        missing=missing.astype(np.int64),
        mean=mean,
        variance=variance,
        population_variance=central[1],
        std_dev=np.sqrt(variance),
        skewness=skewness,
        excess_kurtosis=kurtosis - 3,
        min=low,
        median=median,
        max=high,
        raw_moments=np.vstack((mean, raw[1:moments])).T.tolist(),
        central_moments=central[:moments].T.tolist(),
    )


def _flat_notes(summaries: Listing[VariableSummary] | None, place: str) -> list[Note]:
    if summaries is None:
        return []
    pairs = zip(summaries.columns["name"], summaries.columns["skewness"], strict=True)
    flat = dict.fromkeys(name for name, skewness in pairs if math.isnan(skewness))
    message = f"No variation in {listing(flat)}{place}, so skewness and kurtosis are null."
    return [Note("no_variation", message)] if flat else []


@kernel
def _power_means(values: In1, centre: float, out: Out1) -> None:
    """The mean of (values - centre)^k, for k from 1."""
    powers = np.empty(min(_BLOCK_ROWS, len(values)))
    for order in range(len(out)):
        out[order] = 0.0
    for start in range(0, len(values), _BLOCK_ROWS):
        block = values[start : start + _BLOCK_ROWS]
        for row in range(len(block)):
            powers[row] = 1.0
        for order in range(len(out)):
            total = 0.0
            for row in range(len(block)):
                powers[row] *= block[row] - centre
                total += powers[row]
            out[order] += total
    for order in range(len(out)):
        out[order] /= len(values)
