"""Panels and treatments."""

from benchmarks.populations.study import PANEL, Study, covers, model, population, rejects

_STAGGERED = (
    "first = ifelse(pick < 0.3, 3, ifelse(pick < 0.6, 4, 0)); e = 0.5 * L(e, 1) + normal(); "
    "effect = (first > 0 and time >= first) * {effect}; y = per_entity(normal()) + first + time + effect + e"
)

STUDIES = [
    Study(
        "Random effects",
        population(
            "x = per_entity(normal()) + normal(); y = 0.5 * x + per_entity(normal()) + normal(); "
            "y0 = 0.5 * x + normal(); walk = L(walk, 1) + normal()",
            300,
            periods=4,
        ),
        {"formula": "y ~ x", **PANEL},
        [
            *(covers(path, analysis=f"panel/{path}") for path in ("pooled", "between", "random-effects")),
            covers("classical random", analysis="panel/random-effects", vcov="classical"),
            covers("classical fixed", analysis="panel/fixed-effects", vcov="classical"),
            covers(
                "unbalanced random", analysis="panel/random-effects", vcov="classical", where="time <= 1 + entity / 75"
            ),
            *(rejects(test, analysis="panel/hausman") for test in ("hausman", "mundlak")),
            rejects("effects", analysis="panel/fixed-effects", formula="y0 ~ x"),
            rejects("breusch_pagan", analysis="panel/random-effects", formula="y0 ~ x"),
            rejects("serial_correlation", analysis="panel/first-difference"),
            rejects("serial_correlation_differences", analysis="panel/first-difference", formula="walk ~ x"),
        ],
    ),
    Study(
        "Fixed effects",
        population(
            "a = per_entity(normal()); s = 0.7 * L(s, 1) + normal(); u = 0.7 * L(u, 1) + normal(); x = a + s; "
            "y = 0.5 * x + a + u; trended = y + time^2; w = 0.5 * a + uniform(); "
            "count = poisson(exp(0.5 * w + 0.2 * u - 0.2 * a + 1)); "
            "treated = entity <= 100; post = time > 2; outcome = a + treated + post + 0.5 * treated * post + u",
            300,
            periods=5,
            burn_in=10,
        ),
        PANEL,
        [
            covers("entity", **model("panel/fixed-effects", "y ~ x")),
            covers("both", **model("panel/fixed-effects", "trended ~ x", effects="both")),
            covers("absorbed", **model("regression/ols", "trended ~ x | entity + time", cluster="entity")),
            covers("jackknife", **model("panel/fixed-effects", "y ~ x", vcov="cluster_jackknife")),
            covers("first-difference", **model("panel/first-difference", "y ~ x")),
            covers("poisson", "w", **model("discrete/poisson", "count ~ w | entity", cluster="entity")),
            covers("did", "did", **model("causal/did", outcome="outcome", treated="treated", post="post")),
        ],
    ),
    Study(
        "Instruments beside effects",
        population(
            "a = per_entity(normal()); z1 = a + per_entity(normal()) * time + normal(); z2 = normal(); "
            "u = 0.7 * L(u, 1) + normal(); x = z1 + z2 + a + 0.5 * u; y = 0.5 * x + a + u; y0 = a + u",
            200,
            periods=4,
        ),
        model("regression/iv", "y ~ 1 | entity | x ~ z1 + z2", cluster="entity"),
        [
            covers("2sls"),
            covers("gmm", method="gmm"),
            rejects("hansen_j", method="gmm"),
            rejects("anderson_rubin", formula="y0 ~ 1 | entity | x ~ z1 + z2"),
        ],
    ),
    Study(
        "Diagnostics beside effects",
        population(
            "a = per_entity(normal()); x = a + entity / 200 + normal(); y = 0.5 * x + a + normal()", 600, periods=4
        ),
        model("regression/diagnostics", "y ~ x | entity", where="time <= 2 + entity / 250", **PANEL),
        [rejects(test) for test in ("breusch_pagan_grouped", "goldfeld_quandt", "reset")],
        1000,
    ),
    # The effect is 1 + event time in the first cohort and twice that in the second; cohorts have 3 and 2 such cells.
    Study(
        "Event study, random cohorts",
        population(
            "pick = per_entity(uniform()); w = per_entity(normal()) + 0.5 * (pick < 0.3); "
            + _STAGGERED.format(effect="(1 + time - first) * (first - 2)")
            + "; drifting = y + w * time",
            500,
            periods=5,
        ),
        model("causal/event-study", outcome="y", first_treated="first", **PANEL),
        [
            covers("callaway_santanna att", "att", 12 / 5),
            covers("event[1]", "event[1]", 3),
            covers("not_yet", "att", 12 / 5, control="not_yet"),
            covers("doubly robust", "att", 12 / 5, outcome="drifting", covariates="w"),
            rejects("pre_trends"),
        ],
        1000,
    ),
    Study(
        "Event study, fixed cohorts",
        population("pick = (entity - 0.5) / 300; " + _STAGGERED.format(effect="(1 + time - first)"), 300, periods=5),
        model("causal/event-study", outcome="y", first_treated="first", **PANEL),
        [
            *(covers(f"{method} att", "att", 9 / 5, method=method) for method in ("sun_abraham", "twfe")),
            *(rejects("pre_trends", f"{method} pre_trends", method=method) for method in ("sun_abraham", "twfe")),
            covers("imputation att", "att", 9 / 5, method="imputation"),
            covers("imputation event[1]", "event[1]", 2, method="imputation"),
            rejects("pre_trends", "imputation pre_trends", method="imputation"),
            covers("anticipation att", "att", 9 / 5, base=-2),
            covers("trends att", "att", 9 / 5, method="sun_abraham", absorb="entity[time]", base=[-2, -1]),
            covers("binned event[0]", "event[0]", 1, method="sun_abraham", window=[-2, 2], bin=True),
        ],
        1000,
    ),
    # Each row is a new person. The drift in w is the same for all, but the cohorts differ in w.
    Study(
        "Event study, repeated cross sections",
        population(
            "pick = uniform(); first = ifelse(pick < 0.3, 3, ifelse(pick < 0.6, 4, 0)); "
            "effect = (first > 0 and time >= first) * (1 + time - first) * (first - 2); "
            "w = normal() + 0.5 * (pick < 0.3); y = first + time + effect + normal(); drifting = y + w * time",
            600,
            periods=5,
        ),
        model("causal/event-study", outcome="y", first_treated="first", repeated_cross_sections=True, **PANEL),
        [
            covers("att", "att", 12 / 5),
            covers("doubly robust", "att", 12 / 5, outcome="drifting", covariates="w"),
            rejects("pre_trends", outcome="drifting", covariates="w"),
        ],
        1000,
    ),
]
