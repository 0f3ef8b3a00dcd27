"""Terms that a field lists, where a method has no formula."""

from collections.abc import Collection

from estimators.data.table import Table
from estimators.errors import InvalidFormula, blame
from estimators.formula.parser import Parser
from estimators.formula.syntax import Name, Names, as_names
from estimators.formula.terms import Term, expand


def terms_in(table: Table, field: str, texts: Names, unmatched: Collection[str] = ()) -> tuple[Term, ...]:
    """Each text is a column, or terms as a formula writes them: `C(month)`, `L(x, 1:4)`.

    `starts_with` passes over the columns that are `unmatched`.
    """
    with blame(field):
        terms = (term for text in as_names(texts) for term in _expanded(table, text, unmatched))
        return tuple({frozenset(term): term for term in terms}.values())


def _expanded(table: Table, text: str, unmatched: Collection[str]) -> tuple[Term, ...]:
    if text in table:
        return ((Name(text),),)
    parser = Parser(text, formula=True)
    node = parser.expression()
    parser.finish()
    terms, intercept = expand(node, [name for name in table.names if name not in unmatched])
    if not (terms and intercept):
        raise InvalidFormula(f"'{text[:80]}' is about the intercept, which this field does not set. List only terms.")
    return terms
