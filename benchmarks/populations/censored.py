"""Censoring, selection, durations, and a likelihood of one's own."""

import math

from benchmarks.populations.likelihoods import margins, trinity
from benchmarks.populations.study import Study, covers, model, population, rejects, under
from estimators.core.report.censoring import censored_response

# The regressors for which `margins` knows the truth.
_GRID = "x = 4 * time / n - 2; d = abs(x) > 1"
_SELECTED = "x = normal(); z = normal(); v = normal(); e = normal(); seen = 0.3 + 0.5 * x + z + v > 0"
_SPELLS = (
    "x = normal(); d = bernoulli(0.5); t = (exponential() * exp(-0.5 * x))^(1 / 1.5); c = 2 * exponential(); "
    "ended = t < c; spell = least(t, c); start = 0.5 * uniform() * bernoulli(0.5); u = exponential(); "
    "over = u < c; plain = least(u, c)"
)

STUDIES = [
    Study(
        "Tobit",
        population(f"{_GRID}; y = least(greatest(0.5 * x + 0.5 * d + normal(), 0), 1.5)", 1000),
        model("censored/tobit", "y ~ x + d", lower=0, upper=1.5),
        [
            *under("classical robust"),
            covers("sigma", "sigma", 1),
            *margins(lambda index: censored_response("observed", 0, 1.5, 1, index).mean, 1000),
            *trinity("x = 0.5, d = 0.5"),
        ],
    ),
    *(
        Study(
            f"Selection, {title}",
            population(f"{_SELECTED}; y = 0.5 * x + 0.6 * v + 0.8 * e; free = 0.5 * x + e", 2000),
            model("censored/selection", "y ~ x", selection="seen ~ x + z", method=method),
            [
                *under("classical robust", "outcome.x"),
                covers(term, term, 0.6),
                rejects("independence", formula="free ~ x"),
                *(trinity("outcome.x = 0.5, sigma = 1") if method == "ml" else ()),
            ],
        )
        for title, method, term in [("maximum likelihood", "ml", "rho"), ("two steps", "two_step", "lambda")]
    ),
    Study(
        "Cox",
        population(_SPELLS, 1000),
        model("censored/cox", "spell ~ x + d", event="ended"),
        [
            *under("classical robust"),
            covers("late entry, strata", formula="spell ~ x | d", entry="start", where="spell > start"),
            rejects("proportional_hazards"),
            *trinity("x = 0.5, d = 0"),
        ],
    ),
    Study(
        "Survival curves",
        population(_SPELLS, 1000),
        model("censored/survival", duration="plain", event="over"),
        [covers("median", "medians", math.log(2)), rejects("log_rank", by="d")],
    ),
    Study(
        "Custom Weibull",
        population(_SPELLS, 1000),
        model(
            "likelihood/custom",
            let="rate = exp(a + b * x)",
            log_likelihood="ended * log(rate * k * spell^(k - 1)) - rate * spell^k",
            start={"a": 0, "b": 0, "k": 1},
        ),
        [*under("classical robust", "b"), covers("shape", "k", 1.5), *trinity("b = 0.5, k = 1.5")],
    ),
]
