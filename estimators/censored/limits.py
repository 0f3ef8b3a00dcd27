"""The limits of a Tobit, and which rows are censored at them."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from estimators.arrays import Floats
from estimators.censored.fields import column_or_expression
from estimators.core.report.censoring import Limit
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, blame
from estimators.formula.design import SINGLE_ROUNDING, Design
from estimators.formula.syntax import Call, Name, Node, bare, names_in
from estimators.formula.syntax import Literal as Constant
from estimators.notes import Note, counted


def read_limit(table: Table, name: str, given: float | str | None) -> Node | None:
    if isinstance(given, str) and given not in table:
        # A form sends its numbers as text.
        with suppress(ValueError):
            given = float(given)
    if given is None or isinstance(given, str):
        return None if given is None else column_or_expression(table, given, name)
    if not math.isfinite(given):
        raise InvalidRequest(f"{name} is not finite. For no limit on that side, leave it out.", field=name)
    return Constant(float(given))


def limit_values(design: Design, name: str, node: Node | None) -> Limit:
    if node is None:
        return None
    if isinstance(node, Constant) and isinstance(node.value, float):
        return node.value
    with blame(name):
        return design.sample.numbers(node)


def censor(design: Design, lower: Limit, upper: Limit) -> Floats:
    """Hold the design's outcome between the limits. Returns -1 for a row at the lower one, and 1 at the upper."""
    if lower is not None and upper is not None and (crossed := np.greater_equal(lower, upper)).any():
        if crossed.ndim == 0:
            raise InvalidRequest(f"lower is {lower:g} and upper is {upper:g}. Put lower below upper.", field="lower")
        row = design.sample.first_row(crossed)
        message = f"lower is not below upper in row {row}. Correct the limits, or leave such rows out with where."
        raise InvalidData(message, field="lower", row=row)
    y, side = design.y, np.zeros(design.sample.size)
    for sign, limit in ((-1, lower), (1, upper)):
        if limit is not None:
            slack = _slack(design, limit)
            beyond = y <= limit + slack if sign < 0 else y >= limit - slack
            side += sign * beyond
            np.copyto(y, limit, where=beyond)
    return side


def _slack(design: Design, limit: Floats | float) -> Floats:
    """How far rounding may leave an outcome from its limit. A float32 misses 0.1, and so does what is made of it."""
    outcome = bare(design.formula.outcome)
    single = any(design.sample.whole(Name(name)).single_precision for name in names_in(outcome))
    rounding = max(design.rounding[-1], SINGLE_ROUNDING if single else 0.0)
    # A logarithm turns a relative error into an absolute one.
    logged = isinstance(outcome, Call) and outcome.function in ("log", "ln")
    return np.asarray(rounding * (np.abs(limit) + logged))


def unreached_limits(design: Design, side: Floats, lower: Limit, upper: Limit) -> Iterator[Note]:
    """A limit that was rounded, or given on another scale, censors nothing and leaves least squares."""
    for sign, name, limit in ((-1, "lower", lower), (1, "upper", upper)):
        if limit is not None and not (side == sign).any():
            word, extreme = ("least", design.y.min()) if sign < 0 else ("greatest", design.y.max())
            rows = counted(design.count(design.y == extreme), "row")
            message = (
                f"No row is censored at {name}. The {word} '{design.names[-1]}' is {extreme:.15g}, in {rows}. If that "
                f"is the limit, give it as {name}, with all its digits."
            )
            yield Note("limit_not_reached", message)
