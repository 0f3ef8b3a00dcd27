"""A design from fields that name columns, in place of a formula."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain

from estimators.arrays import Floats
from estimators.core.linear.fit import LinearFit
from estimators.data.column import level_text
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, NotIdentified, blame, listing
from estimators.formula.blaming import blame_owner
from estimators.formula.encoding import variable_of
from estimators.formula.evaluate import Scope
from estimators.formula.parser import Parser
from estimators.formula.quantities import quantity
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Name, Names, Node, Sum, as_names, label, names_in
from estimators.formula.terms import Term, effects_and_trends, expand


def read_variables(table: Table, **fields: str) -> dict[str, Node]:
    """Each field's column or expression. No two may be the same."""
    nodes: dict[str, Node] = {}
    for field, text in fields.items():
        node = variable_of(_known(table, field, text))
        _check_unused(node, field, nodes)
        nodes[field] = node
    return nodes


def covariate_terms(table: Table, covariates: Names, others: Mapping[str, Node]) -> tuple[Term, ...]:
    """Each covariate is a column, or terms as a formula writes them: `C(region)`, `age^2`."""
    terms: dict[frozenset[Node], Term] = {}
    for text in as_names(covariates):
        with blame("covariates"):
            for term in expand(_known(table, "covariates", text), table.names)[0]:
                if len(term) == 1:
                    _check_unused(term[0], "covariates", others)
                terms.setdefault(frozenset(term), term)
    return tuple(terms.values())


def absorbed_terms(
    table: Table, absorb: Names, always: Sequence[Node]
) -> tuple[tuple[Term, ...], tuple[tuple[Term, Node], ...]]:
    """The effects and the slopes of a formula that has, after '|', the columns `always` and the entries of `absorb`."""
    parts = list(always)
    for index, text in enumerate(as_names(absorb)):
        with blame(f"absorb.{index}"):
            node: Node = Name(text)
            if text not in table:
                parser = Parser(text, formula=True)
                node = parser.effects()
                parser.finish()
            effects, trends = effects_and_trends(node)
            for part in (*chain(*effects), *(slope for _, slope in trends)):
                _require_columns(table, part)
            parts += [part for _, part in node.parts] if isinstance(node, Sum) else [node]
    return effects_and_trends(Sum(tuple(("+", part) for part in parts)))


def zero_or_one(sample: Sample, node: Node, field: str) -> Floats:
    """(..., n): the values of a field that marks some rows."""
    name, mend = label(node), "Write a comparison that is true where it should be 1, such as"
    column = sample.whole(node)
    # A column of numbers with a stray word in it has its own error, which names the cell.
    if column.kind == "text" and column.fault is None:
        message = f"'{name}' holds text, and must hold 0 and 1. {mend} {name} == '{sample.groups(node).levels[-1]}'."
        raise InvalidData(message, field=field, column=name)
    values = quantity(sample, node, field)
    other = (values != 0) & (values != 1)
    if other.any():
        row = sample.first_row(other)
        message = (
            f"'{name}' must hold 0 and 1, but is {level_text(float(values[other][0]))} in row {row}. "
            f"{mend} {name} >= {level_text(float(values.max()))}."
        )
        raise InvalidData(message, field=field, column=name, row=row)
    return values


def blame_fields(
    nodes: Mapping[str, Node], covariates: Sequence[Term], absorbed: Sequence[Node] = ()
) -> AbstractContextManager[None]:
    fields = {field: [node] for field, node in nodes.items()}
    return blame_owner({**fields, "absorb": absorbed}, "covariates" if covariates else None)


def unidentified_effect(fit: LinearFit, treatment: str, hint: str) -> NotIdentified:
    """For covariates that can stand in for the treatment: dropping one of them would pick an effect at random."""
    kept = set(fit.solution.kept.tolist())
    dropped = listing((name for position, name in enumerate(fit.design.terms) if position not in kept), 3)
    return NotIdentified(
        f"The effect is not identified: the covariates, up to {dropped}, are collinear with {treatment}. {hint} "
        "Remove them from covariates.",
        field="covariates",
    )


def _known(table: Table, field: str, text: str) -> Node:
    with blame(field):
        node = variable(table, text)
        _require_columns(table, node)
    return node


def _require_columns(table: Table, node: Node) -> None:
    """Inside an expression, a word such as `pi` or `missing` needs no column. Alone, it can only mean one."""
    scope = Scope(table)
    for name in names_in(node):
        if isinstance(node, Name) or not scope.is_constant(name):
            table[name]


def _check_unused(node: Node, field: str, others: Mapping[str, Node]) -> None:
    for other, used in others.items():
        if used == node:
            message = f"'{label(node)}' is named in both {other} and {field}. Give each column one role."
            raise InvalidRequest(message, field=field, column=label(node))
