"""The moments, quantiles and range of each variable, overall and by group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.records import ByOrder, Detail, Key, Listing
from estimators.data.column import LARGEST_EXACT_INTEGER, Level
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, LimitExceeded, blame, listing
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.formula.quantities import present_rows, quantity
from estimators.formula.sample import Sample, SampleSpec, WeightType, variable
from estimators.formula.syntax import Names, Node, as_names, label
from estimators.notes import Note
from estimators.runtime.budget import check_deadline
from estimators.runtime.compiled import In1, Out1, kernel
from estimators.runtime.threads import parallel_map
from estimators.statistics.categories import CategoryShare, category_notes, category_shares
from estimators.statistics.moments import shifted, working_order
from estimators.statistics.quantiles import interpolated_quantiles, weighted_quantiles
from estimators.statistics.selection import StatisticSpec, chosen_variables

MOST_SUMMARIES = 100_000
MOST_QUANTILES = 100
_BLOCK_ROWS = 1024
_NO_WEIGHTS = np.empty(0)


@dataclass(frozen=True)
class DescribeSpec(StatisticSpec):
    """`moments` is the highest order to list. `weight_type` defaults to analytic."""

    variables: Names | None = None
    _: KW_ONLY
    by: Names = ()
    moments: int = 4
    quantiles: float | Sequence[float] = ()
    categories: Names = ()
    weights: str | None = None
    weight_type: WeightType | None = None

    @property
    def sampling(self) -> SampleSpec:
        return replace(super().sampling, weights=self.weights, weight_type=self.weight_type)


@dataclass(frozen=True, slots=True, kw_only=True)
class VariableSummary:
    """One variable, in the group `level` if there is one. Moments divide by n, and are listed from order 1."""

    level: Key[Level] | None = None
    name: Key[str]
    n: int
    missing: int
    mean: float
    variance: Detail[float]
    population_variance: Detail[float]
    std_dev: float
    skewness: float
    excess_kurtosis: float
    min: float
    median: float
    max: float
    quantiles: Mapping[str, float] | None = None
    raw_moments: Detail[ByOrder[Sequence[float]]]
    central_moments: Detail[ByOrder[Sequence[float]]]


@dataclass(frozen=True, kw_only=True)
class Description(Result):
    """`variables` covers all the rows used. With `by`, `groups` has an entry for each level and variable.

    `categories` and `group_categories` are the same two for the levels of categories.
    """

    method: str
    nobs: int
    variables: Listing[VariableSummary]
    groups: Listing[VariableSummary] | None = None
    categories: Listing[CategoryShare] | None = None
    group_categories: Listing[CategoryShare] | None = None
    notes: Sequence[Note]

    @property
    def main_part(self) -> str:  # type: ignore[override]
        return "variables" if len(self.variables) else "categories"


@estimator(DescribeSpec)
def describe(table: Table, spec: DescribeSpec) -> Description:
    """Each variable over the rows where it is present.

    `variance` divides by n - 1. With central moments m that divide by n, skewness is m3 / m2^1.5 and excess kurtosis
    m4 / m2^2 - 3. Frequency weights repeat rows. Under other weights n counts rows, as in Stata's summarize.
    """
    table.require_single()
    plan = _Plan(working_order(spec.moments), _shares(spec.quantiles), spec.weight_type == "frequency")
    with blame("categories"):
        categories = list(dict.fromkeys(variable(table, name) for name in as_names(spec.categories)))
    taken = (*as_names(spec.by), *as_names(spec.categories), *as_names(spec.weights or ()))
    nodes, notes = chosen_variables(table, spec.variables, spec, taken, required=not categories)
    with blame("by"):
        by = [variable(table, name) for name in as_names(spec.by)]
        sample = Sample(table, spec.sampling, [("by", node) for node in by])
        groups = sample.groups(*by) if by else None
    nobs = plan.count(sample.size, sample.weights)
    if nobs > LARGEST_EXACT_INTEGER:
        message = f"The frequency weights add up to {nobs:.1e} rows, too many to count. Use weight_type 'analytic'."
        raise InvalidData(message, field="weights", column=spec.weights)
    split = _Split.of(groups, len(nodes))
    tallies = parallel_map(lambda node: _measure(sample, node, split, plan), nodes, sample.size * len(nodes))
    measured = np.array(tallies).reshape(len(nodes), 1 + (groups.count if groups else 0), plan.width)
    names = [label(node) for node in nodes]
    overall, grouped = _summaries(measured[:, 0], plan, spec.moments, name=names), None
    if groups is not None:
        cells = measured[:, 1:].swapaxes(0, 1).reshape(-1, plan.width)
        levels = [level for level in groups.levels for _ in names]
        grouped = _summaries(cells, plan, spec.moments, level=levels, name=names * groups.count)
    notes += [*sample.notes, *category_notes(sample, categories)]
    notes += [*_flat_notes(overall, ""), *_flat_notes(grouped, " in some groups")]
    return Description(
        method="describe",
        nobs=int(nobs),
        variables=overall,
        groups=grouped,
        categories=category_shares(sample, categories) if categories else None,
        group_categories=category_shares(sample, categories, groups) if categories and groups else None,
        notes=tuple(notes),
    )


def _shares(quantiles: float | Sequence[float]) -> Floats:
    shares = list(dict.fromkeys(np.ravel(quantiles).tolist()))
    if len(shares) > MOST_QUANTILES:
        raise InvalidRequest(f"There are {len(shares):,} quantiles. Give {MOST_QUANTILES} or fewer.", field="quantiles")
    for share in shares:
        if not 0 <= share <= 1:
            message = f"A quantile is {share:g}. Give shares from 0 to 1, such as 0.9 for the 90th percentile."
            raise InvalidRequest(message, field="quantiles")
    return np.array(shares, dtype=np.float64)


@dataclass(frozen=True, slots=True)
class _Plan:
    """What to tally: moments up to `order`, and the quantiles at `shares`. `repeats` is true of frequency weights."""

    order: int
    shares: Floats
    repeats: bool

    @property
    def width(self) -> int:
        return 5 + len(self.shares) + 2 * self.order

    @property
    def parts(self) -> tuple[slice, slice, slice]:
        """Where a tally has its quantiles, its moments about zero, and those about the mean."""
        return slice(5, -2 * self.order), slice(-2 * self.order, -self.order), slice(-self.order, None)

    def count(self, rows: int, weights: Floats | None) -> float:
        return float(weights.sum()) if self.repeats and weights is not None else rows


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


def _measure(sample: Sample, node: Node, split: _Split | None, plan: _Plan) -> Floats:
    """A row of `_tally` for the whole sample, then one for each group."""
    with blame("variables"):
        complete = sample.whole(node).missing is None
    if complete:
        values = quantity(sample, node, "variables")
    else:
        present = present_rows(sample, node, "variables")
        values = np.full(sample.size, np.nan)
        if present.any():
            values[present] = quantity(sample.narrowed(present), node, "variables")

    def parts_of(column: Floats) -> list[Floats]:
        return [column, *(np.split(column[split.rows], split.edges) if split else ())]

    parts = parts_of(values)
    weights = [None] * len(parts) if sample.weights is None else parts_of(sample.weights)
    return np.array([_tally(part, own, complete, plan) for part, own in zip(parts, weights, strict=True)])


def _tally(values: Floats, weights: Floats | None, complete: bool, plan: _Plan) -> Floats:
    """n, missing, min, max, median, the quantiles, the moments about zero, then those about the rounded mean."""
    check_deadline()
    out, rows = np.full(plan.width, np.nan), plan.count(len(values), weights)
    if not complete:
        present = ~np.isnan(values)
        values = values[present]
        weights = None if weights is None else weights[present]
    count = plan.count(len(values), weights)
    out[:2] = count, rows - count
    if count:
        values = np.ascontiguousarray(values)
        _, raw, near = plan.parts
        out[2 : raw.start] = _order_statistics(values, weights, plan)
        relative = _NO_WEIGHTS if weights is None else weights / weights.mean()
        _power_means(values, relative, 0.0, out[raw])
        _power_means(values, relative, min(max(out[raw.start], out[2]), out[3]), out[near])
    return out


def _order_statistics(values: Floats, weights: Floats | None, plan: _Plan) -> Floats | tuple[float, ...]:
    """The minimum, maximum and median, and then the quantiles."""
    if weights is None and not len(plan.shares):
        # One partition is several times faster than a sort, or the two that numpy's median makes.
        middle = len(values) // 2
        halved = np.partition(values, middle)
        below = halved[middle] if len(values) % 2 else halved[:middle].max()
        return halved[: middle + 1].min(), halved[middle:].max(), (below + halved[middle]) / 2
    shares = np.concatenate(([0, 1, 0.5], plan.shares))
    if weights is None:
        return interpolated_quantiles(np.sort(values), shares)
    order = np.argsort(values)
    rule = interpolated_quantiles if plan.repeats else weighted_quantiles
    return rule(values[order], shares, weights[order])


def _summaries(tallies: Floats, plan: _Plan, moments: int, **labels: Sequence[Any]) -> Listing[VariableSummary]:
    count, missing, low, high, median = tallies.T[:5]
    quantiles, raw, near = (tallies.T[part] for part in plan.parts)
    keys = [np.format_float_positional(share, trim="-") for share in plan.shares]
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
        quantiles=[dict(zip(keys, row, strict=True)) for row in quantiles.T.tolist()] if keys else None,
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
def _power_means(values: In1, weights: In1, centre: float, out: Out1) -> None:
    """The mean of (values - centre)^k, for k from 1. `weights` average one, or are empty."""
    powers = np.empty(min(_BLOCK_ROWS, len(values)))
    for order in range(len(out)):
        out[order] = 0.0
    for start in range(0, len(values), _BLOCK_ROWS):
        block = values[start : start + _BLOCK_ROWS]
        for row in range(len(block)):
            powers[row] = weights[start + row] if len(weights) else 1.0
        for order in range(len(out)):
            total = 0.0
            for row in range(len(block)):
                powers[row] *= block[row] - centre
                total += powers[row]
            out[order] += total
    for order in range(len(out)):
        out[order] /= len(values)
