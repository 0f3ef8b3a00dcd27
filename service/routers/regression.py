"""/v1/regression"""

from estimators import regression
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import regression as schemas

ANALYSES = (
    Analysis("regression/ols", schemas.OlsRequest, regression.ols),
    Analysis("regression/iv", schemas.IvRequest, regression.iv),
    Analysis("regression/diagnostics", schemas.DiagnosticsRequest, regression.diagnostics),
    Analysis("regression/gls", schemas.GlsRequest, regression.gls),
    Analysis("regression/quantile", schemas.QuantileRequest, regression.quantile),
    Analysis("regression/nonlinear", schemas.NonlinearRequest, regression.nonlinear),
)

router = analysis_router("regression", ANALYSES)
