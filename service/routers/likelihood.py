"""/v1/likelihood"""

from estimators import likelihood
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import likelihood as schemas

ANALYSES = (
    Analysis("likelihood/distribution", schemas.LikelihoodDistributionRequest, likelihood.distribution),
    Analysis("likelihood/regression", schemas.LikelihoodRegressionRequest, likelihood.regression),
)

router = analysis_router("likelihood", ANALYSES)
