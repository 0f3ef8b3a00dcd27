"""Binned scatters."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from estimators.data.summaries import ntile
from estimators.statistics import binned_scatter
from tests.data_makers import seeds


def workers(seed, rows=200):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"z": random.normal(size=rows), "w": random.lognormal(size=rows)})
    frame["firm"], frame["year"] = random.choice(list("abcde"), rows), random.integers(4, size=rows)
    frame["x"] = (frame.z + random.normal(size=rows)).round(1)
    frame["y"] = frame.x**2 + frame.z + frame.year + random.normal(size=rows)
    return frame.assign(y=frame.y.mask(random.random(rows) < 0.1))


@settings(max_examples=40)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=30), st.integers(2, 12))
def test_ntile_counts_the_exact_quantiles_below(values, bins):
    ordered = [*sorted(values), 0]
    places = [divmod(Fraction((len(values) - 1) * step, bins), 1) for step in range(1, bins)]
    cuts = [ordered[low] + part * (ordered[low + 1] - ordered[low]) for low, part in places]
    assert ntile(np.array(values, float), bins).tolist() == [1 + sum(cut < value for cut in cuts) for value in values]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("rest", "controls"),
    [("", []), ("+ z + firm - 1", ["z", "firm"]), ("| firm", ["firm"]), ("+ z | firm + year", ["z", "firm", "year"])],
)
def test_matches_a_regression_on_dummies(rest, controls, weights):
    frame = workers(1)
    result = binned_scatter(frame, f"y ~ x {rest}", bins=8, weights=weights).to_frame()
    used = frame.dropna().astype({"year": str})
    w, bins = used.w if weights else np.ones(len(used)), pd.qcut(used.x, 8, labels=False)
    others = pd.get_dummies(used[controls], drop_first=True).to_numpy(float) if controls else np.empty((len(used), 0))
    dummies = pd.get_dummies(bins).to_numpy(float)
    fit = sm.WLS(used.y.to_numpy(), np.hstack([dummies, others - np.asarray(w) @ others / w.sum()]), w).fit()
    assert result.nobs.tolist() == dummies.sum(axis=0).tolist()
    assert_allclose(result.x, sm.WLS(used.x, dummies, w).fit().params, rtol=1e-10)
    assert_allclose(result.estimate, fit.params[:8], rtol=1e-9)


@settings(max_examples=8)
@given(seeds)
def test_order_and_units_do_not_matter(seed):
    frame = workers(seed)
    other = frame.assign(x=8 * frame.x, y=3 * frame.y + 5, z=1e6 + 100 * frame.z, w=frame.w / 1e9)
    first, second = (
        binned_scatter(data, "y ~ x + z | firm", weights="w").to_frame()
        for data in (frame, other.sample(frac=1, random_state=1))
    )
    assert_allclose(second[["x", "estimate"]], first[["x", "estimate"]] * [8, 3] + [0, 5], rtol=1e-9, atol=1e-9)


def test_ties_idle_controls_and_shared_variables_are_noted():
    frame = workers(1)
    result = binned_scatter(frame, "y ~ year + z + I(2 * z) + z:year")
    assert result.to_frame().x.tolist() == [0, 1, 2, 3]
    assert [note.code for note in result.notes] == ["rows_dropped", "empty_bins", "shared_variable", "collinear"]
    assert_allclose(result.to_frame(), binned_scatter(frame, "y ~ year + z + z:year").to_frame())


def test_the_plot_draws_the_bins(post):
    answer = post("statistics/binned-scatter", data=workers(1), formula="y ~ x + z", include="plots")
    (points,) = answer["plots"][0]["layer"]
    assert points["data"]["values"] == [{"x": row["x"], "y": row["estimate"]} for row in answer["bins"]]
    assert [points["encoding"][axis]["title"] for axis in "xy"] == ["x", "y, adjusted"]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"formula": "y ~ 1"}, "invalid_formula", "no term"),
        ({"formula": "y ~ firm + x"}, "invalid_formula", "category"),
        ({"formula": "y ~ x:z + w"}, "invalid_formula", "I(x * z)"),
        ({"formula": "y ~ w | x ~ z"}, "invalid_formula", "instruments"),
        ({"formula": "y ~ year + I(year > 1)"}, "not_identified", "'year'"),
        (
            {"formula": "y ~ age | year + born", "define": ["born = z > 0", "age = year - born"]},
            "not_identified",
            "age",
        ),
        ({"formula": "y ~ w + z", "bins": 1000}, "too_few_observations", "fewer bins"),
    ],
)
def test_bad_input_is_explained(post, fields, code, words):
    problem = post("statistics/binned-scatter", 422, data=workers(1), **fields)
    assert problem["code"] == code
    assert words in problem["detail"]
