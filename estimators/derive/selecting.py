"""Picking rows and columns, and renaming."""

from collections.abc import Mapping

from estimators.data.table import Table
from estimators.derive.computing import remarks_of
from estimators.derive.draft import Draft, at_rows, carried, exact_name, exact_names, require_distinct
from estimators.errors import InvalidRequest, blame
from estimators.formula.definitions import with_definitions
from estimators.formula.ordering import RowSpec
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import Names


def where(table: Table, order: RowSpec, condition: str) -> Draft:
    """The rows that a model would take."""
    spec = SampleSpec(where=condition, entity=order.entity, time=order.time, frequency=order.frequency)
    sample = Sample(with_definitions(table.remarking(), spec), spec, [])
    notes = [*sample.notes, *remarks_of(sample.table)]
    return Draft(at_rows(carried(table), sample.rows), len(sample.rows), table, notes)


def keep(table: Table, names: Names) -> Draft:
    """In the order given."""
    return _only(table, exact_names(table, names, "keep"), "keep")


def drop(table: Table, names: Names) -> Draft:
    dropped = set(exact_names(table, names, "drop"))
    return _only(table, [name for name in table.names if name not in dropped], "drop")


def rename(table: Table, names: Mapping[str, str]) -> Draft:
    """All at once, so two columns can swap their names."""
    with blame("rename"):
        new = {exact_name(table, old): name for old, name in names.items()}
        if len(new) < len(names):
            raise InvalidRequest("A column is renamed twice, under two spellings. Give it one new name.")
    require_distinct((new.get(name, name) for name in table.names), "Drop or rename the other too.", "rename")
    return Draft({new.get(name, name): make for name, make in carried(table).items()}, table.rows, table)


def _only(table: Table, names: list[str], field: str) -> Draft:
    if not names:
        raise InvalidRequest("No column would be left. Keep at least one.", field=field)
    return Draft(carried(table, names), table.rows, table)
