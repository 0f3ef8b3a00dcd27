"""A weighted average of untreated entities, as the path that the treated would have taken."""

from estimators.causal.synthetic.estimate import synthetic_control

__all__ = ["synthetic_control"]
