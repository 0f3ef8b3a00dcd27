"""The effects of a treatment, by comparing changes over time."""

from estimators.causal.did import did
from estimators.causal.event_study import event_study
from estimators.causal.observational.treatment_effect import treatment_effect
from estimators.causal.randomised.experiment import experiment
from estimators.causal.regression_discontinuity import discontinuity
from estimators.causal.synthetic import synthetic_control

__all__ = ["did", "discontinuity", "event_study", "experiment", "synthetic_control", "treatment_effect"]
