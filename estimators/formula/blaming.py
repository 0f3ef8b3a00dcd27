"""Errors of a design that was built from several fields of a request, and not from a formula."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from estimators.errors import EstimandError
from estimators.formula.syntax import Node, label, names_in


@contextmanager
def blame_owner(fields: Mapping[str, Iterable[Node]], otherwise: str | None) -> Iterator[None]:
    """A design blames its formula. Blame the first of the `fields` that names the column at fault."""
    try:
        yield
    except EstimandError as error:
        if error.field == "formula":
            named = ((field, node) for field, nodes in fields.items() for node in nodes)
            owners = (field for field, node in named if error.column in (label(node), *names_in(node)))
            error.field = next(owners, otherwise)
        raise
