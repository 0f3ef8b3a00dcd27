"""Difference in differences and event studies, at 100,000 entities and 10 periods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.fixest_peers import fixest_peer
from benchmarks.harness import Bench, coefficients

_FIELDS = {"outcome": "y", "entity": "firm", "time": "year", "first_treated": "first"}


def _rollout(bench: Bench, entities: int = 100_000) -> tuple[pd.DataFrame, list[str]]:
    """Four cohorts and a group never treated, with ten covariates that change over time."""
    firms = bench.size(entities)
    frame, terms = bench.regression_data(10 * firms)
    frame["firm"], frame["year"] = np.repeat(np.arange(firms), 10), np.tile(np.arange(2001, 2011), firms)
    frame["first"] = np.repeat(bench.random.choice([0.0, 2003, 2005, 2007, 2009], firms), 10)
    frame["y"] += (frame["first"] > 0) * np.maximum(frame["year"] - frame["first"] + 1, 0)
    return frame, terms.split(" + ")


def _with_att(answer: Mapping[str, Any]) -> dict[str, float]:
    return coefficients({"coefficients": [*answer["coefficients"], answer["att"]]})


def _callaway_santanna(bench: Bench, work: str, frame: pd.DataFrame, covariates: list[str]) -> None:
    frame = frame[[*_FIELDS.values(), *covariates]]
    ours = bench.post(
        "causal/event-study", {"data": bench.store(frame), "covariates": covariates, **_FIELDS}, _with_att
    )
    call = f"""
        cells <- att_gt("y", "year", "firm", "first", ~ {" + ".join(["1", *covariates])}, data = d,
                        base_period = "universal", bstrap = FALSE, cband = FALSE)
        list(events = aggte(cells, "dynamic"), all = aggte(cells, "simple"))
    """
    figures = """with_errors(
        c(setNames(fit$events$att.egt, sprintf("event[%d]", fit$events$egt)), att = fit$all$overall.att),
        c(fit$events$se.egt, fit$all$overall.se))"""
    bench.report(work, ours, {"R's did": bench.r(frame, "library(did)", call, figures)}, target=5)


def time_callaway_santanna(bench: Bench) -> None:
    _callaway_santanna(bench, "Callaway-Sant'Anna", _rollout(bench)[0], [])


def time_doubly_robust(bench: Bench) -> None:
    _callaway_santanna(bench, "Callaway-Sant'Anna, 10 covariates", *_rollout(bench))


def time_sun_abraham(bench: Bench) -> None:
    frame = _rollout(bench)[0][list(_FIELDS.values())]
    ours = bench.post("causal/event-study", {"data": bench.store(frame), "method": "sun_abraham", **_FIELDS})
    call = "feols(y ~ sunab(ifelse(first == 0, 9999, first), year) | firm + year, d, cluster = ~firm)"
    figures = 'with_errors(setNames(coef(fit), sub(".*::(.*)", "event[\\\\1]", names(coef(fit)))), se(fit))'
    bench.report(
        "Sun-Abraham", ours, {"fixest": bench.r(frame, "library(fixest); setFixest_nthreads(0)", call, figures)}
    )


def time_imputation(bench: Bench) -> None:
    frame = _rollout(bench, 50_000)[0][list(_FIELDS.values())]
    ours = bench.post("causal/event-study", {"data": bench.store(frame), "method": "imputation", **_FIELDS})
    call = 'did_imputation(d, "y", "first", "year", "firm", horizon = TRUE)'
    figures = 'with_errors(setNames(fit$estimate, sprintf("event[%s]", fit$term)), fit$std.error)'
    peer = bench.r(frame, "library(didimputation)", call, figures)
    bench.report("Imputation, 500,000 rows", ours, {"didimputation": peer}, target=50, tolerance=1e-5)


def time_did(bench: Bench) -> None:
    frame, covariates = _rollout(bench)
    frame["treated"], frame["post"] = (frame["first"] > 0).astype(int), (frame["year"] > 2005).astype(int)
    fields = {"outcome": "y", "treated": "treated", "post": "post", "entity": "firm", "covariates": covariates}
    ours = bench.post("causal/did", {"data": bench.store(frame), **fields})
    peer = fixest_peer(bench, frame, f"y ~ treated * post + {' + '.join(covariates)}", "cluster = ~firm")
    bench.report("Difference in differences, clustered", ours, {"fixest": peer})
