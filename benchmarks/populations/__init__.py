"""The studies of `benchmarks.coverage`.

Errors are as awkward as a covariance allows, so that a simpler covariance would miss. Every null is true.
"""

from benchmarks.populations import dependence, dynamics, forecasts, likelihoods, panels, regression, series, shortfalls

STUDIES = [
    study
    for topic in (regression, dependence, panels, likelihoods, series, forecasts, dynamics)
    for study in topic.STUDIES
]
SHORTFALLS = shortfalls.STUDIES
