"""Each family of estimators under each covariance for dependent rows."""

from collections.abc import Sequence

from benchmarks.populations.study import PANEL, Check, Study, covers, model, population, rejects, under

# Shocks that rows share, with the covariances that allow for them. Each is standard normal.
_DEPENDENCE = {
    "cluster": ("{0} = 0.6 * per_entity(normal()) + 0.8 * normal()", 300, {"periods": 4}, {"cluster": "entity"}),
    "two clusters": (
        "{0} = 0.36 * per_entity(normal()) + 0.48 * per_period(normal()) + 0.8 * normal()",
        80,
        {"periods": 80},
        {"cluster": ["entity", "time"]},
    ),
    "three clusters": (
        "{0}d = entity + time; {0} = 0.36 * per_entity(normal()) + 0.48 * per_period(normal()) + 0.8 * normal()",
        80,
        {"periods": 80},
        {"cluster": ["entity", "time", "xd"]},
    ),
    # The rows of an entity share a place, and entities stand a tenth of a degree apart along the equator.
    "conley": (
        "{0}lat = 0 * entity; {0}lon = entity / 10; {0} = 0.6 * per_entity(normal()) + 0.8 * normal()",
        400,
        {"periods": 4},
        {"vcov": "conley", "latitude": "xlat", "longitude": "xlon", "cutoff_km": 15},
    ),
    "hac": ("{0} = 0.4 * L({0}, 1) + sqrt(0.84) * normal()", 3000, {"burn_in": 20}, {"vcov": "hac"}),
    "driscoll_kraay": (
        "{0}f = 0.28 * L({0}f, 1) + 0.96 * per_period(normal()); {0} = 0.8 * {0}f + 0.6 * normal()",
        3,
        {"periods": 1500, "burn_in": 20},
        {"vcov": "driscoll_kraay", **PANEL},
    ),
}


def _dependent(kind: str, checks: Sequence[Check]) -> Study:
    """Many estimators under one kind of dependence, which is in the regressor x, the instrument z and the error u."""
    shock, size, shape, fields = _DEPENDENCE[kind]
    outcomes = (
        "y = 1 + 0.5 * x + u; p = z + 0.5 * u + 0.5 * q; demand = 0.5 * p + u; b = 0.5 * x + u > 0; "
        "count = poisson(exp(0.5 * x + 0.5 * u)); curve = 2 * exp(0.2 * x) + u"
    )
    lines = "; ".join([*(shock.format(name) for name in "xzqu"), outcomes])
    return Study(f"Dependent rows: {kind}", population(lines, size, **shape), fields, checks, 1000)


_OLS = covers("ols", **model("regression/ols", "y ~ x"))
_PROBIT = covers("probit", **model("discrete/probit", "b ~ x"))
_POISSON = covers("poisson", **model("discrete/poisson", "count ~ x"))
_IV = model("regression/iv", "demand ~ x | p ~ z + z^2")
_TWO_STAGE = covers("2sls", "p", **_IV)
_SYSTEM = model("systems/fit", equations=[{"formula": "demand ~ p"}, {"formula": "y ~ x"}], endogenous="p")
_EVERY_MODEL = [
    _OLS,
    _TWO_STAGE,
    covers("liml", "p", method="liml", **_IV),
    covers("gmm", "p", method="gmm", **_IV),
    covers("quantile", **model("regression/quantile", "y ~ x")),
    covers("nonlinear", "k", 0.2, **model("regression/nonlinear", "curve ~ a * exp(k * x)", start={"a": 1, "k": 0})),
    covers("system", "demand.p", instruments="z", **_SYSTEM),
    _PROBIT,
    _POISSON,
    covers("normal likelihood", **model("likelihood/regression", "y ~ x")),
    rejects("hansen_j", method="gmm", **_IV),
]

STUDIES = [
    _dependent("cluster", _EVERY_MODEL),
    _dependent("two clusters", [_OLS, _TWO_STAGE, _PROBIT, _POISSON]),
    _dependent("three clusters", [_OLS, _PROBIT]),
    _dependent("conley", _EVERY_MODEL),
    _dependent("hac", _EVERY_MODEL),
    _dependent("driscoll_kraay", _EVERY_MODEL),
    Study(
        "Few-cluster methods",
        population(
            "x = per_entity(normal()) + normal(); y = 0.5 * x + per_entity(normal()) + normal()", 100, periods=5
        ),
        model("regression/ols", "y ~ x", cluster="entity"),
        [
            *under("cluster_jackknife"),
            covers("bootstrap", "bootstrap.x", bootstrap={"draws": 399}),
            covers("Webb weights", "bootstrap.x", bootstrap={"draws": 399, "weights": "webb"}),
            covers("jackknife with period effects", formula="y ~ x | time", vcov="cluster_jackknife"),
            covers("bootstrap with period effects", "bootstrap.x", formula="y ~ x | time", bootstrap={"draws": 399}),
        ],
    ),
    Study(
        "CR2, twelve uneven clusters",
        population(
            "x = per_entity(normal()) + normal(); y = 0.5 * x + 0.5 * per_entity(normal()) + normal(); "
            "w = 1 + uniform()",
            12,
            periods=24,
        ),
        model("regression/ols", "y ~ x", cluster="entity", vcov="CR2", where="time <= 2 * entity"),
        [covers("ols"), covers("absorbed and weighted", formula="y ~ x | entity + time", weights="w")],
    ),
]
