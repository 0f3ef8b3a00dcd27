"""/v1/statistics"""

from estimators import statistics
from service.analyses.analysis import Analysis
from service.analyses.endpoints import analysis_router
from service.render.plots import binned
from service.schemas import statistics as schemas
from service.schemas.power import PowerRequest

ANALYSES = (
    Analysis("statistics/describe", schemas.DescribeRequest, statistics.describe),
    Analysis("statistics/correlation", schemas.CorrelationRequest, statistics.correlation),
    Analysis("statistics/t-test", schemas.TTestRequest, statistics.t_test),
    Analysis("statistics/balance", schemas.BalanceRequest, statistics.balance),
    Analysis(
        "statistics/binned-scatter", schemas.BinnedScatterRequest, statistics.binned_scatter, (binned.binned_scatter,)
    ),
    Analysis("statistics/random-variable", schemas.RandomVariableRequest, statistics.random_variable),
    Analysis("statistics/joint-distribution", schemas.JointDistributionRequest, statistics.joint_distribution),
    Analysis("statistics/linear-combination", schemas.LinearCombinationRequest, statistics.linear_combination),
    Analysis("statistics/power", PowerRequest, statistics.power),
)

router = analysis_router("statistics", ANALYSES)
