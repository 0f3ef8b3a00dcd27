"""An estimator written as an expression over the sample: `sum(x) / (n - 1)`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.records import Number
from estimators.data.calendar import Frequency
from estimators.data.column import Column
from estimators.data.table import Data, as_table
from estimators.errors import InvalidFormula, Unbatchable, blame
from estimators.formula.column_functions import is_summary_of_all, summary_of
from estimators.formula.evaluate import Scope
from estimators.formula.functions import FUNCTIONS, Signature
from estimators.formula.ordering import RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Call, Name, label


def _covariance(x: Floats, y: Floats) -> Floats:
    return np.vecdot(x - x.mean(axis=-1, keepdims=True), y - y.mean(axis=-1, keepdims=True)) / (x.shape[-1] - 1)


_OF_TWO: Mapping[str, Callable[..., Floats]] = {
    "cov": _covariance,
    "cor": lambda x, y: _covariance(x, y) / np.sqrt(_covariance(x, x) * _covariance(y, y)),
}
_FUNCTIONS = {
    **FUNCTIONS,
    **dict.fromkeys(_OF_TWO, Signature(("x", "y"), 2)),
}


@dataclass(frozen=True, slots=True)
class StatisticValue:
    term: str
    estimate: Number


def statistic(
    data: Data, expression: str, entity: str | None = None, time: str | None = None, frequency: Frequency | None = None
) -> StatisticValue:
    """One number a sample. `n` counts its rows, variances divide by n - 1, and rows lost to lags are left out."""
    table = as_table(data)
    with blame("expression"):
        values = _Reducing(table, RowSpec(entity=entity, time=time, frequency=frequency)).numbers(
            parse_expression(expression, _FUNCTIONS)
        )
        if values.shape[-1:] not in ((), (1,)):
            raise InvalidFormula("The expression has a value for each row. Reduce it to one, as in mean(x).")
    return StatisticValue("value", np.broadcast_to(values, (*table.batch, 1))[..., 0][()])


class _Reducing(Scope):
    """A reduced value keeps a row axis of length one, so that `x - mean(x)` broadcasts."""

    def name(self, node: Name) -> Column:
        if node.name == "n" and "n" not in self.table.names:
            return Column("number", np.array(float(self.table.rows)), missing=None)
        return super().name(node)

    def call(self, node: Call) -> Column:
        if node.function in _OF_TWO:
            return self._reduce(node, _OF_TWO[node.function])
        return summary_of(self, node) if is_summary_of_all(node) else super().call(node)

    def shift(self, column: Column, steps: int) -> Column:
        return column if column.values.shape[-1:] == (1,) and self.table.rows > 1 else super().shift(column, steps)

    def _reduce(self, node: Call, reducer: Callable[..., Floats]) -> Column:
        shape = (*self.table.batch, self.table.rows)
        arrays, absent = [], np.zeros(shape[-1], dtype=bool)
        for part in filter(None, node.arguments):
            column = self.evaluate(part)
            arrays.append(np.broadcast_to(column.numbers(label(part)), shape))
            if column.missing is not None:
                gaps = np.broadcast_to(column.missing, shape).reshape(-1, shape[-1])
                if (gaps != gaps[0]).any():
                    raise Unbatchable
                absent |= gaps[0]
        if absent.all():
            return Column("number", np.array(np.nan), missing=None)
        kept = [values[..., ~absent] for values in arrays] if absent.any() else arrays
        return Column("number", np.asarray(reducer(*kept))[..., None], missing=None)
