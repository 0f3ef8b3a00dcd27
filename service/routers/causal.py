"""/v1/causal"""

from estimators import causal
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import estimates
from service.schemas import causal as schemas

ANALYSES = (
    Analysis(
        "causal/did",
        schemas.DidRequest,
        causal.did,
        (estimates.did_means, estimates.coefficients),
        with_a_panel={"vcov": "robust"},
    ),
    Analysis("causal/event-study", schemas.EventStudyRequest, causal.event_study, (estimates.event_study,)),
)

router = analysis_router("causal", ANALYSES)
