"""/v1/systems"""

from estimators import systems
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.schemas import systems as schemas

ANALYSES = (
    Analysis("systems/identification", schemas.IdentificationRequest, systems.identification),
    Analysis("systems/fit", schemas.SystemRequest, systems.fit),
)

router = analysis_router("systems", ANALYSES)
