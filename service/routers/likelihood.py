"""/v1/likelihood"""

from estimators import likelihood
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import estimates
from service.render.plots.kinds import LINEAR
from service.render.plots.likelihood import likelihood_curve, tested_curve
from service.schemas import likelihood as schemas

ANALYSES = (
    Analysis(
        "likelihood/distribution",
        schemas.LikelihoodDistributionRequest,
        likelihood.distribution,
        (likelihood_curve, estimates.coefficients),
    ),
    Analysis(
        "likelihood/regression", schemas.LikelihoodRegressionRequest, likelihood.regression, (likelihood_curve, *LINEAR)
    ),
    Analysis(
        "likelihood/custom", schemas.LikelihoodCustomRequest, likelihood.custom, (estimates.coefficients, tested_curve)
    ),
)

router = analysis_router("likelihood", ANALYSES)
