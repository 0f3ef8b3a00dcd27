"""/v1/time-series"""

from estimators import time_series
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import estimates, forecasts, responses, series
from service.render.plots.kinds import MODEL
from service.schemas import forecasting, multivariate
from service.schemas import time_series as schemas

ANALYSES = (
    Analysis(
        "time-series/distributed-lag",
        schemas.DistributedLagRequest,
        time_series.distributed_lag,
        (series.lag_distributions, *MODEL),
    ),
    Analysis(
        "time-series/multipliers", schemas.MultipliersRequest, time_series.multipliers, (series.given_multipliers,)
    ),
    Analysis("time-series/arma-process", schemas.ArmaProcessRequest, time_series.arma_process, (series.process,)),
    Analysis(
        "time-series/arima",
        forecasting.ArimaRequest,
        time_series.arima,
        (forecasts.forecast, estimates.coefficients, series.innovations, forecasts.backtest),
    ),
    Analysis("time-series/garch", forecasting.GarchRequest, time_series.garch, (forecasts.volatility,)),
    Analysis("time-series/correlogram", schemas.CorrelogramRequest, time_series.correlogram, (series.correlogram,)),
    Analysis("time-series/unit-root", schemas.UnitRootRequest, time_series.unit_root),
    Analysis("time-series/error-correction", schemas.ErrorCorrectionRequest, time_series.error_correction),
    Analysis("time-series/var", multivariate.VarRequest, time_series.var, (responses.grid, responses.forecasts)),
    Analysis("time-series/vecm", multivariate.VecmRequest, time_series.vecm, (responses.grid, responses.forecasts)),
    Analysis(
        "time-series/local-projection",
        multivariate.LocalProjectionRequest,
        time_series.local_projection,
        (responses.projection,),
    ),
)

router = analysis_router("time-series", ANALYSES)
