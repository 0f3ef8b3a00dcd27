"""Binary, ordered and unordered choices, and counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.fixest_peers import fixest_peer, pyfixest_peer
from benchmarks.harness import Bench, Timed, coefficients, peer_coefficients, timed


def _choices(bench: Bench) -> tuple[pd.DataFrame, str]:
    frame, terms = bench.regression_data(bench.size(1_000_000))
    frame["y"] = (0.4 * frame["y"] + bench.random.logistic(size=len(frame)) > 0).astype(float)
    return frame, f"y ~ {terms}"


def _binary(bench: Bench, link: str) -> None:
    frame, formula = _choices(bench)
    fields = {"data": bench.store(frame), "formula": formula}
    # The peer is handed a ready matrix, and so pays for no formula.
    x, model = frame.drop(columns="y").assign(Intercept=1.0), getattr(sm, link.title())

    def fit() -> Any:
        return model(frame["y"], x).fit(disp=0)

    def margins(answer: Mapping[str, Any]) -> dict[str, float]:
        return coefficients({"coefficients": answer["margins"]})

    peer = timed(fit, lambda result: peer_coefficients(result.params, result.bse))
    bench.report(link.title(), bench.post(f"discrete/{link}", fields), {"statsmodels": peer}, target=4)
    ours = bench.post(f"discrete/{link}", fields | {"margins": "average"}, margins)
    peer = timed(
        lambda: fit().get_margeff().summary_frame(), lambda table: peer_coefficients(table["dy/dx"], table["Std. Err."])
    )
    bench.report(f"{link.title()}, average margins", ours, {"statsmodels": peer}, target=5)


def time_logit(bench: Bench) -> None:
    _binary(bench, "logit")


def time_probit(bench: Bench) -> None:
    _binary(bench, "probit")


def time_linear_probability(bench: Bench) -> None:
    frame, formula = _choices(bench)
    ours = bench.post("discrete/lpm", {"data": bench.store(frame), "formula": formula})
    bench.report("Linear probability, HC1", ours, {"pyfixest": pyfixest_peer(frame, formula, "HC1")})


def time_poisson(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(1_000_000))
    index = 0.2 * frame["y"]
    for name, levels in (("firm", bench.size(100_000)), ("year", 10)):
        frame[name] = bench.random.integers(levels, size=len(frame))
        index += 0.5 * bench.random.normal(size=levels)[frame[name]]
    frame["y"] = bench.random.poisson(np.exp(index)).astype(float)
    formula = f"y ~ {terms} | firm + year"
    ours = bench.post("discrete/poisson", {"data": bench.store(frame), "formula": formula, "cluster": "firm"})
    peers = {
        "pyfixest": pyfixest_peer(frame, formula, {"CRV1": "firm"}, "fepois"),
        "fixest": fixest_peer(bench, frame, formula, "cluster = ~firm", "fepois"),
    }
    # The peers stop sooner, and scale their errors by (n - 1) / (n - k).
    bench.report("Poisson, two absorbed effects, clustered", ours, peers, target=2, tolerance=1e-3)


def time_ordered(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(300_000))
    frame["y"] = np.digitize(0.4 * frame["y"] + bench.random.logistic(size=len(frame)), [-1.5, 0, 1, 2.5])
    ours = bench.post("discrete/ordered", {"data": bench.store(frame), "formula": f"y ~ {terms}"})
    figures = "with_errors(coef(fit), sqrt(diag(vcov(fit))))"
    peer = bench.r(frame, "library(ordinal); d$y <- factor(d$y)", f"clm(y ~ {terms}, data = d)", figures)
    bench.report(f"Ordered logit, {len(frame):,} rows, 5 levels", ours, {"R's clm": peer}, target=10)


def time_multinomial(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(300_000))
    utilities = np.outer([0, 0.1, 0.2, -0.2], frame["y"]) + bench.random.gumbel(size=(4, len(frame)))
    frame["y"] = utilities.argmax(axis=0)
    ours = bench.post("discrete/multinomial", {"data": bench.store(frame), "formula": f"y ~ {terms}"})
    x = frame.drop(columns="y").assign(Intercept=1.0)

    def named(table: pd.DataFrame) -> dict[str, float]:
        return {f"{place + 1}.{term}": value for place in table for term, value in table[place].items()}

    peer = timed(
        lambda: sm.MNLogit(frame["y"], x).fit(disp=0),
        lambda result: peer_coefficients(named(result.params), named(result.bse)),
    )
    bench.report(f"Multinomial, {len(frame):,} rows, 4 levels", ours, {"statsmodels": peer}, target=4)


def time_conditional_logit(bench: Bench) -> None:
    frame, terms = bench.regression_data(5 * bench.size(100_000))
    frame["person"] = np.arange(len(frame)) // 5
    utilities = (0.4 * frame["y"].to_numpy() + bench.random.gumbel(size=len(frame))).reshape(-1, 5)
    frame["y"] = (utilities == utilities.max(axis=1, keepdims=True)).ravel().astype(float)
    fields = {"data": bench.store(frame), "formula": f"y ~ {terms}", "group": "person"}
    ours, figures = bench.post("discrete/conditional-logit", fields), "with_errors(coef(fit), sqrt(diag(vcov(fit))))"
    peer = bench.r(frame, "library(survival)", f"clogit(y ~ {terms} + strata(person), d)", figures)
    bench.report(f"Conditional logit, {len(frame):,} rows in groups of 5", ours, {"R's clogit": peer}, target=10)


def _two_effects(bench: Bench) -> tuple[pd.DataFrame, str]:
    """`y` is the index."""
    frame, terms = bench.regression_data(bench.size(1_000_000), 5)
    frame["y"] = 0.3 * (frame["y"] - 1)
    for name, levels in (("firm", bench.size(20_000)), ("year", 50)):
        frame[name] = bench.random.integers(levels, size=len(frame))
        frame["y"] += 0.5 * bench.random.normal(size=levels)[frame[name]]
    return frame, f"y ~ {terms} | firm + year"


def time_absorbed_logit(bench: Bench) -> None:
    frame, formula = _two_effects(bench)
    frame["y"] = (frame["y"] + bench.random.logistic(size=len(frame)) > 0).astype(float)
    ours = bench.post("discrete/logit", {"data": bench.store(frame), "formula": formula})
    peer = fixest_peer(bench, frame, formula, "family = binomial, vcov = 'iid', ssc = ssc(adj = FALSE)", "feglm")
    bench.report("Logit, two absorbed effects", ours, {"fixest": peer}, target=3, tolerance=1e-3)


def time_absorbed_negative_binomial(bench: Bench) -> None:
    frame, formula = _two_effects(bench)
    frame["y"] = bench.random.poisson(np.exp(frame["y"]) * bench.random.gamma(2, 0.5, len(frame))).astype(float)
    ours = bench.post("discrete/negative-binomial", {"data": bench.store(frame), "formula": formula})
    peer = bench.r(frame, "library(fixest); setFixest_nthreads(0)", f"fenegbin({formula}, d)")
    bench.report("Negative binomial, two absorbed effects", ours, {"fixest": peer}, target=5, tolerance=1e-3)


def time_negative_binomial(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(300_000))
    frame["firm"] = bench.random.integers(len(frame) // 30, size=len(frame))
    mean = np.exp(0.2 * frame["y"] + 0.5 * bench.random.normal(size=len(frame))[frame["firm"]])
    frame["y"] = bench.random.poisson(mean * bench.random.gamma(2, 0.5, len(frame))).astype(float)
    data = bench.store(frame)
    for work, formula in (("", f"y ~ {terms}"), (", one absorbed effect", f"y ~ {terms} | firm")):
        ours = bench.post("discrete/negative-binomial", {"data": data, "formula": formula})
        peer = bench.r(frame, "library(fixest); setFixest_nthreads(0)", f"fenegbin({formula}, d)")
        bench.report(f"Negative binomial, {len(frame):,} rows{work}", ours, {"fixest": peer}, target=4, tolerance=1e-3)


def time_simulated_logit(bench: Bench) -> None:
    rows, replications, looped = 100, bench.size(20_000), 1_000
    request = {
        "process": ["x = normal()", "y = 0.5 + x + logistic() > 0"],
        "sample_sizes": [rows],
        "replications": replications,
        "seed": 1,
        "estimators": [{"analysis": "discrete/logit", "formula": "y ~ x", "truth": {"x": 1}}],
    }

    def figures(job: Mapping[str, Any]) -> dict[str, float]:
        slope = next(row for row in job["result"]["summaries"] if row["term"] == "x")
        return {name: slope[name] for name in ("mean", "mean_std_error")}

    def replicate() -> tuple[float, float]:
        x = bench.random.normal(size=rows)
        y = 0.5 + x + bench.random.logistic(size=rows) > 0
        fit = sm.Logit(y, np.column_stack((np.ones(rows), x))).fit(disp=0)
        return fit.params[1], fit.bse[1]

    ours = bench.post("simulations", request, figures, {"Prefer": "wait=600"})
    loop = timed(
        lambda: np.mean([replicate() for _ in range(looped)], axis=0),
        lambda means: {"mean": means[0], "mean_std_error": means[1]},
    )
    # A loop's time is proportional to its length, so a short one is timed. Its draws differ from ours.
    peers = {"a loop over statsmodels": Timed(loop.seconds * replications / looped, loop.figures)}
    bench.report(f"Logit on {replications:,} samples of {rows}", ours, peers, 20, "simulation", tolerance=0.05)
