"""The quantiles, categories and weights of describe, and its text."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.stats.weightstats import DescrStatsW

from estimators.core.display.plain import to_plain
from estimators.statistics import describe
from tests.data_makers import seeds

SHARES = [0, 0.1, 0.25, 0.5, 0.9, 1]
PARTS = ("variables", "groups", "variables.raw_moments", "categories", "group_categories")
OPTIONS = {"variables": "x", "by": "g", "categories": "kind", "quantiles": SHARES}


def untidy(seed, rows=40):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.exponential(size=rows).round(1), "g": np.arange(rows) % 3})
    frame["kind"] = random.choice(np.array(["a", "b", "c", None]), rows)
    frame["times"], frame["w"] = random.integers(0, 5, rows), random.lognormal(size=rows)
    return frame.assign(x=frame.x.mask(random.random(rows) < 0.1))


def assert_same_parts(first, second):
    assert first.nobs == second.nobs
    for part in PARTS:
        pd.testing.assert_frame_equal(first.to_frame(part), second.to_frame(part), rtol=1e-9, atol=1e-12)


@settings(max_examples=10)
@given(seeds)
def test_quantiles_and_shares_match_pandas(seed):
    frame = untidy(seed)
    result = describe(frame, **OPTIONS)
    assert list(result.variables["x"].quantiles) == ["0", "0.1", "0.25", "0.5", "0.9", "1"]
    for row in result.groups:
        x = frame.x[frame.g == row.level]
        assert_allclose(list(row.quantiles.values()), x.quantile(SHARES), rtol=1e-12)
        assert_allclose([row.min, row.median, row.max], x.agg(["min", "median", "max"]), rtol=1e-12)
    assert {row.level: row.n for row in result.categories} == frame.kind.value_counts().to_dict()
    shares = result.to_frame("group_categories").pivot(index="group", columns="level", values="share")
    assert_allclose(shares, pd.crosstab(frame.g, frame.kind, normalize="index"))


@settings(max_examples=10)
@given(seeds)
def test_frequency_weights_repeat_rows(seed):
    frame = untidy(seed)
    weighted = describe(frame, weights="times", weight_type="frequency", **OPTIONS)
    assert_same_parts(weighted, describe(frame.loc[frame.index.repeat(frame.times)], **OPTIONS))


@pytest.mark.parametrize("weights", ["w", "times"])
def test_other_weights_match_statsmodels(weights):
    frame = untidy(1, 3000)
    result = describe(frame, weights=weights, **OPTIONS)
    used = frame[frame.x.notna() & (frame[weights] > 0)]
    row, peer = result.variables["x"], DescrStatsW(used.x, used[weights].astype(float))
    assert row.n == len(used)
    assert_allclose([row.mean, row.variance], [peer.mean, peer.var * row.n / (row.n - 1)], rtol=1e-12)
    assert_allclose(row.skewness, np.average(peer.demeaned**3, weights=used[weights]) / peer.std**3, rtol=1e-12)
    assert_allclose(list(row.quantiles.values()), peer.quantile(SHARES), rtol=1e-12)
    totals = frame.groupby("kind")[weights].sum()
    assert_allclose(result.categories.columns["share"], totals / totals.sum(), rtol=1e-12)
    assert result.categories.columns["n"] == frame[frame[weights] > 0].groupby("kind").size().tolist()


@settings(max_examples=10)
@given(seeds, st.sampled_from([0.1, 1 / 3, 7e-30, 3e30]))
def test_the_order_of_rows_and_the_unit_of_weights_do_not_matter(seed, unit):
    frame = untidy(seed)
    other = frame.sample(frac=1, random_state=1).assign(times=lambda rows: rows.times * unit)
    assert_same_parts(describe(frame, weights="times", **OPTIONS), describe(other, weights="times", **OPTIONS))


def test_a_weighted_quantile_at_exactly_its_share_is_a_midpoint():
    result = describe({"x": np.arange(10), "w": [0.1] * 10}, weights="w", quantiles=[0.3, 0.35, 0.8])
    assert [row.quantiles for row in result.variables] == [{"0.3": 2.5, "0.35": 3, "0.8": 7.5}]


def test_categories_stand_alone_under_their_labels(client):
    file = io.BytesIO()
    pd.DataFrame({"sex": [1, 2, 2, None]}).to_stata(file, value_labels={"sex": {1: "m", 2: "f"}}, write_index=False)
    answer = client.post("/v1/statistics/describe", files={"data": file.getvalue()}, data={"categories": "sex"}).json()
    assert answer["variables"] == []
    assert [(row["level"], row["n"], row["share"]) for row in answer["categories"]] == [
        ("m", 1, 1 / 3),
        ("f", 2, 2 / 3),
    ]
    assert "sex (1)" in answer["notes"][0]["message"]
    assert describe({"kind": list("aab")}, categories="kind").to_frame().n.tolist() == [2, 1]


def test_text_has_two_tables_and_json_keeps_the_moments():
    result = describe(untidy(1), ["x", "w", "times"], by="g")
    assert [line for line in str(result).splitlines() if line.endswith(":")] == ["Variables:", "Groups:"]
    assert {"variance", "population_variance", "raw_moments", "central_moments"} < to_plain(result)["groups"][0].keys()


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"quantiles": [10, 90]}, "invalid_request", "such as 0.9"),
        ({"weight_type": "frequency"}, "invalid_request", "needs weights"),
        ({"weights": "w", "weight_type": "frequency"}, "invalid_data", "whole number"),
        ({"weights": "times * 1e30", "weight_type": "frequency"}, "invalid_data", "too many"),
        ({"weights": "w - 1"}, "invalid_data", "negative"),
        ({"categories": "knd"}, "unknown_column", "kind"),
    ],
)
def test_bad_input_is_explained(post, fields, code, words):
    problem = post("statistics/describe", 422, data=untidy(1), **fields)
    assert problem["code"] == code
    assert words in problem["detail"]
