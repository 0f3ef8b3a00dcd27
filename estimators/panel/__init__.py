"""Linear models for entities that are followed over time."""

from estimators.panel.between import between
from estimators.panel.differences import first_difference
from estimators.panel.dynamic import dynamic
from estimators.panel.fama_macbeth import fama_macbeth
from estimators.panel.fixed import fixed_effects
from estimators.panel.hausman import hausman
from estimators.panel.pooled import pooled
from estimators.panel.random import random_effects

__all__ = [
    "between",
    "dynamic",
    "fama_macbeth",
    "first_difference",
    "fixed_effects",
    "hausman",
    "pooled",
    "random_effects",
]
