"""The jump at given bandwidths, with Calonico, Cattaneo and Titiunik's (2014) robust bias correction."""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.causal.regression_discontinuity.local import CANCELLED, Kernel, Window, adjustment, ratio_gradient
from estimators.causal.regression_discontinuity.sides import Side, on_each
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.estimates import Estimates, row_norms

_TERMS = ("conventional", "robust")
# The yardstick of an error, as a share of what it would be if the outcome were all noise.
_YARDSTICK = 1e-3


class Limit:
    """The limit of any outcome at the cutoff, from one side. `smoothers` (2, n) give it as fitted, and less its bias.

    The bias is that of the first power left out, whose coefficient comes from a polynomial of one more order.
    """

    def __init__(self, side: Side, bandwidth: float, bias_bandwidth: float, order: int, shape: Kernel) -> None:
        self.order = order
        self.window = Window(side, bandwidth, shape, order + 1, wider=bias_bandwidth)
        self._for_bias = Window(side, bias_bandwidth, shape, order + 1, wider=bandwidth)
        plain = self.window.smoother(order, 0)
        leak = plain @ self.window.powers[order + 1]
        self.smoothers = np.stack((plain, plain - leak * self._for_bias.smoother(order + 1, order + 1)))

    def root(self, outcome: Floats) -> Floats:
        """(2, 2): a root of the two limits' covariance."""
        window, order = self.window, self.order
        errors = window.errors(order, outcome)
        plain = window.scores(order, self.smoothers[0], errors)
        if window.side.clusters is not None:
            errors = self._for_bias.errors(order + 1, outcome)
        return triangle(View.of(np.stack((plain, window.scores(order + 1, self.smoothers[1], errors)))))


class Jump:
    """`combinations` (r, m) of the values give any treatment and the outcome, net of the covariates."""

    def __init__(self, limits: Sequence[Limit], covariates: int) -> None:
        self.limits = limits
        self.combinations, self.collinear = adjustment([limit.window for limit in limits], limits[0].order, covariates)
        left, right = (limit.window.values @ limit.smoothers.T for limit in limits)
        self._jumps = right - left

    @property
    def treatment_jumps(self) -> bool:
        terms = sum(np.abs(limit.smoothers[0]) @ np.abs(limit.window.values[-2]) for limit in self.limits)
        side = self.limits[0].window.side
        return bool(
            abs(self.combinations[0] @ self._jumps[:, 0])
            > CANCELLED * terms + side.rounding[-2] * abs(side.centres[-2])
        )

    def first_stage(self) -> Estimates:
        return self._estimates(self.combinations[0] @ self._jumps, self.combinations[0])

    def effect(self) -> Estimates:
        """In a fuzzy design, the ratio of two jumps. Its bias and its error are those of its linear approximation."""
        if len(self.combinations) == 1:
            return self._estimates(self.combinations[0] @ self._jumps, self.combinations[0])
        treatment, outcome = self.combinations @ self._jumps[:, 0]
        mix = ratio_gradient(self.combinations, treatment, outcome)
        return self._estimates(outcome / treatment + mix @ (self._jumps - self._jumps[:, :1]), mix)

    def _estimates(self, values: Floats, mix: Floats) -> Estimates:
        def parts(side: Side) -> tuple[Floats, Floats]:
            limit = self.limits[side.sign > 0]
            size = np.abs(mix) @ np.abs(limit.window.values).mean(axis=1)
            return limit.root(mix @ limit.window.values), size * row_norms(limit.smoothers)

        roots, sizes = zip(*on_each(parts, [limit.window.side for limit in self.limits]), strict=True)
        return Estimates(_TERMS, values, np.hstack(roots), reference=_YARDSTICK * np.diag(np.hypot(*sizes)))
