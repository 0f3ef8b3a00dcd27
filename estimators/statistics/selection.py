"""The quantities that a request names."""

from collections.abc import Sequence
from dataclasses import dataclass

from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, blame, listing
from estimators.formula.ordering import RowSpec
from estimators.formula.sample import SampleSpec, variable
from estimators.formula.syntax import Names, Node, as_names
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class StatisticSpec(RowSpec):
    """A statistic that takes weights adds them to `sampling`."""

    @property
    def sampling(self) -> SampleSpec:
        return SampleSpec(where=self.where, entity=self.entity, time=self.time, frequency=self.frequency)


def chosen_variables(
    table: Table, names: Names | None, spec: RowSpec, by: Sequence[str] = (), *, required: bool = True
) -> tuple[list[Node], list[Note]]:
    """The variables named; by default, every column of numbers or booleans that does not group or order the rows."""
    notes = []
    if names is None:
        taken = {table.find(name) for name in (*by, spec.entity, spec.time) if name is not None}
        others = [name for name in table.names if name not in taken]
        table.preload(others)
        columns = {name: table.stored(name) for name in others}
        names = [name for name in others if columns[name].kind in ("number", "boolean") and not columns[name].fault]
        if required and not names:
            raise InvalidData("The data has no column of numbers. Send one, or check how it is read.", field="data")
        if len(names) < len(others):
            skipped = listing(sorted(set(others).difference(names)))
            notes.append(Note("columns_skipped", f"Left out the columns that are not all numbers: {skipped}."))
    if required and not names:
        raise InvalidRequest("variables is empty. Name a column, or leave the field out.", field="variables")
    with blame("variables"):
        nodes = [variable(table, name) for name in as_names(names)]
    return nodes, notes
