"""The effects of a treatment, by comparing changes over time."""

from estimators.causal.did import did
from estimators.causal.event_study import event_study
from estimators.causal.observational.treatment_effect import treatment_effect
from estimators.causal.randomised.experiment import experiment

__all__ = ["did", "event_study", "experiment", "treatment_effect"]
