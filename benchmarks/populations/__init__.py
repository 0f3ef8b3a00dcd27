"""The studies of `benchmarks.coverage`.

Errors are as awkward as a covariance allows, so that a simpler covariance would miss. Every null is true.
"""

from benchmarks.populations import dependence, likelihoods, panels, regression, series, shortfalls, treatments

STUDIES = [study for topic in (regression, dependence, panels, likelihoods, series) for study in topic.STUDIES]
STUDIES += treatments.STUDIES
SHORTFALLS = shortfalls.STUDIES
