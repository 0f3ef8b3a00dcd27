"""What a model hands over to get its covariances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.trends import Trends
from estimators.core.algebra.view import View
from estimators.core.records import Number


@dataclass(frozen=True, slots=True)
class Scores:
    """Row i moves the k estimates by `basis @ whitener' @ view[:, i] * multipliers[i]`, times its weight.

    `basis` (..., k, r) is a root of the bread: of (X'WX)^-1, or the inverse information. `whitener` (..., l, r) takes
    the view's l columns to those r directions; with the view holding the scores themselves, it equals `basis`.
    `multipliers` (..., n) are residuals, or None for ones. The classical covariance is the bread times `sigma` squared,
    which is NaN after a perfect fit. `parameters` counts absorbed effects and their `trends` too. A `linear`
    model uses t and the linear small-sample factors. `refit` gives the jackknife's changes
    where the scores alone cannot. `outcome_unit` is the size of an outcome whose units the information grows with.
    Scores that are not `corrected` get no small-sample factor.
    """

    view: View
    multipliers: Floats | None
    whitener: Floats
    basis: Floats
    parameters: int
    sigma: Number = 1.0
    outcome_unit: Number = 1.0
    linear: bool = False
    trends: Trends | None = None
    refit: Callable[[], tuple[Floats, Floats | None]] | None = None
    corrected: bool = True

    @classmethod
    def of_influence(cls, influence: Floats, size: float) -> "Scores":
        """`influence` (k, n) is what each row adds to the estimates, its weight included, so their design has none.

        An error that is only the rounding of numbers of this `size` counts as zero.
        """
        identity = np.eye(len(influence))
        return cls(View.of(influence), None, identity, identity, len(identity), 1e-7 * size, corrected=False)

    def weighted(self, weights: Floats | None) -> Floats:
        multipliers = np.ones(self.view.rows) if self.multipliers is None else self.multipliers
        return multipliers if weights is None else multipliers * weights
