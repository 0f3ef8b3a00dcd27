"""Dynamic panels, Fama-MacBeth, and the models of several series."""

from benchmarks.populations.study import PANEL, Study, covers, model, population, rejects

_SYSTEM = {"method": "system"}

STUDIES = [
    Study(
        "Dynamic panel GMM",
        population(
            "a = per_entity(normal()); e = per_entity(exp(0.3 * normal())) * normal(); "
            "x = 0.5 * L(x, 1) + 0.3 * a + 0.3 * L(e, 1) + normal(); y = 0.5 * L(y, 1) + 0.5 * x + a + e",
            2000,
            periods=5,
            burn_in=20,
        ),
        model("panel/dynamic", "y ~ L(y, 1) + x", gmm=[{"variable": "x", "lags": [1, None]}], **PANEL),
        [
            covers("one step", "L(y,1)", steps=1),
            covers("two steps", "L(y,1)"),
            covers("predetermined"),
            covers("system", "L(y,1)", **_SYSTEM),
            rejects("hansen_j"),
            rejects("ar2"),
            rejects("hansen_j", "hansen_j (system)", **_SYSTEM),
        ],
        1000,
    ),
    Study(
        "Fama-MacBeth",
        population(
            "x = normal(); shock = per_period(normal()); y = (0.5 + shock) * x + per_period(normal()) + normal(); "
            "lasting = y + 0.5 * L(shock, 1) * x",
            20,
            periods=400,
        ),
        model("panel/fama-macbeth", "y ~ x", **PANEL),
        [covers("classical"), covers("hac", formula="lasting ~ x", vcov="hac", hac_lags=12)],
        1000,
    ),
    Study(
        "Vector autoregression",
        population("x = 0.5 * L(x, 1) + normal(); y = 0.5 * L(y, 1) + 0.5 * x + normal()", 2000, burn_in=50),
        model("time-series/var", variables=["x", "y"], lags=2, horizon=2),
        [
            covers("coefficient", "y.L(x,1)", 0.25),
            covers("impact", "impulse_responses.x.y.0", 0.5),
            covers("response", "impulse_responses.x.y.2", 0.375),
            rejects("granger.y.x", "granger"),
            rejects("serial_correlation"),
        ],
    ),
    Study(
        "Johansen",
        population(
            "e = normal(); x = L(x, 1) + e; gap = 0.7 * L(gap, 1) + normal(); y = 1 + x + gap; "
            "apart = L(apart, 1) + normal(); drifting = x + time",
            2000,
        ),
        model("time-series/vecm", variables=["y", "x"], trend="restricted_constant", rank=1, horizon=2),
        [
            covers("relation", "cointegration.relation1.x", -1),
            covers("adjustment", "y.relation1", -0.3),
            covers("response", "impulse_responses.y.x.2", 0.5**0.5),
            rejects("serial_correlation"),
            rejects("rank_tests.1.trace", "trace (one relation)"),
            *(
                rejects(f"rank_tests.0.{test}", f"{test} ({trend})", variables=[first, "apart"], trend=trend, rank=0)
                for trend, first in {"none": "x", "constant": "drifting", "restricted_trend": "drifting"}.items()
                for test in ("trace", "max_eigenvalue")
            ),
        ],
    ),
    Study(
        "Local projections",
        population(
            "z = normal(); u = normal(); x = z + u; y = 0.5 * L(y, 1) + x + normal() * exp(z / 3); w = y + u",
            2000,
            burn_in=50,
        ),
        model("time-series/local-projection", outcome="y", shock="x", horizon=3),
        [
            covers("step 0", "step[0]", 1),
            covers("step 3", "step[3]", 0.125),
            covers("contrast", "hypotheses.step[1] = step[3]", 0.375, hypotheses="step[1] = step[3]"),
            covers("instrumented", "step[0]", 1, outcome="w", instruments="z"),
        ],
    ),
    Study(
        "Local projections in a panel",
        population(
            "a = per_entity(normal()); x = a + per_period(normal()) + normal(); "
            "y = 0.5 * L(y, 1) + x + a + per_period(normal()) + normal()",
            10,
            periods=500,
            burn_in=20,
        ),
        model("time-series/local-projection", outcome="y", shock="x", horizon=1, **PANEL),
        [covers("driscoll_kraay", "step[1]")],
        1000,
    ),
]
