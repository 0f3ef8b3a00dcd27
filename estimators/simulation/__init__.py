"""Monte Carlo studies: draw samples from a process, fit estimators to each, and summarise how they behave."""

from estimators.simulation.own_data import OwnData
from estimators.simulation.process import parse_process
from estimators.simulation.results import StudyResult
from estimators.simulation.statistic import statistic
from estimators.simulation.study import Estimator, Study, replicate
from estimators.simulation.summary import summarise
from estimators.simulation.trial import rehearse

__all__ = [
    "Estimator",
    "OwnData",
    "Study",
    "StudyResult",
    "parse_process",
    "rehearse",
    "replicate",
    "statistic",
    "summarise",
]
