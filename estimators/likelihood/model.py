"""A likelihood whose maximum needs no search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.inference.lr_lm import Bounds
from estimators.core.optimise.maximiser import Point


@dataclass(frozen=True)
class ClosedForm:
    """A likelihood whose maximum has a closed form: `values` (..., k) for the `names`, NaN where a term was dropped.

    The functions take r working parameters, which are `parameters` (..., r) at the maximum and move the values by
    `mapping` (..., k, r). `at` gives the log-likelihood with its expected information, and `observed` the negative
    Hessian. `scores` gives each row's score, before its weight, with the map (..., l, r) to the working parameters.
    The last parameter lies between zero and `ceiling`, and the others are free. `null` gives the maximum with all
    slopes zero.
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
    null: Callable[[], Floats] | None = None

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.names[-1], self.ceiling)
