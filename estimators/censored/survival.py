"""Survival curves (Kaplan and Meier, 1958), and the log-rank test that they are equal (Mantel, 1966)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.censored.spells import RiskSets, SpellColumns, Spells, refuse_dates, running_sums
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.inference.p_values import chi_squared_test, critical_value
from estimators.core.ml.outcomes import labelled
from estimators.core.records import Key, Lead, Listing, Number, Silent, Test
from estimators.core.spec import check_level
from estimators.data.column import LARGEST_EXACT_INTEGER, Column, Level
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, blame
from estimators.formula.ordering import RowSpec
from estimators.formula.sample import Sample, SampleSpec, variable
from estimators.formula.syntax import Names, as_names, label
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size

# A product of many shares that is one half may miss it by this much.
_HALF = 0.5 + 1e-11
_MOST_COMPARED = 200


@dataclass(frozen=True)
class SurvivalSpec(RowSpec):
    """`event` is 1 where a spell ended, and 0 where it was censored. A row is at risk after its `entry`."""

    duration: str
    event: str
    entry: str | None = field(default=None, kw_only=True)
    by: Names = field(default=(), kw_only=True)
    weights: str | None = field(default=None, kw_only=True)
    weight_type: Literal["frequency"] | None = field(default=None, kw_only=True)
    level: float = field(default=0.95, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        if self.weights is not None and self.weight_type is None:
            raise InvalidRequest(
                "These curves take only weights that count identical spells: sampling weights would make their "
                "intervals far too narrow. For counts, set weight_type to 'frequency'. For sampling weights, use cox.",
                field="weight_type",
            )

    @property
    def sampling(self) -> SampleSpec:
        names = ("where", "entity", "time", "frequency", "weights", "weight_type")
        return SampleSpec(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True, slots=True, kw_only=True)
class SurvivalPoint:
    """The share of spells that last beyond `time`, with Greenwood's error and an interval from the log-log scale."""

    group: Level | None = None
    time: float
    at_risk: int
    events: int
    estimate: Number
    std_error: Number
    conf_low: Number
    conf_high: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class MedianSurvival:
    """The first time at which the curve is 0.5 or less, and those at which the ends of its intervals are.

    `last_time` is that of the longest spell, beyond which the curve says nothing.
    """

    group: Key[Level] | None = None
    nobs: int
    events: int
    estimate: Number
    conf_low: Number
    conf_high: Number
    last_time: float


@dataclass(frozen=True, kw_only=True)
class SurvivalResult(Result):
    """`curves` has a point for each group and each time at which it has events."""

    main_part = "curves"

    method: str
    duration: str
    by: str | None = None
    nobs: int
    medians: Lead[Listing[MedianSurvival]]
    tests: Silent[Mapping[str, Test]]
    curves: Listing[SurvivalPoint]
    notes: Sequence[Note]


@estimator(SurvivalSpec)
def survival(table: Table, spec: SurvivalSpec) -> SurvivalResult:
    """The share of spells that last beyond each time, in each group of `by`. Weights repeat rows."""
    table.require_single()
    duration, by = variable(table, spec.duration), [variable(table, name) for name in as_names(spec.by)]
    columns = SpellColumns.of(table, spec.event, spec.entry)
    sample = Sample(table, spec.sampling, [("duration", duration), *columns.needs, *(("by", node) for node in by)])
    with blame("by"):
        groups = sample.groups(*by) if by else None
    with blame("duration"):
        refuse_dates(sample, duration)
        spells = Spells.of(sample, duration, columns)
    weights = np.ones(sample.size) if sample.weights is None else sample.weights
    if weights.sum() > LARGEST_EXACT_INTEGER:
        raise InvalidData("The weights add up to too many rows to count. Use smaller ones.", field="weights")
    sets, notes = RiskSets.of(spells, groups), [*sample.notes, *spells.notes]
    codes = np.zeros(sample.size, dtype=np.int64) if groups is None else groups.codes
    sizes = np.bincount(codes, weights).astype(np.int64)
    curves = _curves(sets, spells.times, weights, np.searchsorted(sets.strata, np.arange(len(sizes) + 1)), spec.level)
    medians = {
        name: _first_times(curves[name] <= _HALF, sets.strata, curves["time"], len(sizes))
        for name in ("estimate", "conf_low", "conf_high")
    }
    events = np.bincount(sets.strata, curves["events"], len(sizes)).astype(np.int64)
    last = np.zeros(len(sizes), dtype=np.int64)
    np.maximum.at(last, codes, spells.exits)
    medians["last_time"] = spells.times[last]
    counts = {name: curves[name].astype(np.int64) for name in ("at_risk", "events")}
    return SurvivalResult(
        method="survival",
        duration=label(duration),
        by=None if groups is None else groups.name,
        nobs=int(sizes.sum()),
        medians=Listing(
            MedianSurvival, group=_levels(groups, np.arange(len(sizes))), nobs=sizes, events=events, **medians
        ),
        tests={} if groups is None else _log_rank(spells, groups, weights, notes),
        curves=Listing(SurvivalPoint, group=_levels(groups, sets.strata), **curves | counts),
        notes=tuple(notes),
    )


def _levels(groups: Groups | None, codes: Ints) -> Column | list[Level] | None:
    if groups is None or groups.distinct is None:
        return None if groups is None else [groups.levels[code] for code in codes]
    return labelled(groups.distinct).take(codes)


def _curves(sets: RiskSets, times: Floats, weights: Floats, edges: Ints, level: float) -> dict[str, Floats]:
    """`edges` has the first slot of each group. Once a curve is zero, it has no inference."""
    at_risk, events = sets.totals(np.ones(len(weights)), weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = running_sums(np.log1p(-events / at_risk), edges)
        spread = np.sqrt(running_sums(events / (at_risk * (at_risk - events)), edges))
        estimate, reach = np.exp(logs), np.exp(critical_value(level, np.inf) * spread / -logs)
        inference = {
            "std_error": estimate * spread,
            "conf_low": np.exp(logs * reach),
            "conf_high": np.exp(logs / reach),
        }
    return {"time": times[sets.moments], "at_risk": at_risk, "events": events, "estimate": estimate, **inference}


def _first_times(reached: Bools, strata: Ints, times: Floats, count: int) -> Floats:
    found, first = np.unique(strata[reached], return_index=True)
    medians = np.full(count, np.nan)
    medians[found] = times[reached][first]
    return medians


def _log_rank(spells: Spells, groups: Groups, weights: Floats, notes: list[Note]) -> dict[str, Test]:
    """Each group's events against those that its share of the rows at risk would bring. Adds to `notes`."""
    if groups.count > _MOST_COMPARED:
        notes.append(Note("tests_omitted", f"The log-rank test compares at most {_MOST_COMPARED} groups."))
        return {}
    pooled = RiskSets.of(spells, None)
    check_size(groups.count, pooled.count)
    at_risk, events = pooled.totals(np.ones(len(weights)), weights)
    shares = np.empty((groups.count, pooled.count))
    for code in range(groups.count):
        check_deadline()
        shares[code] = pooled.totals(1.0 * (groups.codes == code), weights)[0] / at_risk
    gaps = groups.totals(weights * spells.events) - shares @ events
    # The variance of a draw without replacement.
    shares *= np.sqrt(events * (at_risk - events) / np.maximum(at_risk - 1, 1))
    overlaps = shares @ shares.T
    np.fill_diagonal(overlaps, 0)
    sizes = overlaps.sum(axis=1)
    # A group that is never at risk beside another says nothing, and takes no degree of freedom.
    scale = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    values, vectors = np.linalg.eigh((np.diag(sizes) - overlaps) * np.outer(scale, scale))
    if not (kept := values > 1e-10).any():
        notes.append(Note("tests_omitted", "There is no log-rank test: no two groups are at risk at an event."))
        return {}
    statistic = np.sum(((gaps * scale) @ vectors[:, kept]) ** 2 / values[kept])
    return {"log_rank": chi_squared_test("the groups have the same curve", statistic, int(kept.sum()))}
