"""/v1/censored"""

from estimators import censored
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import estimates, likelihood
from service.render.plots.censored import baseline_curves, censored_curve, selected_line, survival_curves
from service.schemas import censored as schemas

_ESTIMATES = (estimates.coefficients, likelihood.tested_curve)
ANALYSES = (
    Analysis("censored/tobit", schemas.TobitRequest, censored.tobit, (censored_curve, *_ESTIMATES)),
    Analysis("censored/selection", schemas.SelectionRequest, censored.selection, (selected_line, *_ESTIMATES)),
    Analysis("censored/cox", schemas.CoxRequest, censored.cox, (baseline_curves, *_ESTIMATES)),
    Analysis("censored/survival", schemas.SurvivalRequest, censored.survival, (survival_curves,)),
)

router = analysis_router("censored", ANALYSES)
