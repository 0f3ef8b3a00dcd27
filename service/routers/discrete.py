"""/v1/discrete"""

from estimators import discrete
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import curves, estimates, likelihood, residuals
from service.render.plots.kinds import PROBABILITY
from service.schemas import discrete as schemas

ANALYSES = (
    Analysis("discrete/lpm", schemas.LpmRequest, discrete.lpm, (curves.probability_curve, estimates.coefficients)),
    Analysis("discrete/logit", schemas.LogitRequest, discrete.logit, PROBABILITY),
    Analysis("discrete/probit", schemas.ProbitRequest, discrete.probit, PROBABILITY),
    Analysis(
        "discrete/ordered",
        schemas.OrderedRequest,
        discrete.ordered,
        (curves.outcome_curves, estimates.coefficients, likelihood.tested_curve),
    ),
    Analysis(
        "discrete/multinomial",
        schemas.MultinomialRequest,
        discrete.multinomial,
        (curves.outcome_curves, estimates.coefficients, likelihood.tested_curve),
    ),
    Analysis(
        "discrete/conditional-logit",
        schemas.ConditionalLogitRequest,
        discrete.conditional_logit,
        (estimates.coefficients, likelihood.tested_curve),
    ),
    Analysis(
        "discrete/fractional",
        schemas.FractionalRequest,
        discrete.fractional,
        (curves.share_curve, estimates.coefficients),
    ),
    Analysis(
        "discrete/poisson",
        schemas.PoissonRequest,
        discrete.poisson,
        (curves.count_curve, estimates.coefficients, residuals.count_residuals, likelihood.tested_curve),
    ),
    Analysis(
        "discrete/negative-binomial",
        schemas.NegativeBinomialRequest,
        discrete.negative_binomial,
        (curves.count_curve, estimates.coefficients, likelihood.tested_curve),
    ),
)

router = analysis_router("discrete", ANALYSES)
