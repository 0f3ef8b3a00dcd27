"""A finished analysis, and the rows that it used."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.data.table import Table
from estimators.formula.design import Design, DesignSpec, build_design
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.terms import parse_formula
from estimators.lazy import lazy
from service.analyses.analysis import Analysis


@dataclass(frozen=True)
class PlotInputs:
    """`table` holds the columns of `define` too. A model's `result` holds its residuals and fitted values."""

    analysis: Analysis
    table: Table | None
    arguments: Mapping[str, Any]
    result: Any

    @property
    def data(self) -> Table:
        assert self.table is not None
        return self.table

    @property
    def level(self) -> float:
        return self.arguments.get("level", 0.95)

    @property
    def selection(self) -> dict[str, Any]:
        """The arguments that pick, order and weigh the rows."""
        names = [field.name for field in dataclasses.fields(SampleSpec)]
        return {name: self.arguments[name] for name in names if name in self.arguments}

    @lazy
    def used(self) -> Bools:
        """Which rows of the table were fitted."""
        return ~np.isnan(self.result.residuals)

    @lazy
    def residuals(self) -> Floats:
        return self.result.residuals[self.used]

    @lazy
    def fitted(self) -> Floats:
        return self.result.fitted[self.used]

    @lazy
    def sample(self) -> Sample:
        return self._narrow(Sample(self.data, SampleSpec(**self.selection), ()))

    @lazy
    def design(self) -> Design:
        """The formula's columns in the rows that were fitted, before any transform of the estimator's."""
        spec = DesignSpec(**self.selection, drop_singletons=False)
        return build_design(self.data, parse_formula(self.arguments["formula"], self.data), spec, narrow=self._narrow)

    def average(self, values: Floats) -> float:
        return np.float64(np.average(values, weights=self.sample.weights))

    def _narrow(self, sample: Sample) -> Sample:
        return sample.narrowed(self.used[sample.rows])
