"""What a plot is drawn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.report.fit import Fit
from estimators.formula.design import Design
from estimators.formula.sample import Sample


@dataclass(frozen=True)
class PlotInputs:
    """A result and, if it is a model's, the fit behind it."""

    result: Any

    @property
    def level(self) -> float:
        return (self.result.heading or {}).get("level", 0.95)

    @property
    def fit(self) -> Fit:
        return self.result.source

    @property
    def design(self) -> Design:
        return self.fit.design

    @property
    def sample(self) -> Sample:
        return self.design.sample

    @property
    def fitted(self) -> Floats:
        return self.fit.rows.fitted

    @property
    def residuals(self) -> Floats:
        return self.fit.rows.residuals

    def average(self, values: Floats) -> float:
        return np.float64(np.average(values, weights=self.sample.weights))
