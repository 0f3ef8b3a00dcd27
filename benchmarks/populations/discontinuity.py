"""Jumps at a cutoff, in means that curve differently on its two sides."""

from benchmarks.populations.study import Study, covers, model, population, rejects

_CURVED = "x = uniform(-1, 1); w = normal(); m = x + ifelse(x >= 0, -2, 2) * x^2"
_MODEL = model("causal/discontinuity", outcome="y", running="x")

STUDIES = [
    Study(
        "Discontinuity",
        population(
            f"{_CURVED}; u = exp(x / 2) * normal(); y = m + 0.5 * (x >= 0) + w + u; "
            "d = u / 4 + uniform() > 0.85 - 0.7 * (x >= 0); earned = m + 0.5 * d + u",
            4000,
        ),
        _MODEL,
        [
            covers("sharp", "robust"),
            covers("covariates", "robust", covariates="w"),
            covers("fuzzy", "robust", outcome="earned", treatment="d"),
            rejects("density"),
        ],
        1000,
    ),
    Study(
        "Discontinuity, clustered",
        population(
            "x = per_entity(uniform(-1, 1)); y = x + ifelse(x >= 0, 0.5 - 2 * x^2, 2 * x^2) + per_entity(normal()) "
            "+ normal()",
            2000,
            periods=3,
        ),
        _MODEL,
        [covers("cluster", "robust", cluster="entity")],
        1000,
    ),
]
SHORTFALLS = [
    Study(
        "Discontinuity, few rows",
        population(f"{_CURVED}; y = m + 0.5 * (x >= 0) + normal(0, 0.3)", 300),
        _MODEL,
        [covers("conventional", "conventional"), covers("robust", "robust")],
        1000,
    )
]
