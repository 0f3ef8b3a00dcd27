"""Treatments that are chosen, and treatments that are assigned."""

from benchmarks.populations.study import Study, covers, model, population, rejects

# The logit is symmetric in x, and the effect varies with v alone, so it averages 0.5 among the treated too.
_CHOSEN = "x = normal(); v = normal(); d = bernoulli(1 / (1 + exp(-0.6 * x))); "
_OBSERVED = {"outcome": "y", "treatment": "d", "covariates": ["x", "v"]}
_RATE = [{"name": "rate", "numerator": "orders", "denominator": "visits"}]
_EFFECTS = [
    covers("effect", "effects.y.1"),
    covers("lift", "lifts.y.1", 0.1),
    covers("ratio", "effects.rate.1", 0.05),
    covers("ratio's lift", "lifts.rate.1", 0.1),
    rejects("sample_ratio"),
]

STUDIES = [
    Study(
        "Treatment effects",
        population(_CHOSEN + "y = x + d * (0.5 + v) + (1 + d) * normal(); curved = y + x^2", 1500),
        model("causal/treatment-effect", **_OBSERVED),
        [
            *(
                covers(f"{method} {estimand}", estimand, method=method, estimand=estimand)
                for method in ("doubly_robust", "weighting", "regression")
                for estimand in ("ate", "att")
            ),
            covers("wrong regression", "ate", outcome="curved"),
            *(
                covers(f"matching {estimand}", estimand, method="matching", estimand=estimand, bias_correction=True)
                for estimand in ("ate", "att")
            ),
        ],
        replications=1000,
    ),
    Study(
        "Treatment effects in clusters",
        population(_CHOSEN + "y = x + d * (0.5 + per_entity(normal())) + normal()", 200, periods=8),
        model("causal/treatment-effect", cluster="entity", **_OBSERVED),
        [covers("ate", "ate"), covers("att", "att", estimand="att")],
        replications=1000,
    ),
    Study(
        "Experiments",
        population(
            "x = normal(); d = bernoulli(0.3); y = 5 + x + 0.5 * d + (1 + d) * normal(); visits = 1 + poisson(3); "
            "orders = poisson(visits * (0.5 + 0.05 * d))",
            1000,
        ),
        model("causal/experiment", outcomes="y", treatment="d", covariates="x", ratios=_RATE, shares={"0": 7, "1": 3}),
        _EFFECTS,
    ),
    Study(
        "Experiments in clusters",
        population(
            "x = normal(); d = per_entity(bernoulli(0.5)); y = 5 + x + 0.5 * d + per_entity(normal()) + normal(); "
            "visits = 1 + poisson(3); orders = poisson(visits * (per_entity(uniform()) + 0.05 * d))",
            300,
            periods=5,
        ),
        model("causal/experiment", outcomes="y", treatment="d", covariates="x", ratios=_RATE, cluster="entity"),
        _EFFECTS,
    ),
]
