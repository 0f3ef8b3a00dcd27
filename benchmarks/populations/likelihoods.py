"""Discrete choice and maximum likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from benchmarks.populations.study import Check, Study, covers, model, population, rejects, under

_GRID = "x = 4 * time / n - 2; d = abs(x) > 1"
_SHORT_PANEL = "a = per_entity(normal()); x = 0.5 * a + normal(); y = 0.5 * x + a + logistic() > 0"


def trinity(hypothesis: str, **fields: Any) -> list[Check]:
    return [rejects(test, hypotheses=hypothesis, **fields) for test in ("wald", "lr", "lm")]


def margins(mean: Callable[[Any], Any], rows: int) -> list[Check]:
    """The delta method takes the regressors as given, so these truths are for the fixed ones of `_GRID`."""
    x = 4 * np.arange(1, rows + 1) / rows - 2
    d, step = abs(x) > 1, 1e-6
    slope = (mean(0.5 * (x + step) + 0.5 * d) - mean(0.5 * (x - step) + 0.5 * d)) / (2 * step)
    centre = 0.5 * x.mean() + 0.5 * d.mean()
    return [
        covers("average margin", "margins.x", slope.mean(), margins="average"),
        covers("of a dummy", "margins.d", (mean(0.5 * x + 0.5) - mean(0.5 * x)).mean(), margins="average"),
        covers("at the mean", "margins.x", (mean(centre + step) - mean(centre - step)) / (4 * step), margins="mean"),
    ]


STUDIES = [
    *(
        Study(
            name.capitalize(),
            population(f"{_GRID}; y = 0.5 * x + 0.5 * d + {noise}() > 0", 1000),
            model(f"discrete/{name}", "y ~ x + d"),
            [
                *under("classical robust"),
                covers("robust nls", method="nls", vcov="robust"),
                *margins(mean, 1000),
                *trinity("x = 0.5, d = 0.5"),
            ],
        )
        for name, noise, mean in [("logit", "logistic", special.expit), ("probit", "normal", special.ndtr)]
    ),
    Study(
        "Poisson",
        population(f"{_GRID}; y = poisson(exp(0.5 * x + 0.5 * d)); m = exp(0.5 * x + 0.5 * d) * exponential()", 1000),
        model("discrete/poisson", "y ~ x + d", vcov="classical"),
        [
            covers("classical"),
            covers("robust (not counts)", formula="m ~ x + d", vcov="robust"),
            *margins(np.exp, 1000),
            *trinity("x = 0.5, d = 0.5"),
        ],
    ),
    *(
        Study(
            f"Ordered {link}",
            population(f"{_GRID}; u = 0.5 * x + 0.5 * d + {noise}(); y = (u > -0.5) + (u > 0.5) + (u > 1)", 1000),
            model("discrete/ordered", "y ~ x + d", link=link),
            [*under("classical robust"), covers("cut", "cut2", 0.5), *trinity("x = 0.5, d = 0.5")],
        )
        for link, noise in [("logit", "logistic"), ("probit", "normal")]
    ),
    Study(
        "Multinomial",
        population(
            f"{_GRID}; a = -log(exponential()); b = 0.5 * x + 0.5 * d - log(exponential()); "
            "c = -0.5 * x - log(exponential()); y = ifelse(a > greatest(b, c), 0, 1 + (c > b))",
            1000,
        ),
        model("discrete/multinomial", "y ~ x + d"),
        [*under("classical robust", "1.x"), *trinity("`1.x` = 0.5, `2.d` = 0")],
    ),
    Study(
        "Conditional logit",
        population(_SHORT_PANEL, 300, periods=4),
        model("discrete/conditional-logit", "y ~ x", group="entity"),
        [*under("classical robust"), *trinity("x = 0.5")],
    ),
    Study(
        "Logit with effects, long panel",
        population(_SHORT_PANEL, 10, periods=200),
        model("discrete/logit", "y ~ x | entity"),
        [*under("classical robust"), *trinity("x = 0.5")],
    ),
    Study(
        "Fractional logit",
        population(f"{_GRID}; m = 1 / (1 + exp(-0.5 * x - 0.5 * d)); y = uniform()^(1 / m - 1)", 1000),
        model("discrete/fractional", "y ~ x + d"),
        [covers("robust"), *margins(special.expit, 1000)],
    ),
    Study(
        "Negative binomial",
        population(f"{_GRID}; m = exp(0.5 * x + 0.5 * d); y = poisson(m * exponential())", 1000),
        model("discrete/negative-binomial", "y ~ x + d"),
        [
            *under("classical robust"),
            covers("alpha", "alpha", 1),
            *margins(np.exp, 1000),
            *trinity("x = 0.5, d = 0.5"),
        ],
    ),
    Study(
        "Linear probability",
        population("x = uniform(); y = bernoulli(0.2 + 0.5 * x)", 1000),
        model("discrete/lpm", "y ~ x"),
        [covers(method, method=method) for method in ("ols", "wls")],
    ),
    Study(
        "Maximum likelihood",
        population(
            "b = bernoulli(0.3); k = poisson(2); e = exponential(2); x = normal(); z = x + normal(); "
            "y = 0.5 * x + z + normal()",
            1000,
        ),
        model("likelihood/distribution"),
        [
            covers("bernoulli", "p", 0.3, variable="b", distribution="bernoulli"),
            covers("poisson", "lambda", 2, variable="k", distribution="poisson"),
            covers("exponential", "rate", 2, variable="e", distribution="exponential"),
            covers("normal sigma2", "sigma2", 1, variable="x", distribution="normal"),
            covers("regression", **model("likelihood/regression", "y ~ x + z")),
            *trinity("x = 0.5, z = 1", **model("likelihood/regression", "y ~ x + z")),
        ],
    ),
]
