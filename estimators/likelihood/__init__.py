"""Maximum likelihood for a distribution, a regression with normal errors, and a likelihood of your own."""

from estimators.likelihood.custom import custom
from estimators.likelihood.fitting import distribution, regression

__all__ = ["custom", "distribution", "regression"]
