"""What an experiment measures: outcomes, and ratios of two sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.causal.fields import read_variables
from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded
from estimators.formula.quantities import present_rows, quantity
from estimators.formula.sample import Sample
from estimators.formula.syntax import Names, Node, as_names, label

MOST_OUTCOMES = 200


class Ratio(TypedDict):
    name: str
    numerator: str
    denominator: str


@dataclass(frozen=True, slots=True)
class Metric:
    """An outcome, or a ratio. `parts` has its one or two columns, each with the request's field that names it."""

    name: str
    parts: tuple[tuple[str, Node], ...]

    @property
    def is_ratio(self) -> bool:
        return len(self.parts) > 1

    def present(self, sample: Sample) -> Bools:
        masks = [present_rows(sample, node, field) for field, node in self.parts]
        return masks[0] & masks[1] if self.is_ratio else masks[0]

    def columns(self, sample: Sample) -> list[Floats]:
        return [quantity(sample, node, field) for field, node in self.parts]


def read_metrics(table: Table, outcomes: Names, ratios: Sequence[Ratio], treatment: str) -> list[Metric]:
    def part(field: str, text: str) -> tuple[str, Node]:
        return field, read_variables(table, treatment=treatment, **{field: text})[field]

    count = len(as_names(outcomes)) + len(ratios)
    if not count:
        raise InvalidRequest("There is nothing to compare. Name a column in outcomes, or a ratio.", field="outcomes")
    if count > MOST_OUTCOMES:
        message = f"There are {count:,} outcomes and ratios. Name {MOST_OUTCOMES} or fewer, or vary them in a batch."
        raise LimitExceeded(message, field="outcomes")
    plain = (part(f"outcomes.{place}", text) for place, text in enumerate(as_names(outcomes)))
    metrics = {label(node): Metric(label(node), ((field, node),)) for field, node in plain}
    for place, ratio in enumerate(ratios):
        field = f"ratios.{place}"
        if set(ratio) != Ratio.__required_keys__:
            raise InvalidRequest("A ratio has a name, a numerator and a denominator. Give those three.", field=field)
        if ratio["name"] in metrics:
            message = f"Two outcomes would both be named '{ratio['name'][:80]}'. Rename the ratio."
            raise InvalidRequest(message, field=f"{field}.name")
        parts = part(f"{field}.numerator", ratio["numerator"]), part(f"{field}.denominator", ratio["denominator"])
        metrics[ratio["name"]] = Metric(ratio["name"], parts)
    return list(metrics.values())


def by_rows(metrics: Sequence[Metric], sample: Sample) -> list[tuple[Bools, list[Metric]]]:
    """Those that have the same rows share a regression."""
    groups: dict[bytes, tuple[Bools, list[Metric]]] = {}
    for metric in metrics:
        present = metric.present(sample)
        groups.setdefault(np.packbits(present).tobytes(), (present, []))[1].append(metric)
    return list(groups.values())


def nonzero(sums: Floats, sizes: Floats) -> Floats:
    """NaN where a sum is only the rounding of terms whose magnitudes add to `sizes`."""
    return np.where(np.abs(sums) > 1e-12 * sizes, sums, np.nan)


def linearised(numerator: Floats, denominator: Floats, treated: Bools) -> Floats:
    """(..., n): R + (y - R x) / mean(x), with each arm's own ratio R and mean. NaN in an arm whose x sums to zero.

    Its mean in an arm is that arm's ratio, and its variance is the delta method's.
    """
    sides = []
    for members in (treated, ~treated):
        total = nonzero(np.vecdot(members, denominator), np.vecdot(members, np.abs(denominator)))[..., None]
        ratio = np.vecdot(members, numerator)[..., None] / total
        sides.append(ratio + (numerator - ratio * denominator) * (members.sum(axis=-1, keepdims=True) / total))
    return np.where(treated, *sides)
