"""Each fit of a batch is the estimator's own answer, whether or not it shared a stack."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators.batches import batch
from estimators.core.display.flat import Parts
from estimators.discrete import logit
from estimators.panel import first_difference, fixed_effects
from estimators.regression import ols
from estimators.time_series import arima, distributed_lag
from service.catalogue import analyses
from service.jobs.plan import Plan
from service.jobs.studies import study_of
from tests.batches.compare import assert_fit_equals
from tests.data_makers import panel, seeds
from tests.simulation.test_analyses import CASES, PANEL, SERIES

MODELS = [
    (ols, {"formula": "y ~ x + z"}),
    (ols, {"formula": "y ~ x + z", "vcov": "HC3", "weights": "w", "hypotheses": "x = z"}),
    (ols, {"formula": "y ~ x", "weights": "count", "weight_type": "frequency"}),
    (ols, {"formula": "y ~ x + kind", "vcov": "robust"}),
    (ols, {"formula": "y ~ x | kind", "where": "z > -1"}),
    (ols, {"formula": "y ~ L(y, 1) + x", "time": "week", "vcov": "hac", "hac_lags": 1}),
    (ols, {"formula": "log(w) ~ big", "define": "big = x > 0", "cluster": "month"}),
    (logit, {"formula": "I(y > 0) ~ x"}),
]


@pytest.fixture(autouse=True)
def large_stacks(monkeypatch):
    monkeypatch.setattr("estimators.batches.schedule._FEWEST_UNITS", 1)


def shops(seed, gaps):
    """Groups of a few sizes, one of them too small, with one that fits exactly and one whose x is constant."""
    random = np.random.default_rng(seed)
    sizes = random.choice([2, 12, 12, 12, 20], 24)
    frame = pd.DataFrame(
        {"shop": np.repeat(np.arange(24), sizes), "week": np.concatenate([np.arange(n) for n in sizes])}
    )
    frame[["x", "z", "y"]] = random.normal(size=(len(frame), 3))
    frame["w"], frame["count"] = random.uniform(0.5, 3, len(frame)), random.integers(1, 4, len(frame))
    frame["kind"], frame["month"] = random.choice(["a", "b", "c"], len(frame)), frame.week // 4
    frame.loc[frame.shop == 3, "y"] = 2 * frame.x
    frame.loc[frame.shop == 5, "x"] = 1.0
    frame.loc[random.random(len(frame)) < gaps, "z"] = np.nan
    return frame.sample(frac=1, random_state=random) if seed % 2 else frame


@pytest.mark.parametrize(("function", "options"), MODELS)
@settings(max_examples=6)
@given(seeds, st.sampled_from([0, 0.02, 0.3]))
def test_groups(function, options, seed, gaps):
    frame, parts = shops(seed, gaps), ["coefficients", "fit", "tests", "summary"]
    result = batch(function, frame, split="shop", parts=parts, **options)
    for fit, (_, rows) in enumerate(frame.groupby("shop")):
        assert_fit_equals(result, fit, function, rows, parts, **options)


@pytest.mark.parametrize("path", [path for path, analysis in analyses().items() if analysis.takes_data])
def test_every_part_of_every_analysis(path):
    in_panel = path.startswith(("panel", "causal"))
    population = PANEL if in_panel else SERIES
    study = study_of(Plan(population | {"estimators": [{"analysis": "statistic", "expression": "n"}], "seed": 2}), None)
    samples = study.draw(study.sample_sizes[0], 0, 4)
    tables = [samples.part(index, index + 1).table() for index in range(4)]
    frames = [pd.DataFrame({name: table[name].values for name in table.names}) for table in tables]
    options = {name: value for name, value in CASES[path][0].items() if name != "truth"}
    options |= {"entity": "entity", "time": "time"} if in_panel else {}
    function = analyses()[path].function
    parts = [
        part for part, (_, rows) in Parts(function(frames[0], **options))._tables.items() if rows and part != "notes"
    ]
    stacked = pd.concat(frame.assign(sample=index) for index, frame in enumerate(frames))
    result = batch(function, stacked, split="sample", parts=parts, **options)
    for fit, frame in enumerate(frames):
        assert_fit_equals(result, fit, function, frame, parts, **options)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ols, {"formula": "y ~ x"}),
        (ols, {"formula": "y ~ L(y, 1:3) + L(x, -2)", "vcov": "hac", "hac_lags": 2}),
        (ols, {"formula": "y ~ far", "define": ["near = L(x, 3)", "far = L(D(near), 4)"], "where": "z > -1.5"}),
        (distributed_lag, {"formula": "y ~ L(y, 1) + x"}),
        (arima, {"variable": "D(y)", "order": [1, 0, 0], "horizon": 2}),
    ],
)
@settings(max_examples=4)
@given(seeds, st.sampled_from([1, 0.9]), st.integers(1, 3), st.booleans())
def test_windows(function, options, seed, kept, step, expanding):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(60, 3)), columns=["x", "y", "z"]).assign(year=1900 + np.arange(60))
    frame = frame.sample(frac=kept, random_state=random)
    parts = ["coefficients", "forecast"] if function is arima else ["coefficients", "tests"]
    rolling = {"width": 25, "step": step, "expanding": expanding}
    result = batch(function, frame, time="year", rolling=rolling, parts=parts, **options)
    windows, used = result.to_frame("fits"), frame.query(options.get("where", "year > 0")).year
    assert windows.end.tolist() == list(range(used.min() + 24, used.max() + 1, step))
    for fit, (start, end) in enumerate(zip(windows.start, windows.end, strict=True)):
        where = f"year >= {start} and year <= {end} and {options.get('where', 'true')}"
        assert_fit_equals(result, fit, function, frame, parts, **options | {"time": "year", "where": where})


@pytest.mark.parametrize("function", [fixed_effects, first_difference])
@pytest.mark.parametrize("keep", [1, 0.85])
def test_windows_of_a_panel(function, keep):
    frame, options = panel(3, 10, 14, keep), {"formula": "y ~ L(x, 1)", "entity": "firm", "time": "year"}
    result = batch(function, frame, rolling={"width": 5}, **options)
    for fit, start in enumerate(range(2000, 2010)):
        where = f"year >= {start} and year < {start + 5}"
        assert_fit_equals(result, fit, function, frame, ["coefficients"], where=where, **options)


def test_a_window_keeps_the_whole_tables_calendar():
    """Alone, the years 2000, 2002 and 2004 would follow one another."""
    years = [*range(2000, 2016, 2), *range(2016, 2030)]
    frame = pd.DataFrame({"year": years, "y": np.random.default_rng(1).normal(size=len(years))})
    fits = batch(ols, frame, formula="y ~ L(y, 1)", time="year", rolling={"width": 10, "step": 10}).to_frame("fits")
    assert fits["error.code"][0] == "too_few_observations" and fits.nobs[1:].tolist() == [3, 10]


def test_groups_of_one_size_share_a_call():
    calls = []

    def counted(table, **options):
        calls.append(table.batch)
        return ols(table, **options)

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["x", "y"]).assign(t=range(600))
    batch(counted, frame.assign(shop=frame.t % 30), formula="y ~ x", split="shop")
    batch(counted, frame, formula="y ~ x", time="t", rolling={"width": 101})
    assert calls == [(30,), (500,)]
