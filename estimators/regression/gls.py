"""Generalised least squares: OLS after a transform that whitens the errors."""

from dataclasses import dataclass, replace
from typing import Literal

from numpy.typing import ArrayLike

from estimators.core.estimator import estimator
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import (
    LinearResult,
    LinearSpec,
    LinearStatistics,
    transformed_model,
    transformed_statistics,
)
from estimators.core.records import Number
from estimators.core.report.reporting import report
from estimators.core.spec import ROW_PARTS
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.design import build_design
from estimators.formula.terms import model_formula
from estimators.notes import Note
from estimators.regression import whitening

_NOT_A_FORECAST = Note(
    "not_a_forecast",
    "Predictions are the mean x'b, and no forecasts: they leave out the last residual. To forecast h periods ahead, "
    "add rho^h times that residual.",
)


@dataclass(frozen=True, kw_only=True)
class GlsSpec(LinearSpec):
    parts = ROW_PARTS

    structure: Literal["heteroskedastic", "ar1", "known"] = "heteroskedastic"
    cochrane_orcutt: bool = False
    error_covariance: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and self.structure != "heteroskedastic":
            message = f"Structure '{self.structure}' mixes the rows, so weights do not apply. Remove them."
            raise InvalidRequest(message, field="weights")
        if self.cochrane_orcutt and self.structure != "ar1":
            raise InvalidRequest("cochrane_orcutt needs structure 'ar1'. Set that.", field="cochrane_orcutt")
        if (self.error_covariance is None) == (self.structure == "known"):
            message = "Structure 'known' and error_covariance go together. Give both, or neither."
            raise InvalidRequest(message, field="error_covariance")
        if self.structure == "known" and (self.cluster or self.vcov not in (None, "classical")):
            message = "A known covariance mixes the rows, so only classical errors apply. Remove vcov and cluster."
            raise InvalidRequest(message, field="vcov")


@dataclass(frozen=True, kw_only=True)
class GlsStatistics(LinearStatistics):
    """Of the whitened model. `rho` is the errors' autocorrelation, found in that many `iterations`."""

    rho: Number | None = None
    iterations: int | None = None


@dataclass(frozen=True, kw_only=True)
class GlsResult(LinearResult):
    """A GLS fit. Residuals, fitted values, predictions and margins are in the data's own units."""

    structure: str
    fit: GlsStatistics


@estimator(GlsSpec)
def gls(table: Table, spec: GlsSpec) -> GlsResult:
    """The linear mean, estimated efficiently under the errors' `structure`, whose scale is always estimated.

    Inference is that of OLS on the whitened rows, t with n - k degrees of freedom, and takes the transform as known.
    """
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec)
    plain = fit_linear(design)
    if spec.error_covariance is not None:
        whitened = whitening.known(design, spec.error_covariance)
    elif spec.structure == "ar1":
        whitened = whitening.autoregressive(plain, cochrane_orcutt=spec.cochrane_orcutt)
    else:
        whitened = whitening.heteroskedastic(plain)
    fit = fit_linear(whitened.design)
    shared = transformed_statistics(fit, design)
    assert shared.log_likelihood is not None
    shared = replace(shared, log_likelihood=shared.log_likelihood + whitened.log_jacobian)
    statistics = GlsStatistics(**vars(shared), rho=whitened.rho, iterations=whitened.iterations)
    model = transformed_model("gls", fit, design, spec).adding(notes=whitened.notes)
    if spec.structure == "ar1":
        model = replace(model, prediction_notes=(_NOT_A_FORECAST,))
    return report(GlsResult, model, spec, structure=spec.structure, fit=statistics)
