"""/v1/causal"""

from estimators import causal
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import causal as schemas

ANALYSES = (
    Analysis("causal/did", schemas.DidRequest, causal.did),
    Analysis("causal/event-study", schemas.EventStudyRequest, causal.event_study),
)

router = analysis_router("causal", ANALYSES)
