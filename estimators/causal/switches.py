"""When each entity's treatment starts, read from a 0/1 column that stays on once on."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.fields import zero_or_one
from estimators.core.linear.entities import describe_group
from estimators.data.column import level_text
from estimators.data.groups import Groups, shared
from estimators.data.labels import as_times
from estimators.data.table import Table
from estimators.errors import InvalidData
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import Name, Node, label
from estimators.notes import Note, counted


@dataclass(frozen=True)
class Switches:
    """`starts` has, for each row of the table, its entity's first treated period in steps, or infinity for never.

    `labels` write those periods as the time column does.
    """

    name: str
    starts: Floats
    labels: dict[float, str]
    notes: list[Note]

    @classmethod
    def of(cls, table: Table, spec: SampleSpec, node: Node) -> "Switches":
        """From all the rows that `where` keeps, so that a missing outcome or a weight of zero moves no start."""
        assert spec.entity is not None and spec.time is not None
        sample = Sample(table, replace(spec, weights=None, weight_type=None), [("treatment", node)])
        name, entities, periods = label(node), sample.groups(Name(spec.entity)), sample.timeline.periods
        on = shared(zero_or_one(sample, node, "treatment")) == 1
        first_on, last_off = np.full(entities.count, np.inf), np.full(entities.count, -np.inf)
        np.minimum.at(first_on, entities.codes[on], periods[on].astype(np.float64))
        np.maximum.at(last_off, entities.codes[~on], periods[~on].astype(np.float64))
        if (last_off >= first_on).any():
            raise _switches_off(sample, name, entities, on, first_on[entities.codes])
        # An entity that is treated when first seen may have been so all along.
        first_on[last_off == -np.inf] = periods.min()
        starts = np.full(table.rows, np.inf)
        starts[sample.rows] = first_on[entities.codes]
        times = as_times(sample.column(Name(spec.time)))
        steps = np.unique(first_on[first_on < np.inf])
        labels = {step: level_text(times.level(shared(times.values)[np.argmax(periods == step)])) for step in steps}
        return cls(name, starts, labels, _uncertain_notes(sample, name, entities, first_on - last_off))


def _switches_off(sample: Sample, name: str, entities: Groups, on: Bools, starts: Floats) -> InvalidData:
    periods: Ints = sample.timeline.periods
    off = int(np.argmax(~on & (periods >= starts)))
    first = sample.first_row(on & (entities.codes == entities.codes[off]) & (periods == starts[off]))
    when = "the same" if periods[off] == starts[off] else "an earlier"
    return InvalidData(
        f"'{name}' is 0 for {describe_group(sample, entities, off)}, but 1 in row {first}, which is in {when} period. "
        "An event study needs a treatment that stays on for the whole entity. Leave those rows out with where, or "
        "give the first treated period in first_treated.",
        field="treatment",
        column=name,
        row=sample.row_number(off),
    )


def _uncertain_notes(sample: Sample, name: str, entities: Groups, gaps: Floats) -> list[Note]:
    """`gaps` (G,) are the steps from each entity's last 0 to its first 1."""
    unseen = (gaps > 1) & (gaps < np.inf)
    if not unseen.any():
        return []
    example = describe_group(sample, entities, int(np.argmax(unseen[entities.codes])))
    message = (
        f"'{name}' is not seen in the period before its first 1 for {counted(unseen.sum(), 'level')} of "
        f"'{entities.name}', such as {example}. That 1 counts as the start. If it was earlier, use first_treated."
    )
    return [Note("uncertain_start", message)]
