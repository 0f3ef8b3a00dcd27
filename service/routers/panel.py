"""/v1/panel"""

from estimators import panel
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import panel as schemas

ANALYSES = (
    Analysis("panel/pooled", schemas.PooledRequest, panel.pooled),
    Analysis("panel/between", schemas.BetweenRequest, panel.between),
    Analysis("panel/first-difference", schemas.FirstDifferenceRequest, panel.first_difference),
    Analysis("panel/fixed-effects", schemas.FixedEffectsRequest, panel.fixed_effects),
    Analysis("panel/random-effects", schemas.RandomEffectsRequest, panel.random_effects),
    Analysis("panel/hausman", schemas.HausmanRequest, panel.hausman),
)

router = analysis_router("panel", ANALYSES)
