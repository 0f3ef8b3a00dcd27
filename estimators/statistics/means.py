"""Student's and Welch's tests of a mean, or of a difference in means."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import row_values
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.inference import p_values
from estimators.core.inference.estimates import row_norms
from estimators.core.records import Alternative, Key, Number, Silent, Test
from estimators.core.spec import check_level
from estimators.data.column import Level, level_text
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, blame, listing
from estimators.formula.design import DOUBLE_ROUNDING, column_rounding
from estimators.formula.encoding import plain_column
from estimators.formula.quantities import quantity
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Node, label
from estimators.notes import Note, appended, counted
from estimators.runtime.compiled import In2, Out2, kernel
from estimators.statistics.selection import StatisticSpec

Kind: TypeAlias = Literal["one_sample", "paired", "pooled", "welch"]


@dataclass(frozen=True)
class MeanSpec(StatisticSpec):
    """One sample, or two: the levels of `by`, or the columns `variable` and `other`."""

    variable: str
    _: KW_ONLY
    by: str | None = None
    other: str | None = None
    paired: bool = False
    mu: float = 0.0
    equal_variances: bool = False
    level: float = 0.95
    alternative: Alternative = "two_sided"

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.by is not None and self.other is not None:
            raise InvalidRequest("by and other each give the second sample. Remove one.", field="other")
        if self.paired and self.other is None:
            raise InvalidRequest("A paired test compares two columns. Name the second in other.", field="other")
        if self.equal_variances and (self.paired or (self.by is None and self.other is None)):
            message = "equal_variances is for two independent samples, and this test has one variance. Remove it."
            raise InvalidRequest(message, field="equal_variances")


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleMean:
    """One sample of a t test: a column, its rows at a `level` of `by`, or the differences within pairs."""

    name: Key[str]
    level: Key[Level] | None = None
    n: int
    mean: Number
    std_dev: Number


@dataclass(frozen=True, kw_only=True)
class MeanTest(Result):
    """`estimate` is the mean, or the first sample's less the second's."""

    main_part = "summary"

    method: str
    kind: Kind
    nobs: int
    estimate: Number
    std_error: Number
    conf_low: Number
    conf_high: Number
    samples: Sequence[SampleMean]
    tests: Silent[Mapping[str, Test]]
    notes: Sequence[Note]


@dataclass(frozen=True, slots=True)
class Tally:
    """The mean is `centre + excess`, kept apart so that two means with one large offset keep their difference.

    `squares` is the centred sum of squares, and zero where rounding explains it.
    """

    name: str
    count: Any
    centre: Floats
    excess: Floats
    squares: Floats
    level: Level | None = None

    @classmethod
    def of(
        cls, name: str, values: Floats, keys: Floats | None = None, key: float = 0.0, noise: Number = 0.0
    ) -> "Tally":
        """Of the rows where `keys` equals `key`, or of all."""
        flat = row_values(values)
        sums = np.empty((4, len(flat)))
        _sum_where(flat, row_values(keys), key, sums)
        counts, centre, excess, squares = sums.reshape(4, *values.shape[:-1])
        count: Any = counts.astype(np.int64) if keys is not None and keys.ndim > 1 else int(sums[0, 0])
        varies = squares > count * np.maximum(noise, DOUBLE_ROUNDING * np.abs(centre)) ** 2
        return cls(name, count, centre, excess, np.where(varies, squares, 0.0)[()])

    @property
    def title(self) -> str:
        return self.name if self.level is None else f"{self.name}[{level_text(self.level)}]"

    @property
    def summary(self) -> SampleMean:
        spread = np.sqrt(self.squares / np.where(self.count > 1, self.count - 1, np.nan))
        return SampleMean(
            name=self.name, level=self.level, n=self.count, mean=self.centre + self.excess, std_dev=spread
        )


@estimator(MeanSpec)
def t_test(table: Table, spec: MeanSpec) -> MeanTest:
    """That a mean, or a difference in means, equals `mu`. The interval is two-sided whatever the alternative.

    The degrees of freedom are n - 1 for one sample or for pairs, n1 + n2 - 2 under `equal_variances`, and otherwise
    Satterthwaite's (Welch, 1947).
    """
    tallies, nobs, notes = _samples(table, spec)
    _check_counts(tallies, spec.equal_variances, notes)
    first, last = tallies[0], tallies[-1]
    kind: Kind
    if len(tallies) == 1:
        kind, subject = "paired" if spec.paired else "one_sample", f"the mean of {first.title}"
        centre, excess = first.centre, first.excess
    else:
        kind = "pooled" if spec.equal_variances else "welch"
        subject = f"the mean of {first.title} less that of {last.title}"
        centre, excess = first.centre - last.centre, first.excess - last.excess
    error, df = _error(tallies, welch=kind == "welch")
    if np.isnan(error).any():
        notes += (Note("degenerate_inference", "The values do not vary, so the error and the test are null."),)
    with np.errstate(over="ignore"):
        statistic = (centre - spec.mu + excess) / error
    half = p_values.critical_value(spec.level, df) * error
    return MeanTest(
        method="t_test",
        kind=kind,
        nobs=nobs,
        estimate=centre + excess,
        std_error=error,
        conf_low=centre + excess - half,
        conf_high=centre + excess + half,
        samples=[tally.summary for tally in tallies],
        tests={"t": p_values.t_test(f"{subject} is {spec.mu:.15g}", statistic, df, spec.alternative)},
        notes=notes,
    )


def _error(tallies: Sequence[Tally], *, welch: bool) -> tuple[Floats, Number]:
    """The standard error, NaN if it is zero, and its degrees of freedom."""
    if welch:
        parts = [tally.squares / (tally.count - 1) / tally.count for tally in tallies]
        total = np.where(sum(parts) > 0, sum(parts), np.nan)
        df = 1 / sum((part / total) ** 2 / (tally.count - 1) for part, tally in zip(parts, tallies, strict=True))
        return np.sqrt(total), df
    df = sum(tally.count - 1 for tally in tallies)
    variance = sum(tally.squares for tally in tallies) / df * sum(1 / tally.count for tally in tallies)
    return np.sqrt(np.where(variance > 0, variance, np.nan)), df


def _samples(table: Table, spec: MeanSpec) -> tuple[list[Tally], int, tuple[Note, ...]]:
    """One or two tallies, how many values or pairs they hold, and the notes on dropped rows."""
    nodes: dict[str, Node] = {}
    for field, text in (("variable", spec.variable), ("other", spec.other), ("by", spec.by)):
        if text is not None:
            with blame(field):
                nodes[field] = variable(table, text)
    if spec.paired or spec.by is not None:
        sample = Sample(table, spec.sampling, nodes.items())
        tallies = [_differences(sample, *nodes.values())] if spec.paired else _two_groups(sample, *nodes.values())
        return tallies, sample.size, sample.notes
    # Independent samples need not fill the same rows.
    samples = {field: Sample(table, spec.sampling, [(field, node)]) for field, node in nodes.items()}
    tallies = [Tally.of(label(node), quantity(samples[field], node, field)) for field, node in nodes.items()]
    notes = dict.fromkeys(note for sample in samples.values() for note in sample.notes)
    return tallies, sum(sample.size for sample in samples.values()), tuple(notes)


def _differences(sample: Sample, first: Node, second: Node) -> Tally:
    sides = {first: quantity(sample, first, "variable"), second: quantity(sample, second, "other")}
    # A difference carries the rounding of its two sides, however small it is itself.
    noise = sum(
        column_rounding(sample, plain_column(node)) * row_norms(values) / sample.size**0.5
        for node, values in sides.items()
    )
    return Tally.of(f"{label(first)} - {label(second)}", sides[first] - sides[second], noise=noise)


def _two_groups(sample: Sample, node: Node, by: Node) -> list[Tally]:
    """Matching values, unlike codes, lets the groups differ between the samples of a batch."""
    values = quantity(sample, node, "variable")
    with blame("by"):
        column = sample.levels(by)
    ends = column.values.min(), column.values.max()
    tallies = [Tally.of(label(node), values, column.values, end) for end in ends]
    if not (np.isfinite(ends).all() and np.all(tallies[0].count + tallies[1].count == sample.size)):
        with blame("by"):
            groups = sample.groups(by)
        raise InvalidData(
            f"'{groups.name}' has {counted(groups.count, 'group')} in the rows used "
            f"({listing(map(level_text, groups.levels))}), and a t test compares two. "
            "Choose two with where, or name another column.",
            field="by",
            column=groups.name,
        )
    return [replace(tally, level=column.level(end)) for tally, end in zip(tallies, ends, strict=True)]


def _check_counts(tallies: Sequence[Tally], pooled: bool, notes: Sequence[Note]) -> None:
    """A pooled variance can come from one sample alone; otherwise each needs its own."""
    enough = pooled and np.all(sum(tally.count for tally in tallies) > 2)
    for tally in tallies:
        if np.min(tally.count) < (1 if enough else 2):
            causes = appended(notes)
            raise TooFewObservations(
                f"'{tally.title}' has {counted(np.min(tally.count), 'usable value')}, and a variance needs two."
                f"{causes} Add rows."
            )


@kernel
def _sum_where(values: In2, keys: In2, key: float, out: Out2) -> None:
    """For each sample, a tally's count, centre, excess and squares."""
    every = keys.shape[1] == 0
    for sample in range(len(values)):
        column, groups = values[sample], keys[sample % len(keys)]
        count = total = excess = squares = 0.0
        for row in range(len(column)):
            inside = 1.0 if every or groups[row] == key else 0.0
            count += inside
            total += inside * column[row]
        centre = total / max(count, 1.0)
        for row in range(len(column)):
            inside = 1.0 if every or groups[row] == key else 0.0
            deviation = inside * (column[row] - centre)
            excess += deviation
            squares += deviation * deviation
        excess /= max(count, 1.0)
        out[0, sample], out[1, sample], out[2, sample] = count, centre, excess
        out[3, sample] = squares - count * excess**2
