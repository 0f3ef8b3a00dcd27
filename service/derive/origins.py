"""Which columns of a derived table still hold the cells of a table that went in."""

from collections.abc import Mapping, Sequence
from typing import Any

from estimators.data.table import Table, folded
from estimators.formula.definitions import parse_definition
from service.analyses.calls import Tables


def origins_of(result: Table, steps: Sequence[Mapping[str, Any]], tables: Tables) -> dict[str, Sequence[str]]:
    """For each such column: the field of its first table, and its name there."""

    def columns(field: str) -> dict[str, Sequence[str]]:
        return {folded(name): (field, name) for name in tables[field].names}

    origins = columns("data")
    for index, step in enumerate(steps):
        if field := table_field(index, step):
            origins = columns(field) | origins
        elif "rename" in step:
            new = {folded(old): folded(name) for old, name in step["rename"].items()}
            stayed = {name: origin for name, origin in origins.items() if name not in new and name not in new.values()}
            origins = stayed | {name: origins[old] for old, name in new.items() if old in origins}
        elif (kept := _kept(step)) is not None:
            origins = {name: origins[name] for name in map(folded, kept) if name in origins}
        else:
            for name in _replaced(step):
                origins.pop(folded(name), None)
    return {name: origins[folded(name)] for name in result.names if folded(name) in origins}


def table_field(index: int, step: Mapping[str, Any]) -> str | None:
    """Where the request has the step's own table, if it has one."""
    if "append" in step:
        return f"steps.{index}.append"
    return f"steps.{index}.join.data" if "join" in step else None


def _kept(step: Mapping[str, Any]) -> Sequence[str] | None:
    """The only columns that pass through the step, if it lists them."""
    for action, field in (("aggregate", "by"), ("wider", "id")):
        if action in step:
            return list(step[action].get(field, ()))
    return step.get("keep", step.get("longer", {}).get("keep"))


def _replaced(step: Mapping[str, Any]) -> list[str]:
    defined = [parse_definition(line, "define")[0] for line in step.get("define", ())]
    return [*defined, *step.get("drop", ()), *step.get("longer", {}).get("columns", ())]
