"""/v1/causal"""

from estimators import causal
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import discontinuity, estimates, synthetic, treatments
from service.schemas import causal as schemas
from service.schemas.discontinuity import DiscontinuityRequest
from service.schemas.experiment import ExperimentRequest
from service.schemas.synthetic import SyntheticControlRequest
from service.schemas.treatment_effect import TreatmentEffectRequest

ANALYSES = (
    Analysis(
        "causal/did",
        schemas.DidRequest,
        causal.did,
        (estimates.did_means, estimates.coefficients),
        with_a_panel={"vcov": "robust"},
    ),
    Analysis("causal/discontinuity", DiscontinuityRequest, causal.discontinuity, (discontinuity.binned_fits,)),
    Analysis(
        "causal/synthetic-control",
        SyntheticControlRequest,
        causal.synthetic_control,
        (synthetic.paths, synthetic.weights),
    ),
    Analysis("causal/event-study", schemas.EventStudyRequest, causal.event_study, (estimates.event_study,)),
    Analysis(
        "causal/treatment-effect",
        TreatmentEffectRequest,
        causal.treatment_effect,
        (treatments.balance, treatments.overlap),
    ),
    Analysis("causal/experiment", ExperimentRequest, causal.experiment, (treatments.lifts,)),
)

router = analysis_router("causal", ANALYSES)
