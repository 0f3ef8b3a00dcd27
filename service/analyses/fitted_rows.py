"""What a table says of a fit that its result does not. It takes the rows, so it is kept when a model is stored."""

from contextlib import suppress
from typing import Any

import numpy as np

from estimators.core.records import Role, fields_with
from estimators.errors import InvalidData
from estimators.formula.syntax import constant, label


def absorbed_in(result: Any) -> list[str]:
    """Also the effects that an analysis adds by itself."""
    fit = getattr(result, "source", None)
    return [] if fit is None else [*fit.eliminated, *(effect.name for effect in fit.design.effects)]


def outcome_means(result: Any) -> dict[str, float]:
    """Over the rows used, with the user's weights. Text has no mean."""
    fit = getattr(result, "source", None)
    if fit is None:
        return {}
    design = fit.design
    # A result that is made of several, as a system is of its equations, has each outcome among its columns.
    parts = (getattr(result, name) for name in fields_with(type(result), Role.SILENT))
    names = [member.outcome for part in parts if isinstance(part, list | tuple) for member in part]
    outcomes = {name: design.matrix[design.names.index(name)] for name in names if name in design.names}
    node = design.formula.outcome
    if not names and constant(node) is None and design.sample.whole(node).kind != "text":
        with suppress(InvalidData):
            outcomes[label(node)] = design.sample.numbers(node)
    return {name: float(np.average(values, weights=design.sample.weights)) for name, values in outcomes.items()}
