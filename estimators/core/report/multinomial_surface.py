"""The margins of a multinomial, which has an index for each outcome."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.report.responses import Choice, Mean, Response
from estimators.core.report.surface import Columns, Held, Population, Slope, Surface
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size


class MultinomialSurface(Surface):
    """Its indices are (J, n). Gradients run along the columns for each outcome in turn, but the reference."""

    def __init__(self, mean: Mean, values: Floats, population: Population, spec: Held) -> None:
        super().__init__(mean, values, population, spec)
        # Each column's coefficients, (J, 1), so that they multiply its values as one coefficient would.
        self.coefficients = mean.coefficients(values).T[..., None]

    @lazy
    def index(self) -> Floats:
        check_size(self.coefficients.shape[1], self.x.shape[-1])
        return self.coefficients[..., 0].T @ self.x

    @lazy
    def probabilities(self) -> Floats:
        return special.softmax(self.index, axis=0)

    def of_outcome(self, response: Callable[[Floats], Response]) -> Self:
        # The outcomes share these.
        _ = self.probabilities
        surface = copy.copy(self)
        surface.response = response
        return surface

    def _gradient_of(self, found: Response) -> Floats:
        return self._flat(self._against_columns(found.slope))

    def _against_columns(self, values: Floats) -> Floats:
        """(J, k), of values (J, n)."""
        count = values.shape[-1]
        return values @ self.x.T / count if self.shares is None or count == 1 else (values * self.shares) @ self.x.T

    def _derivative(self, term: str, slopes: Columns) -> Slope:
        """A probability moves with the speed of its own index, less the average speed of them all."""
        check_deadline()
        assert isinstance(self.response, Choice)
        outcome, probabilities = self.response.outcome, self.probabilities
        speeds = self._sum(slopes)
        excess = probabilities * (speeds - (probabilities * speeds).sum(axis=0))
        bend = -excess[outcome] * probabilities - probabilities[outcome] * excess
        bend[outcome] += excess[outcome]
        gradient, pulls = self._against_columns(bend), self.response.among(probabilities).slope
        moved = [j for j, values in slopes.items() if np.any(values)]
        for j in moved:
            gradient[:, j] += [self._average_product(pull, slopes[j]) for pull in pulls]
        return Slope(term, self.average(excess[outcome]), self._flat(gradient), moved)

    def _mean(self, rest: Floats | float, columns: Columns) -> tuple[float, Floats]:
        assert self.response is not None
        found = self.response(np.asarray(rest + self._sum(columns)))
        gradient = self._against_columns(found.slope)
        for j, values in columns.items():
            gradient[:, j] = [self._average_product(pull, values) for pull in found.slope]
        return self.average(found.mean), self._flat(gradient)

    def _flat(self, gradient: Floats) -> Floats:
        assert self.mean.reference is not None
        return np.delete(gradient, self.mean.reference, axis=0).ravel()
