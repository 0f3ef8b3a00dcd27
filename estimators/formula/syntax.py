"""The syntax tree of expressions and formulas."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeAlias

from estimators.formula.tokens import syntax_error


@dataclass(frozen=True, slots=True)
class _Located:
    """`typed` is an operator or function as the user spelt it, where that is a synonym: `&` for `and`."""

    position: int | None = field(default=None, compare=False, kw_only=True)
    typed: str | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Literal(_Located):
    """A number or quoted text. `text` is how it was typed."""

    value: int | float | str
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Name(_Located):
    name: str


@dataclass(frozen=True, slots=True)
class Group(_Located):
    """Parentheses, kept so that a term is named as it was typed."""

    inner: "Node"


@dataclass(frozen=True, slots=True)
class Unary(_Located):
    operator: str
    operand: "Node"


@dataclass(frozen=True, slots=True)
class Binary(_Located):
    operator: str
    left: "Node"
    right: "Node"


@dataclass(frozen=True, slots=True)
class Sum(_Located):
    """Parts with their signs. A sum is flat, so a formula of a thousand terms is not a thousand levels deep."""

    parts: tuple[tuple[str, "Node"], ...]


@dataclass(frozen=True, slots=True)
class Items(_Located):
    """A list in brackets."""

    items: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Call(_Located):
    """Arguments stand in the order of the function's parameters; one left out before the last is None."""

    function: str
    arguments: tuple["Node | None", ...]

    def argument(self, index: int) -> "Node | None":
        return self.arguments[index] if index < len(self.arguments) else None

    @property
    def first(self) -> "Node":
        assert self.arguments[0] is not None
        return self.arguments[0]


Node: TypeAlias = Literal | Name | Group | Unary | Binary | Sum | Items | Call

# A field that takes a list of names also takes one name.
Names: TypeAlias = str | Sequence[str]

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The operators of `by=firm`, and of `state[year]`.
BY_SIGN, SLOPES = "by=", ""


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Group(inner) | Unary(_, inner):
            return (inner,)
        case Binary(_, left, right):
            return left, right
        case Sum(parts):
            return tuple(part for _, part in parts)
        case Items(items) | Call(_, items):
            return tuple(item for item in items if item is not None)
    return ()


def with_children(node: Node, rewrite: Callable[[Node], Node]) -> Node:
    """The node with each of its children rewritten."""
    match node:
        case Group(inner):
            return replace(node, inner=rewrite(inner))
        case Unary(_, operand):
            return replace(node, operand=rewrite(operand))
        case Binary(_, left, right):
            return replace(node, left=rewrite(left), right=rewrite(right))
        case Sum(parts):
            return replace(node, parts=tuple((sign, rewrite(part)) for sign, part in parts))
        case Items(items):
            return replace(node, items=tuple(map(rewrite, items)))
        case Call(_, arguments):
            return replace(node, arguments=tuple(item and rewrite(item) for item in arguments))
    return node


def walk(node: Node) -> Iterator[Node]:
    """The node and everything in it, left to right."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(children(current)))


def names_in(node: Node) -> list[str]:
    if isinstance(node, Name):
        return [node.name]
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def is_lag(node: Node) -> bool:
    """Whether it reads other periods."""
    return isinstance(node, Call) and node.function in ("L", "D", "cumsum", "moving_mean")


def bare(node: Node) -> Node:
    """Without outer parentheses."""
    while isinstance(node, Group):
        node = node.inner
    return node


def conjuncts(node: Node) -> list[Node]:
    """The conditions that `and` joins."""
    match bare(node):
        case Binary("and", left, right):
            return conjuncts(left) + conjuncts(right)
    return [node]


def constant(node: Node | None) -> int | float | str | None:
    """The value of a literal, signed or not; None for anything else."""
    match node and bare(node):
        case Literal(value):
            return value
        case Unary("-" | "+" as sign, operand):
            number = constant(operand)
            if isinstance(number, int | float):
                return -number if sign == "-" else number
    return None


def label(node: Node) -> str:
    """How results name an expression: as typed, without spaces or backticks."""
    match node:
        case Literal(value, text):
            return text or repr(value)
        case Name(name):
            return name
        case Group(inner):
            return f"({label(inner)})"
        case Unary(operator, operand):
            operator = node.typed or operator
            return f"not {label(operand)}" if operator == "not" else operator + label(operand)
        case Binary(operator, left, right):
            operator = node.typed or operator
            return label(left) + (f" {operator} " if operator.isalpha() else operator) + label(right)
        case Sum(parts):
            return "".join(sign + label(part) for sign, part in parts).removeprefix("+")
        case Items(items):
            return f"[{','.join(map(label, items))}]"
        case Call("count", (None, by)) if by is not None:
            return f"count({label(by)})"
        case Call(function, arguments):
            return f"{node.typed or function}({','.join('' if item is None else label(item) for item in arguments)})"


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """A term's name as it is matched: `L(y, 1)` is `L(y,1)`."""
    return re.sub(r"[\s`]", "", name)


def combined_parts(node: Node) -> tuple[Node, ...]:
    """The columns that a group combines: `firm^year`."""
    match bare(node):
        case Binary("^" | ":", left, right):
            return combined_parts(left) + combined_parts(right)
        case Call("C") as call:
            return (call.first,)
        case Name() | Call() as column:
            return (column,)
    raise syntax_error(
        f"'{label(node)}' is not a group", node.position, "Name a column, or combine columns as in firm^year."
    )
