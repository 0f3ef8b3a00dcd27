"""The functions of the expression language: what each takes, and which kind it is."""

from collections.abc import Mapping
from typing import NamedTuple

from estimators.formula.syntax import Call, Node, walk

BY = "by"


class Signature(NamedTuple):
    """A `variadic` function takes its last parameter any number of times. `by` must be given by name."""

    parameters: tuple[str, ...]
    required: int
    variadic: bool = False


SMOOTH = (
    "log",
    "exp",
    "sqrt",
    "abs",
    "log1p",
    "asinh",
    "sin",
    "cos",
    "lgamma",
    "normal_cdf",
    "normal_pdf",
    "normal_quantile",
)
DATE_PARTS = ("year", "quarter", "month", "day", "weekday", "hour")
# These give one value for a group of rows. The others of a column set each row against its group.
SUMMARIES = ("mean", "sum", "sd", "var", "min", "max", "median", "count", "quantile")
OF_A_COLUMN = (*SUMMARIES, "rank", "standardize", "winsorize", "ntile")
# They move in jumps, so their derivative says nothing.
STEPS = ("is_missing", "round", "floor", "ceil", "sign", "cut", "ntile", *DATE_PARTS)

FUNCTIONS: Mapping[str, Signature] = {
    **dict.fromkeys(
        ("I", "ln", "is_missing", "floor", "ceil", "sign", "cumsum", *SMOOTH, *DATE_PARTS), Signature(("x",), 1)
    ),
    "round": Signature(("x", "digits"), 1),
    **dict.fromkeys(("least", "greatest", "coalesce"), Signature(("a", "b"), 2, variadic=True)),
    "ifelse": Signature(("test", "yes", "no"), 3),
    "cut": Signature(("x", "breaks"), 2),
    **dict.fromkeys(OF_A_COLUMN, Signature(("x", BY), 1)),
    "count": Signature(("x", BY), 0),
    **dict.fromkeys(("quantile", "winsorize"), Signature(("x", "p", BY), 2)),
    "ntile": Signature(("x", "k", BY), 2),
    **dict.fromkeys(("L", "D"), Signature(("x", "lag"), 1)),
    "moving_mean": Signature(("x", "periods"), 2),
    **dict.fromkeys(("C", "factor"), Signature(("x", "ref"), 1)),
    "starts_with": Signature(("text",), 1),
}


def is_of_a_column(node: Node) -> bool:
    return isinstance(node, Call) and node.function in OF_A_COLUMN


def column_calls(node: Node) -> list[Call]:
    return [part for part in walk(node) if isinstance(part, Call) and part.function in OF_A_COLUMN]
