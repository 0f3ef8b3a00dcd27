"""The result that models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from estimators.core.display.result import Result
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import (
    INTERNAL,
    BetweenTerms,
    ByRow,
    Facts,
    Listing,
    Margin,
    ResidualByRow,
    Rows,
    Silent,
    Test,
    VcovInfo,
)
from estimators.core.report.fit import BootstrapInfo, EffectLevel, Fit
from estimators.core.report.model import Model, Predictions
from estimators.core.report.prediction import Prediction
from estimators.core.spec import OnInvalid
from estimators.data.table import Data
from estimators.formula.syntax import Names
from estimators.lazy import lazy
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class FittedResult(Result):
    """A result that keeps its fit, and so the rows that it was fitted on. Its `model` holds none, nor does a pickle."""

    source: Fit | None = field(metadata=INTERNAL, repr=False, compare=False)
    estimates: Estimates = field(metadata=INTERNAL, repr=False)
    bootstrap: BootstrapInfo | None = None

    @lazy
    def model(self) -> Model:
        assert self.source is not None
        heading = self.heading or {}
        return self.source.model(heading.get("level", 0.95), heading.get("alternative", "two_sided"))

    def predict(
        self, data: Data, *, keep: Names = (), on_invalid: OnInvalid = "refuse", level: float | None = None
    ) -> Predictions:
        """The mean at each row of new data. See `Model.predict`."""
        return self.model.predict(data, keep=keep, on_invalid=on_invalid, level=level)

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, **vars(self), "source": None}


@dataclass(frozen=True, kw_only=True)
class ModelResult(FittedResult):
    """What every fitted model reports."""

    method: str
    nobs: int
    df_residual: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    margins: Listing[Margin] | None = None
    predictions: Listing[Prediction] | None = None
    covariance: BetweenTerms | None = None
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None
    effects: Mapping[str, Listing[EffectLevel]] | None = None
    notes: Sequence[Note]
