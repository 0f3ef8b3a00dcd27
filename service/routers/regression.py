"""/v1/regression"""

from estimators import regression
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import curves
from service.render.plots.kinds import LINEAR, MODEL
from service.schemas import regression as schemas

ANALYSES = (
    Analysis("regression/ols", schemas.OlsRequest, regression.ols, LINEAR),
    Analysis("regression/iv", schemas.IvRequest, regression.iv, LINEAR),
    Analysis("regression/diagnostics", schemas.DiagnosticsRequest, regression.diagnostics, LINEAR),
    Analysis("regression/gls", schemas.GlsRequest, regression.gls, LINEAR),
    Analysis("regression/quantile", schemas.QuantileRequest, regression.quantile, LINEAR),
    Analysis("regression/nonlinear", schemas.NonlinearRequest, regression.nonlinear, (curves.nonlinear_curve, *MODEL)),
)

router = analysis_router("regression", ANALYSES)
