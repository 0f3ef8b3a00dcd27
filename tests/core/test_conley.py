import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from estimators import causal, discrete, regression
from estimators import panel as panels
from estimators.data.table import Table
from estimators.regression import ols
from tests.data_makers import codes, panel, seeds, table_of

CONLEY = {"vcov": "conley", "latitude": "lat", "longitude": "lon", "cutoff_km": 100}
IDS = {"entity": "firm", "time": "year"}
# Firms stand far apart, so that a firm's rows are each other's only neighbours.
FIRMS = panel(0, firms=60, keep=1).assign(
    lat=lambda d: 2 * d.firm - 60,
    lon=lambda d: 5 * d.firm,
    b=lambda d: (d.y > 1) * 1,
    start=lambda d: np.array([0, 2002, 2004])[d.firm % 3],
)


def places(seed, rows, south, north, west, east):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.uniform([south, west, 0.5], [north, east, 2], (rows, 3)), columns=["lat", "lon", "w"])
    data["x"] = np.sin(data.lat) + random.normal(size=rows)
    return data.assign(y=np.cos(data.lon) + random.normal(size=rows))


def by_definition(data, cutoff):
    north, east = np.radians(data[["lat", "lon"]].to_numpy().T)
    across = np.outer(np.cos(north), np.cos(north)) * np.sin((east[:, None] - east) / 2) ** 2
    km = 2 * 6371 * np.arcsin(np.sqrt(np.minimum(np.sin((north[:, None] - north) / 2) ** 2 + across, 1)))
    x, root = np.column_stack((data.x**0, data.x)), np.sqrt(data.w.to_numpy())
    pulls = np.linalg.pinv(x * root[:, None]) * root
    influence = pulls * (data.y - x @ pulls @ data.y).to_numpy()
    return influence @ (km <= cutoff) @ influence.T * len(x) / (len(x) - 2)


@settings(max_examples=3)
@given(seeds, st.integers(5, 600))
@pytest.mark.parametrize(
    ("box", "cutoff"),
    [
        ((40, 50, 0, 15), 100),
        ((-20, -14, 177, 183), 150),
        ((85, 90, -180, 180), 200),
        ((-90, 90, 0, 360), 3000),
        ((10, 10, 0, 30), 400),
        ((0, 30, 5, 5), 400),
    ],
)
def test_it_equals_the_sum_over_all_pairs(box, cutoff, seed, rows):
    data = places(seed, rows, *box)
    result = ols(data, "y ~ x", weights="w", include="covariance", **CONLEY | {"cutoff_km": cutoff})
    expected = by_definition(data, cutoff)
    if "covariance_repaired" in codes(result):
        assert np.linalg.eigvalsh(expected)[0] < 0
    else:
        assert_allclose(result.covariance, expected, rtol=1e-8)
    assert result.vcov.df == rows - 2


def test_many_rows_in_a_few_places_are_clustered():
    data = places(0, 9000, 0, 1, 0, 1).assign(town=lambda d: d.index % 50)
    data = data.assign(lat=data.lat / 10 + 3 * (data.town % 10), lon=data.lon / 10 + 3 * (data.town // 10))
    ratio = table_of(ols(data, "y ~ x", **CONLEY)) / table_of(ols(data, "y ~ x", cluster="town"))
    assert_allclose(ratio[:, 1], np.sqrt(49 / 50 * 9000 / 8999))


@pytest.mark.parametrize(
    ("fit", "options", "corrected"),
    [
        (ols, {"formula": "y ~ x | year"}, True),
        (regression.iv, {"formula": "y ~ 1 | x ~ z + w", "method": "gmm"}, True),
        (regression.quantile, {"formula": "y ~ x"}, True),
        (regression.nonlinear, {"formula": "y ~ a + k * x", "start": {"a": 0, "k": 0}}, True),
        (discrete.logit, {"formula": "b ~ x"}, True),
        (discrete.ordered, {"formula": "count ~ x"}, True),
        (discrete.poisson, {"formula": "count ~ x | year", "weights": "w"}, True),
        (panels.random_effects, {"formula": "y ~ x", **IDS}, True),
        (panels.first_difference, {"formula": "y ~ x", **IDS}, True),
        (panels.between, {"formula": "y ~ x", **IDS}, True),
        (causal.event_study, {"outcome": "y", "first_treated": "start", **IDS}, False),
        (causal.event_study, {"outcome": "y", "first_treated": "start", "method": "imputation", **IDS}, False),
    ],
)
def test_in_every_model_distant_firms_are_clusters(fit, options, corrected):
    spatial, clustered = fit(FIRMS, **options, **CONLEY), fit(FIRMS, **options, cluster="firm")
    factor = np.sqrt(59 / 60 * spatial.nobs / (spatial.nobs - 1)) if corrected else 1
    assert_allclose(table_of(spatial), table_of(clustered) * [1, factor], rtol=1e-7)


def test_a_batch_equals_its_single_fits():
    data, outcomes = places(1, 70, 40, 50, 0, 15), np.random.default_rng(0).normal(size=(3, 70))
    columns = {name: data[name].to_numpy() for name in ("x", "lat", "lon")}
    batch, single = (ols(Table.of(columns | {"y": y}), "y ~ x", **CONLEY) for y in (outcomes, outcomes[2]))
    assert_allclose(batch.estimates.std_errors[2], single.estimates.std_errors)


def test_a_row_with_no_place_is_dropped():
    result = ols(FIRMS.assign(lat=FIRMS.lat.mask(FIRMS.index < 3)), "y ~ x", **CONLEY)
    assert_allclose(table_of(result), table_of(ols(FIRMS[3:], "y ~ x", **CONLEY)))
    assert codes(result) == ["rows_dropped"]


def test_a_cutoff_that_joins_all_rows_leaves_no_errors():
    result = ols(FIRMS, "y ~ x", **CONLEY | {"cutoff_km": 1e9})
    assert np.isnan(table_of(result)[:, 1]).all() and {"wide_cutoff", "degenerate_inference"} == set(codes(result))


def test_an_indefinite_sum_is_repaired_alike_in_any_units():
    data, options = places(3, 40, 0, 3, 0, 3), CONLEY | {"cutoff_km": 250}
    assert np.linalg.eigvalsh(by_definition(data, 250))[0] < 0
    plain, scaled = (ols(data.assign(x=data.x * unit), "y ~ x", weights="w", **options) for unit in (1, 1e6))
    assert "covariance_repaired" in codes(plain)
    assert_allclose(table_of(plain)[1], table_of(scaled)[1] * 1e6)


@pytest.mark.parametrize(
    ("path", "fields", "code", "field"),
    [
        ("regression/ols", {"latitude": "lon", "longitude": "lat"}, "invalid_data", "latitude"),
        ("regression/ols", {"longitude": "year"}, "invalid_data", "longitude"),
        ("regression/ols", {"longitude": "g"}, "invalid_data", "longitude"),
        ("regression/ols", {"longitude": "east"}, "unknown_column", "longitude"),
        ("regression/ols", {"longitude": "lat"}, "invalid_request", "longitude"),
        ("regression/ols", {"cutoff_km": None}, "invalid_request", "cutoff_km"),
        ("regression/ols", {"vcov": None}, "invalid_request", "latitude"),
        ("regression/ols", {"cluster": "firm"}, "invalid_request", "vcov"),
        ("panel/between", {"latitude": "z", **IDS}, "invalid_data", "latitude"),
    ],
)
def test_bad_input_is_named(post, path, fields, code, field):
    refusal = post(path, 422, data=FIRMS, formula="y ~ x", **CONLEY | fields)
    assert (refusal["code"], refusal["errors"][0]["field"]) == (code, field)


def test_a_cutoff_is_as_wide_under_frequency_weights_as_with_the_rows_repeated():
    data = places(1, 200, 0, 30, 0, 30).assign(copies=lambda d: np.where(d.index < 2, 100, 1))
    weighted = ols(data, "y ~ x", weights="copies", weight_type="frequency", **CONLEY)
    repeated = ols(data.loc[data.index.repeat(data.copies)], "y ~ x", **CONLEY)
    assert "wide_cutoff" in codes(weighted) and weighted.notes == repeated.notes


def test_a_treatment_in_one_place_is_noted():
    data = places(0, 2000, 30, 48, -120, -80).assign(corner=lambda d: (d.lat < 31.5) & (d.lon < -118.5))
    assert "few_treated_clusters" in codes(ols(data, "y ~ corner", **CONLEY))
    assert "few_treated_clusters" not in codes(ols(data, "y ~ I(lat < 39)", **CONLEY))
