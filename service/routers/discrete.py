"""/v1/discrete"""

from estimators import discrete
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import discrete as schemas

ANALYSES = (
    Analysis("discrete/lpm", schemas.LpmRequest, discrete.lpm),
    Analysis("discrete/logit", schemas.LogitRequest, discrete.logit),
    Analysis("discrete/probit", schemas.ProbitRequest, discrete.probit),
    Analysis("discrete/poisson", schemas.PoissonRequest, discrete.poisson),
)

router = analysis_router("discrete", ANALYSES)
