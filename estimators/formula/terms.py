"""The algebra of model formulas: `outcome ~ terms | absorbed effects | endogenous ~ instruments`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from estimators.data.table import Table
from estimators.errors import InvalidFormula, LimitExceeded, UnknownColumn, blame, suggestion
from estimators.formula.definitions import columns_read
from estimators.formula.evaluate import lag_of
from estimators.formula.parser import Parser
from estimators.formula.syntax import (
    COMPARISONS,
    SLOPES,
    Binary,
    Call,
    Group,
    Literal,
    Name,
    Node,
    Sum,
    Unary,
    bare,
    children,
    combined_parts,
    constant,
    label,
    names_in,
    walk,
    with_children,
)
from estimators.formula.tokens import syntax_error
from estimators.lazy import lazy

# The factors that a term multiplies, or the columns that an effect combines.
Term: TypeAlias = tuple[Node, ...]

MAX_TERMS = 10_000
_SHAPE = "Write outcome ~ terms | absorbed effects | endogenous ~ instruments; the last two parts are optional."


@dataclass(frozen=True)
class Formula:
    """`intercept` is as written; absorbed effects take its place. Some effects also have `trends`: `state[year]`."""

    outcome: Node
    terms: tuple[Term, ...]
    intercept: bool = True
    effects: tuple[Term, ...] = ()
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    trends: tuple[tuple[Term, Node], ...] = ()

    @property
    def absorbed(self) -> tuple[Node, ...]:
        """What the effects read."""
        return (*(node for effect in self.effects for node in effect), *(node for _, node in self.trends))

    @lazy
    def factors(self) -> tuple[Node, ...]:
        """Each distinct factor of the regressors and instruments."""
        return tuple(dict.fromkeys(node for term in self.terms + self.endogenous + self.instruments for node in term))

    @lazy
    def columns(self) -> tuple[str, ...]:
        nodes = (self.outcome, *self.factors, *self.absorbed)
        return tuple(dict.fromkeys(name for node in nodes for name in names_in(node)))

    def lags_outcome(self, terms: Iterable[Term], table: Table | None) -> bool:
        """Whether any of the terms holds a lag of the outcome's columns, also by way of the table's definitions."""
        own = columns_read([self.outcome], table)[0]
        return not own.isdisjoint(columns_read((node for term in terms for node in term), table)[1])


def parse_formula(text: str, table: Table | None = None) -> Formula:
    """The table supplies the columns of `starts_with`."""
    return _parse_formula(text, tuple(table.names) if table is not None and "starts_with" in text else ())


def model_formula(
    text: str, table: Table | None, *, effects: bool = True, instruments: bool = False, trends: bool = False
) -> Formula:
    """Parse a formula, and refuse the parts that the model does not implement."""
    formula = parse_formula(text, table)
    if formula.endogenous and not instruments:
        message = "This method takes no instruments. Remove the part 'endogenous ~ instruments', or use regression/iv."
        raise InvalidFormula(message, field="formula")
    if formula.effects and not effects:
        raise InvalidFormula("This method absorbs no effects. Enter them as terms with C().", field="formula")
    if formula.trends and not trends:
        term, node = formula.trends[0]
        terms = ":".join([*(f"C({label(part)})" for part in term), label(node)])
        raise InvalidFormula(f"This method absorbs no slopes. Enter them as terms: {terms}.", field="formula")
    return formula


@lru_cache(maxsize=256)
def _parse_formula(text: str, columns: tuple[str, ...]) -> Formula:
    with blame("formula"):
        parser = Parser(text, formula=True)
        outcome = outcome_of(parser.expression())
        parser.expect("~", _SHAPE)
        right = parser.expression()
        effects: Node | None = None
        instrumented: tuple[Node, Node] | None = None
        while instrumented is None and parser.accept("|"):
            part = parser.effects()
            if parser.accept("~"):
                instrumented = part, parser.expression()
            elif effects is None:
                effects = part
            else:
                raise syntax_error("A second list of effects starts", part.position, _SHAPE)
        if parser.token[:2] in (("symbol", "~"), ("symbol", "|")):
            raise syntax_error(f"Unexpected '{parser.token.text}'", parser.token.position, _SHAPE)
        parser.finish()
        others = [name for name in columns if name not in names_in(outcome)]
        terms, intercept = expand(right, others)
        endogenous, instruments = (expand(part, others)[0] for part in instrumented) if instrumented else ((), ())
        if instrumented and not endogenous:
            raise syntax_error("No endogenous regressor is named", instrumented[0].position, _SHAPE)
        groups, trends = effects_and_trends(effects) if effects else ((), ())
        formula = Formula(outcome, terms, intercept, groups, endogenous, instruments, trends)
        _check_roles(formula)
        return formula


def outcome_of(node: Node) -> Node:
    if isinstance(node, Sum) and sum(sign == "+" and bool(names_in(part)) for sign, part in node.parts) > 1:
        mend = f"Fit one outcome at a time, or write I({label(node)}) for their sum."
        raise syntax_error(f"The outcome '{label(node)}' has two common readings", node.position, mend)
    return bare(node)


def expand(node: Node, columns: Sequence[str] = ()) -> tuple[tuple[Term, ...], bool]:
    """The terms of a right-hand side in R's order (main effects first), and whether it has an intercept.

    `starts_with` chooses among the `columns`.
    """
    intercept = True
    parts = []
    for sign, part in _signed_parts(_with_matches(node, columns)):
        value = constant(part)
        if value in (0, 1):
            intercept = (value == 1) == (sign == "+")
        else:
            parts.append((sign, part))
    seen: dict[Node, int] = {}
    terms = _terms(Sum(tuple(parts)), seen)
    return tuple(tuple(sorted(term, key=seen.__getitem__)) for term in sorted(terms, key=len)), intercept


def _with_matches(node: Node, columns: Sequence[str]) -> Node:
    """With the sum of the columns that it matches in place of each `starts_with` that stands as a term."""
    match node:
        case Call("starts_with"):
            prefix = constant(node.first)
            if not isinstance(prefix, str):
                raise syntax_error("starts_with() takes text", node.position, "Write starts_with('region_').")
            names = [name for name in columns if name.startswith(prefix)]
            names = names or [name for name in columns if name.casefold().startswith(prefix.casefold())]
            if not names:
                message = f"No column starts with '{prefix[:80]}'. {suggestion(prefix, columns)}"
                raise UnknownColumn(message, position=node.position)
            return Group(Sum(tuple(("+", Name(name, position=node.position)) for name in names)))
        case Group() | Sum() | Unary("-" | "+") | Binary(":" | "*"):
            return with_children(node, lambda child: _with_matches(child, columns))
    return node


def effects_and_trends(node: Node) -> tuple[tuple[Term, ...], tuple[tuple[Term, Node], ...]]:
    """The effects, and each slope with its effect."""

    def without_slopes(part: Node) -> Node:
        match part:
            case Binary(operator, left, _) if operator == SLOPES:
                return left
            case Call():
                return part
        return with_children(part, without_slopes)

    effects = grouping_terms(without_slopes(node))
    by_columns, trends = {frozenset(term): term for term in effects}, []
    for _, part in _signed_parts(node):
        lists = [own.right for own in walk(part) if isinstance(own, Binary) and own.operator == SLOPES]
        term = by_columns[frozenset(combined_parts(without_slopes(part)))] if lists else ()
        trends += [(term, bare(variable)) for items in lists for variable in children(items)]
    return effects, tuple(dict.fromkeys(trends))


def grouping_terms(node: Node) -> tuple[Term, ...]:
    """Effects or clusters: a sum of columns, each perhaps combined with others by `^` or `:`."""
    groups: dict[frozenset[Node], Term] = {}
    for sign, part in _signed_parts(node):
        if sign == "-":
            raise syntax_error("A group is subtracted", part.position, "List groups with '+'.")
        if constant(part) != 0:
            columns = tuple(dict.fromkeys(combined_parts(part)))
            groups.setdefault(frozenset(columns), columns)
    return tuple(groups.values())


def _signed_parts(node: Node) -> list[tuple[str, Node]]:
    parts = node.parts if isinstance(node, Sum) else (("+", node),)
    return [
        ("+" if (sign == "-") == (part.operator == "-") else "-", part.operand)
        if isinstance(part, Unary) and part.operator != "not"
        else (sign, part)
        for sign, part in parts
    ]


def _terms(node: Node, seen: dict[Node, int]) -> list[frozenset[Node]]:
    """`seen` numbers the factors as they first appear, which fixes their order inside an interaction's name."""
    match node:
        case Group(Binary(operator) | Unary(operator) as condition) if _is_logical(operator):
            factors: list[Node] = [condition]
        case Group(inner):
            return _terms(inner, seen)
        case Sum():
            terms: dict[frozenset[Node], None] = {}
            for sign, part in _signed_parts(node):
                named = _terms(part, seen)
                if sign == "+":
                    terms.update(dict.fromkeys(named))
                elif terms.keys().isdisjoint(named):
                    raise _nothing_to_remove(part)
                else:
                    for term in named:
                        terms.pop(term, None)
                _check_count(len(terms))
            return list(terms)
        case Binary(":" | "*" as operator, left, right):
            first, second = _terms(left, seen), _terms(right, seen)
            if len(first) == 1 and first == second:
                raise _crossed_with_itself(node, label(bare(left)))
            _check_count(len(first) * len(second))
            products = [one | other for one in first for other in second]
            return list(dict.fromkeys(products if operator == ":" else first + second + products))
        case _:
            factors = _factors(node)
    for factor in factors:
        seen.setdefault(factor, len(seen))
    return [frozenset([factor]) for factor in factors]


def _crossed_with_itself(node: Node, name: str) -> InvalidFormula:
    """R takes x*x for x, and so fits a line where a parabola was meant."""
    mend = f"Write {name}^2 for its square, or {name} + {name}^2 for both."
    return syntax_error(f"'{name}' is crossed with itself", node.position, mend)


def _nothing_to_remove(part: Node) -> InvalidFormula:
    mend = f"For a range of columns, list them or write starts_with('x'). For a difference, write I(a - {label(part)})."
    return syntax_error(f"'{label(part)}' is removed, but is not in the model,", part.position, mend)


def _factors(node: Node) -> list[Node]:
    text = label(node)
    match node:
        case Call("L"):
            return [node.first if steps == 0 else Call("L", (node.first, Literal(steps))) for steps in _lags(node)]
        case Name() | Call():
            return [node]
        case Binary("^", Call("I") as left, right) if constant(right) is not None:
            return [Call("I", (Binary("^", Group(left.first), right),), position=node.position)]
        case Binary("^", left, right) if isinstance(bare(left), Name | Call) and constant(right) is not None:
            return [Call("I", (node,), position=node.position)]
        case Binary("^", left) if isinstance(bare(left), Sum):
            crossed = label(bare(left)).replace("+", "*")
            mend = f"Write I({text}) for the power, or {crossed} for the terms and their interactions."
            raise syntax_error(f"'{text}' has two common readings", node.position, mend)
        case Binary("/", left, right):
            nested = f"{label(left)} + {label(left)}:{label(right)}"
            mend = f"Write I({text}) for the ratio, or {nested} for the nested terms."
            raise syntax_error(f"'{text}' has two common readings", node.position, mend)
        case Binary(operator, left, right) if operator in COMPARISONS or operator == "in":
            if isinstance(left, Name | Call) and (constant(right) is not None or not isinstance(right, Sum | Binary)):
                return [node]
            raise syntax_error("A comparison takes in several terms", node.position, "Put it in I(): I(x > 1).")
        case Literal(str()):
            raise syntax_error(f"{text} is text", node.position, "Put a column name in `backticks`.")
        case Literal():
            raise syntax_error(f"The number {text} is not a term", node.position, "Put arithmetic in I(): I(2 * x).")
    raise syntax_error(f"'{text}' is not a term", node.position, f"Write I({text}).")


def _lags(node: Call) -> range:
    match node.argument(1):
        case Binary(":", left, right):
            first, last = (lag_of(Call("L", (node.first, end), position=node.position)) for end in (left, right))
        case _:
            first = last = lag_of(node)
    _check_count(abs(last - first) + 1)
    step = 1 if last >= first else -1
    return range(first, last + step, step)


def _is_logical(operator: str) -> bool:
    return operator in COMPARISONS or operator.isalpha()


def _check_count(terms: int) -> None:
    if terms > MAX_TERMS:
        raise LimitExceeded(f"The formula expands past the limit of {MAX_TERMS:,} terms. Use fewer.")


def _check_roles(formula: Formula) -> None:
    if (formula.outcome,) in formula.terms + formula.endogenous + formula.instruments:
        raise InvalidFormula(f"The outcome '{label(formula.outcome)}' also stands on the right. Remove it there.")
    exogenous = {frozenset(term) for term in formula.terms + formula.instruments}
    for term in formula.endogenous:
        if frozenset(term) in exogenous:
            raise InvalidFormula(
                f"'{':'.join(map(label, term))}' is listed as endogenous, and also as a regressor or an instrument. "
                "Name it only before the second '~'."
            )
