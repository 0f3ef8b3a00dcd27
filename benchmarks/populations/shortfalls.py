"""Where standard formulas fall short: small samples, and assumptions that fail. These are reported, not judged."""

from benchmarks.populations.study import PANEL, Study, covers, model, population, rejects, under

STUDIES = [
    Study(
        "Unequal variances, few rows",
        population("x = normal(); z = 0.5 * x + normal(); y = 0.5 * x + z + exp(0.6 * x) * normal()", 30),
        model("regression/ols", "y ~ x + z"),
        under("classical HC0 HC1 HC2 HC3"),
    ),
    Study(
        "Ten clusters",
        population(
            "x = per_entity(normal()) + normal(); y = 0.5 * x + per_entity(normal()) + normal()", 10, periods=20
        ),
        model("regression/ols", "y ~ x", cluster="entity"),
        [
            covers("classical", cluster=None),
            covers("cluster"),
            *under("cluster_jackknife"),
            covers("bootstrap", "bootstrap.x", bootstrap={"draws": 399}),
        ],
    ),
    Study(
        "A test on a boundary",
        population("x = normal(); y = poisson(exp(0.5 * x))", 1000),
        model("discrete/negative-binomial", "y ~ x"),
        [rejects("overdispersion")],
    ),
    Study(
        "Twelve treated entities",
        population("start = ifelse(entity <= 12, 10, 0); y = normal()", 52, periods=11),
        model("causal/event-study", outcome="y", first_treated="start", **PANEL),
        [
            covers("att", "att", 0),
            rejects("pre_trends", "pre_trends of 8 leads (Hotelling)"),
            rejects("pre_trends", "of 4 leads (Wald)", where="time >= 5"),
        ],
        1000,
    ),
    Study(
        "Counts that a few entities dominate",
        population(
            "a = per_entity(normal()); x = a + normal(0, 1.4); y = poisson(exp(1 + 0.5 * x + normal(0, 0.4)))",
            100,
            periods=5,
        ),
        model("discrete/poisson", "y ~ x | entity"),
        [covers("robust"), covers("cluster", cluster="entity")],
        1000,
    ),
    Study(
        "Nonlinear least squares on skewed counts",
        population(
            "x = 0.6 * per_entity(normal()) + 0.8 * normal(); u = 0.6 * per_entity(normal()) + 0.8 * normal(); "
            "y = poisson(exp(0.5 * x + 0.5 * u))",
            300,
            periods=4,
        ),
        model("regression/nonlinear", "y ~ a * exp(k * x)", start={"a": 1, "k": 0.5}),
        [covers("cluster", "k", cluster="entity")],
    ),
    Study(
        "A short, persistent series",
        population("x = 0.8 * L(x, 1) + normal(); u = 0.8 * L(u, 1) + normal(); y = 0.5 * x + u", 100, burn_in=50),
        model("regression/ols", "y ~ x"),
        [
            *under("classical hac"),
            covers("Prais-Winsten", analysis="regression/gls", structure="ar1"),
        ],
    ),
    Study(
        "Koyck's model with the default lags",
        population("x = 0.5 * L(x, 1) + normal(); s = x + 0.5 * L(s, 1); y = s + normal()", 2000, burn_in=50),
        model("time-series/distributed-lag", "y ~ x | L(y, 1) ~ L(x, 1)"),
        [covers("long run", "dynamics.x.long_run", 2)],
        10_000,
    ),
    Study(
        "Unit roots with AR(1) shocks",
        population("e = 0.7 * L(e, 1) + normal(); walk = L(walk, 1) + e", 100, burn_in=50),
        model("time-series/unit-root", variable="walk"),
        [rejects("adf"), rejects("phillips_perron"), rejects("kpss", variable="e")],
    ),
    Study(
        "Diagnostics outside their assumptions",
        population("x = normal(); tails = x + student_t(7); spread = x + sqrt(0.3 + x^2) * normal()", 1000),
        model("regression/diagnostics"),
        [
            rejects("goldfeld_quandt", "goldfeld_quandt (heavy tails)", formula="tails ~ x"),
            *(
                rejects(test, f"{test} (unequal variances)", formula="spread ~ x", break_at=400)
                for test in ("reset", "chow")
            ),
        ],
        1000,
    ),
    Study(
        "Random cohorts whose effects differ",
        population(
            "pick = per_entity(uniform()); first = ifelse(pick < 0.3, 3, ifelse(pick < 0.6, 4, 0)); "
            "y = ifelse(first > 0 and time >= first, 2 * first - 5, 0) + normal()",
            400,
            periods=5,
        ),
        model("causal/event-study", outcome="y", first_treated="first", **PANEL),
        [covers(method, "event[0]", 2, method=method) for method in ("callaway_santanna", "sun_abraham")],
        1000,
    ),
]
