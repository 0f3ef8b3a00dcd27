"""The part `rows`: a row for each of the input's, with all that a result says of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from estimators.core.display.flat import Rectangle, row_outputs
from estimators.core.report.prediction import copied_columns
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.syntax import Names, as_names

ROWS = "rows"
_PER_ROW = ("residuals", "fitted")


def asking_for_rows(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with the residuals and fitted values included if the estimator has them."""
    parts = getattr(getattr(function, "spec", None), "parts", ())
    per_row = [name for name in _PER_ROW if name in parts]
    return {**arguments, "include": [*as_names(arguments.get("include", ())), *per_row]} if per_row else {**arguments}


def as_asked(record: Any, include: Names) -> Any:
    """A result, less what `asking_for_rows` added to `include`."""
    if isinstance(record, list | tuple):
        return [as_asked(item, include) for item in record]
    unasked = {name: None for name in _PER_ROW if name not in as_names(include) and hasattr(record, name)}
    equations = {"equations": as_asked(record.equations, include)} if hasattr(record, "equations") else {}
    return replace(record, **unasked, **equations) if unasked or equations else record


def rows_part(result: Any, table: Table | None, keep: Names) -> Rectangle:
    outputs = dict(sorted(row_outputs(result), key=lambda output: output[0] != "fitted"))
    if table is None or not outputs:
        raise InvalidRequest("This analysis has no output for each row. Choose another part.", field="part")
    # The fit's own table has the defined columns too.
    fit = getattr(result, "source", None)
    copied = copied_columns(table if fit is None else fit.design.sample.table, keep)
    if clash := copied.keys() & {"row", *outputs}:
        raise InvalidRequest(f"The rows have their own column '{min(clash)}'. Rename yours.", field="keep")
    return {"row": np.arange(1, table.rows + 1), **copied, **outputs}
