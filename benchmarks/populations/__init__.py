"""The studies of `benchmarks.coverage`.

Errors are as awkward as a covariance allows, so that a simpler covariance would miss. Every null is true.
"""

from benchmarks.populations import (
    censored,
    dependence,
    discontinuity,
    dynamics,
    forecasts,
    likelihoods,
    panels,
    regression,
    series,
    shortfalls,
    synthetic,
    treatments,
)

STUDIES = [
    study
    for topic in (
        regression,
        dependence,
        panels,
        discontinuity,
        synthetic,
        treatments,
        likelihoods,
        censored,
        series,
        forecasts,
        dynamics,
    )
    for study in topic.STUDIES
]
SHORTFALLS = [*shortfalls.STUDIES, *discontinuity.SHORTFALLS, *synthetic.SHORTFALLS]
