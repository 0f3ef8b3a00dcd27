"""Fields that hold a column, a condition or a constant: an event, an entry or a limit."""

from estimators.data.table import Table
from estimators.errors import InvalidFormula, blame
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name, Node


def column_or_expression(table: Table, text: str, field: str) -> Node:
    with blame(field):
        try:
            return Name(text) if text in table else parse_expression(text)
        except InvalidFormula:
            # Without an operator it was meant for a column's name, and the error should offer the nearest.
            if set(text).isdisjoint("=<>()"):
                return Name(text)
            raise
