"""What a model of this topic hands over to be reported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.optimise.maximiser import Point
from estimators.errors import InvalidRequest


@dataclass(frozen=True)
class Model:
    """A likelihood whose maximum has a closed form: `values` (..., k) for the `names`, NaN where a term was dropped.

    The functions take r working parameters, which are `parameters` (..., r) at the maximum and move the values by
    `mapping` (..., k, r). `at` gives the log-likelihood with its expected information, and `observed` the negative
    Hessian. `scores` gives each row's score, before its weight, with the map (..., l, r) to the working parameters.
    The last parameter lies between zero and `ceiling`, and the others are free.
    """

    names: Sequence[str]
    values: Floats
    parameters: Floats
    mapping: Floats
    at: Callable[[Floats], Point]
    observed: Callable[[Floats], Floats]
    scores: Callable[[], tuple[View, Floats]]
    total_weight: Floats
    ceiling: float = np.inf

    def admit(self, start: Floats, free: Floats, hypothesis: str) -> Floats:
        """Where the restrictions leave the last parameter free, put it back at its estimate if it has strayed."""
        estimate, along = self.parameters[..., -1], free[..., -1, :]
        # A null on the boundary is reached only to rounding.
        outside = (start[..., -1] <= 1e-13 * estimate) | (start[..., -1] >= self.ceiling * (1 - 1e-15))
        if not outside.any():
            return start
        room = np.vecdot(along, along)
        if (outside & ~(room * self.total_weight > (1e-10 * estimate) ** 2)).any():
            raise self.outside(f"'{hypothesis}'", "hypotheses")
        amount = np.divide(estimate - start[..., -1], room, out=np.zeros_like(room), where=outside)
        return start + (free @ along[..., None])[..., 0] * amount[..., None]

    def outside(self, what: str, field: str) -> InvalidRequest:
        bounds = "above 0" if self.ceiling == np.inf else f"strictly between 0 and {self.ceiling:g}"
        return InvalidRequest(f"{what} lies outside the parameter space. Keep {self.names[-1]} {bounds}.", field=field)
