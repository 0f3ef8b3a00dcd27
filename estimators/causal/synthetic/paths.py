"""The synthetic path of some treated entities, and its placebos."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.synthetic.simplex import simplex_weights

# A gap this small beside the outcomes that make it is rounding.
_ROUNDING = 1e-13
# Fits, or ratios of them, that differ by less than this share are tied.
_TIE = 1e-9
_DRAWS = 200


@dataclass(frozen=True)
class Synthetic:
    """`gaps` (T,) are `treated` less the synthetic path, and `start` is the first treated period among them."""

    entity_weights: Floats
    time_weights: Floats | None
    treated: Floats
    gaps: Floats
    start: int

    @classmethod
    def of(cls, treated: Floats, controls: Floats, start: int, *, did: bool) -> "Synthetic":
        """From the outcomes of the `treated` (N1, T) and the `controls` (N0, T).

        Under `did`, both sets of weights have an intercept (Arkhangelsky and others, 2021).
        """
        target, time_weights = treated.mean(axis=0), None
        differences = controls - target
        earlier = differences[:, :start]
        if did:
            changes = np.diff(controls[:, :start])
            noise = float(changes.std(ddof=1)) if changes.size > 1 else 0.0
            ridge = (len(treated) * (len(target) - start)) ** 0.25 * noise * math.sqrt(start)
            weights = simplex_weights(_centred(earlier.T, controls), ridge)
            later = controls[:, start:].mean(axis=1, keepdims=True)
            time_weights = simplex_weights(_centred(controls[:, :start] - later, controls))
        else:
            weights = simplex_weights(earlier.T)
        gaps = -weights @ differences
        if time_weights is not None:
            gaps -= time_weights @ gaps[:start]
        gaps[np.abs(gaps) <= _ROUNDING * (weights @ np.abs(controls) + np.abs(target)).max()] = 0
        if np.abs(gaps[:start]).max() <= _TIE * np.ptp(earlier, axis=1).mean():
            gaps[:start] = 0
        return cls(weights, time_weights, target, gaps, start)

    @property
    def effect(self) -> float:
        return float(self.gaps[self.start :].mean())

    @property
    def pre_rmse(self) -> float:
        return _root_mean_square(self.gaps[: self.start])

    @property
    def post_rmse(self) -> float:
        return _root_mean_square(self.gaps[self.start :])

    @property
    def ratio(self) -> float:
        """After an exact fit, any later gap is as extreme as can be."""
        if self.pre_rmse == 0:
            return math.inf if self.post_rmse else 0.0
        return self.post_rmse / self.pre_rmse


class Placebos(NamedTuple):
    """The effect and the ratio of RMSEs of each."""

    effects: Floats
    ratios: Floats

    @classmethod
    def of(cls, controls: Floats, groups: Iterable[Ints], start: int, *, did: bool) -> "Placebos":
        """The method, rerun on the controls alone with each group of them as the treated."""
        fits = (Synthetic.of(controls[group], np.delete(controls, group, axis=0), start, did=did) for group in groups)
        return cls(*np.array([(fit.effect, fit.ratio) for fit in fits]).reshape(-1, 2).T)

    def p_value(self, ratio: float) -> float:
        """The share of the placebos and the treated whose ratio is at least the treated's."""
        if not len(self.ratios):
            return math.nan
        return (int(np.count_nonzero(self.ratios >= ratio * (1 - _TIE))) + 1) / (len(self.ratios) + 1)


def placebo_groups(controls: Floats, size: int, draws: int | None, seed: int) -> Iterable[Ints]:
    """The controls that play the treated in each placebo. One treated entity is played by each control in turn."""
    if len(controls) <= size:
        return ()
    # In the order of their outcomes, so that the draws do not depend on what the entities are called.
    order, generator = np.lexsort(controls.T), np.random.default_rng(seed)
    if size == 1:
        return generator.permutation(order)[:draws, None]
    return (generator.choice(order, size, replace=False) for _ in range(_DRAWS if draws is None else draws))


def _centred(gaps: Floats, outcomes: Floats) -> Floats:
    """Each column less its mean. Where paths are parallel only rounding is left, and it must not choose the weights."""
    centred = gaps - gaps.mean(axis=0)
    return centred if np.abs(centred).max() > _ROUNDING * np.abs(outcomes).max() else np.zeros_like(centred)


def _root_mean_square(values: Floats) -> float:
    return math.sqrt(values @ values / len(values))
