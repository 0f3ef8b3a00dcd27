"""Functions of one row's values."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import special

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import MILLISECONDS_A_DAY, PLAIN, Column, Kind, Traits, level_text
from estimators.data.comparison import Operand, find_date, on_common_labels
from estimators.data.groups import factorize
from estimators.data.labels import in_calendar_order
from estimators.formula.syntax import Call, Items, Literal, Node, bare, constant, label
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_MOST_DIGITS = 22


def _polygamma(x: Floats, order: Floats) -> Floats:
    """scipy counts up from a negative argument one at a time, so a wild trial step would never come back."""
    return special.digamma(x) if order == 0 else special.polygamma(int(order), np.where(x < -100, np.nan, x))


# Not in the grammar: `polygamma`, for the derivatives of lgamma(), and the last two, for log(normal_cdf()) in its tail.
ELEMENTWISE: Mapping[str, Callable[..., Floats]] = {
    **{
        name: getattr(np, name)
        for name in ("log", "exp", "sqrt", "abs", "sign", "floor", "ceil", "log1p", "sin", "cos")
    },
    "asinh": np.arcsinh,
    "lgamma": special.gammaln,
    "polygamma": _polygamma,
    "normal_cdf": special.ndtr,
    "normal_pdf": lambda x: np.exp(-0.5 * x * x) / _ROOT_TWO_PI,
    "normal_quantile": special.ndtri,
    "log_normal_cdf": special.log_ndtr,
    "inverse_mills": lambda x: 2 / (_ROOT_TWO_PI * special.erfcx(-x / np.sqrt(2))),
}
# The parts that each kind of period has.
_OF_PERIODS = {
    "year": ("year",),
    "half": ("year",),
    "stata_week": ("year",),
    "quarter": ("year", "quarter"),
    "month": ("year", "quarter", "month"),
    "day": ("year", "quarter", "month", "day", "weekday"),
}


def rounding(node: Call) -> Callable[[Floats], Floats]:
    """Halves go away from zero. So does 2.675, though its double lies just below the half."""
    digits = 0 if node.argument(1) is None else constant(node.argument(1))
    if not (isinstance(digits, int) and abs(digits) <= _MOST_DIGITS):
        raise syntax_error(f"digits is not a whole number up to {_MOST_DIGITS}", node.position, "Write round(x, 2).")
    up, down = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)

    def rounded(values: Floats) -> Floats:
        scaled = np.abs(values) * up / down
        whole = np.floor(scaled)
        whole = whole + (scaled - whole >= 0.5 - (2 * np.spacing(scaled) if digits > 0 else 0))
        # Adding zero turns -0.0 into 0.0.
        return np.where(
            scaled < 2**49,
            np.copysign(whole * down / up, values) + 0.0,
            values if digits > 0 else np.round(values, digits),
        )

    return rounded


def date_part(node: Call, column: Column) -> Column:
    """By the local clock."""
    operand, period = Operand(label(node.first), column), column.traits.period
    if not operand.timed:
        if column.fault is not None:
            raise column.fault.error(operand.name)
        raise operand.error(
            f"{node.function}() takes dates, and '{operand.name}' holds none. Set its type in read.types."
        )
    if period is not None and node.function not in _OF_PERIODS.get(period, ()):
        raise operand.error(f"'{operand.name}' holds periods that have no one {node.function}. Use a column of dates.")
    stamps = np.rint(np.nan_to_num(operand.days, posinf=0, neginf=0) * MILLISECONDS_A_DAY).astype(np.int64)
    return Column("number", _part(node.function, stamps) + 0 * operand.days, missing=column.missing)


def _part(name: str, stamps: Ints) -> Ints:
    days = stamps // MILLISECONDS_A_DAY
    if name == "hour":
        return stamps % MILLISECONDS_A_DAY // 3_600_000
    if name == "weekday":
        # 1 January 1970 was a Thursday.
        return (days + 3) % 7 + 1
    codes, distinct = factorize(np.ravel(days).astype(np.float64))
    dates = distinct.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    count = months.astype(np.int64)
    parts = {"year": count // 12 + 1970, "quarter": count % 12 // 3 + 1, "month": count % 12 + 1}
    values: Ints = parts.get(name, (dates - months).astype(np.int64) + 1)[codes].reshape(stamps.shape)
    return values


def banded(node: Call, column: Column) -> Column:
    """`cut`: a category in the order of its bands, each closed on the left."""
    items = node.argument(1)
    assert isinstance(items, Items)
    breaks, operand = [constant(item) for item in items.items], Operand(label(node.first), column)
    given = [value for value in breaks if value is not None]
    places = [find_date(column, value) if isinstance(value, str) and operand.timed else value for value in given]
    numbers = [place for place in places if isinstance(place, int | float)]
    if len(numbers) < len(breaks) or any(low >= high for low, high in itertools.pairwise(numbers)):
        mend = "Write rising numbers, or dates in quotes: cut(age, [18, 30, 65])."
        raise syntax_error("The breaks do not rise, or are not constants", items.position, mend)
    values = np.zeros(column.values.shape)
    for value in given:
        check_deadline()
        values += operand.against(">=", value)
    texts, joint = list(map(level_text, given)), " to " if operand.timed else "-"
    labels = [f"<{texts[0]}", *(joint.join(pair) for pair in itertools.pairwise(texts)), f">={texts[-1]}"]
    traits = Traits(case="exact", scale=tuple(map(float, range(len(labels)))))
    return Column("text", values, labels, missing=column.missing, traits=traits)


def with_quoted_dates(operands: Sequence[tuple[Node, Column]]) -> list[tuple[Node, Column]]:
    """Text in quotes is a date where it stands beside dates, or beside only other such text."""
    quoted = [isinstance(constant(node), str) for node, _ in operands]
    like = next((column for _, column in operands if column.kind == "date"), None)
    if not any(quoted) or (like is None and not all(quoted)):
        return list(operands)
    like = like or Column("date", np.empty(0))

    def read(node: Node, column: Column) -> Column:
        text = constant(node)
        days = find_date(like, text) if isinstance(text, str) else None
        return column if days is None else like.holding(np.array(float(days)), missing=None)

    return [(node, read(node, column)) for node, column in operands]


def chosen(test: Column, yes: tuple[Node, Column], no: tuple[Node, Column]) -> Column:
    """`ifelse`. A branch that is only `missing` takes the other's type."""
    one, other = _typed_like(yes[1], no[1]), _typed_like(no[1], yes[1])
    if "date" in (one.kind, other.kind):
        (_, one), (_, other) = with_quoted_dates([(yes[0], one), (no[0], other)])
    labels = None
    if one.labels is other.labels is not None:
        labels, first, second = one.labels, one.values, other.values
    elif one.kind == other.kind == "text":
        labels, first, second = on_common_labels(one, other)
    else:
        sides = (yes[0], one), (no[0], other)
        first, second = (side.local if side.kind == "date" else numbers_of(part, side) for part, side in sides)
    values = np.where(test.values == 1, first, np.where(test.values == 0, second, np.nan))
    missing = test.missing
    for truth, branch in ((1, one), (0, other)):
        if branch.missing is not None:
            missing = either(missing, branch.missing & (test.values == truth))
    kind = one.kind if one.kind == other.kind else "number"
    if one.offsets is not None and other.offsets is not None:
        zoned = Column.zoned(values, np.where(test.values == 1, one.offsets, other.offsets))
        return Column(kind, zoned.values, missing=missing, traits=zoned.traits, offsets=zoned.offsets)
    if labels is one.labels is not None:
        return Column(kind, values, labels, one.fault, missing, one.traits)
    return in_calendar_order(Column(kind, values, labels, missing=missing, traits=_chosen_traits(kind, one, other)))


def _typed_like(column: Column, other: Column) -> Column:
    absent = column.values.ndim == 0 and column.missing is not None and bool(column.missing.all())
    return other.holding(column.values, column.missing) if absent and column.kind == "number" else column


def _chosen_traits(kind: Kind, yes: Column, no: Column) -> Traits:
    """The traits of `ifelse`. A constant takes on those of the other branch."""
    sides = [side for side in (yes, no) if side.values.ndim]
    if kind == "number" and any(side.kind == "date" or side.traits.from_dates for side in sides):
        return Traits(from_dates=True)
    if kind == "text":
        return Traits(case=sides[0].traits.case if sides else "exact")
    if kind == "date":
        return yes.traits if yes.traits == no.traits else PLAIN
    merged = next((side.traits.merged for side in sides if side.traits.merged), None)
    return Traits(merged=merged, float32=bool(sides) and all(side.traits.float32 for side in sides))


def numbers_of(node: Node, column: Column) -> Floats:
    if column.labels is None:
        return column.values
    if isinstance(bare(node), Literal):
        raise syntax_error(
            f"The text {label(node)} stands where a number belongs",
            node.position,
            "Put a column name in `backticks`, and write a number without quotes.",
        )
    return column.numbers(label(node))


def either(first: Bools | None, second: Bools | None) -> Bools | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second
