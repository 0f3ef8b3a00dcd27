"""/v1/panel"""

from estimators import panel
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import estimates, residuals
from service.render.plots.kinds import LINEAR, MODEL
from service.render.plots.panel import period_estimates, pooled_against_within
from service.schemas import dynamic_panel
from service.schemas import panel as schemas

ANALYSES = (
    Analysis("panel/pooled", schemas.PooledRequest, panel.pooled, LINEAR),
    Analysis(
        "panel/between", schemas.BetweenRequest, panel.between, (estimates.coefficients, residuals.entity_residuals)
    ),
    Analysis("panel/first-difference", schemas.FirstDifferenceRequest, panel.first_difference, MODEL),
    Analysis("panel/fixed-effects", schemas.FixedEffectsRequest, panel.fixed_effects, (pooled_against_within, *MODEL)),
    Analysis("panel/random-effects", schemas.RandomEffectsRequest, panel.random_effects, LINEAR),
    Analysis("panel/hausman", schemas.HausmanRequest, panel.hausman),
    Analysis("panel/dynamic", dynamic_panel.DynamicRequest, panel.dynamic, MODEL),
    Analysis(
        "panel/fama-macbeth",
        dynamic_panel.FamaMacbethRequest,
        panel.fama_macbeth,
        (estimates.coefficients, period_estimates),
    ),
)

router = analysis_router("panel", ANALYSES)
