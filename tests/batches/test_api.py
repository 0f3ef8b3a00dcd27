"""/v1/batches"""

import io

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from statsmodels.regression.rolling import RollingOLS
from statsmodels.stats.multitest import multipletests

from estimators.batches import batch
from estimators.regression import ols
from estimators.runtime import units
from service.app import create_app
from service.render.flat_files import PARQUET
from service.settings import Settings
from tests.data_makers import panel

FIRMS = {"data": "example:grunfeld", "analysis": "regression/ols", "formula": "invest ~ value", "split": "firm"}
FRAME = panel(5, 6, 12)


def flat(client, request, part=None):
    response = client.post("/v1/batches", json=request, params=part and {"part": part}, headers={"Accept": PARQUET})
    assert response.status_code == 200, response.text
    return pd.read_parquet(io.BytesIO(response.content))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("holm", "holm"), ("benjamini_hochberg", "fdr_bh"), ("bonferroni", "bonferroni")]
)
def test_adjusted_p_values_equal_statsmodels(client, ours, theirs):
    for _, rows in flat(client, FIRMS | {"adjust": ours}).groupby("term"):
        np.testing.assert_allclose(rows.adjusted_p_value, multipletests(rows.p_value, method=theirs)[1], rtol=1e-12)


@pytest.mark.parametrize("part", ["effects", "lifts"])
def test_experiments_are_adjusted_over_all_their_outcomes_arms_and_segments(client, part):
    request = {"data": "example:checkout", "analysis": "causal/experiment", "split": "market", "adjust": "holm"}
    rows = flat(client, request | {"treatment": "variant", "outcomes": ["spend", "orders"]}, part)
    np.testing.assert_allclose(rows.adjusted_p_value, multipletests(rows.p_value, method="holm")[1], rtol=1e-12)


def test_rolling_equals_statsmodels_on_trading_days(post):
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(200, 2)), columns=["stock", "market"])
    days = pd.bdate_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    theirs = RollingOLS(frame.stock, frame[["market"]].assign(one=1), 60).fit()
    request = {"analysis": "regression/ols", "formula": "stock ~ market", "time": "day", "terms": "market"}
    rows = post("batches", data=frame.assign(day=days)[::-1], rolling={"width": 60}, **request)["coefficients"]
    assert [row["key"] for row in rows] == [{"start": a, "end": b} for a, b in zip(days, days[59:], strict=False)]
    np.testing.assert_allclose([row["estimate"] for row in rows], theirs.params.market[59:], rtol=1e-9)
    np.testing.assert_allclose([row["std_error"] for row in rows], theirs.bse.market[59:], rtol=1e-9)


def test_fits_come_by_group_then_value_then_window(post):
    request = {"analysis": "regression/ols", "formula": "{v} ~ w", "time": "year", "where": "firm < 2"}
    answer = post(
        "batches", data=panel(1, 3, 6, 1), split="firm", vary={"v": ["y", "x"]}, rolling={"width": 5}, **request
    )
    keys = [tuple(fit["key"].values()) for fit in answer["fits"]]
    assert keys[:4] == [(0, "y", 2000, 2004), (0, "y", 2001, 2005), (0, "x", 2000, 2004), (0, "x", 2001, 2005)]
    assert keys[8:] == [(2, "y", None, None), (2, "x", None, None)]
    assert [(fit["nobs"], fit["error"]["code"]) for fit in answer["fits"][8:]] == [(None, "too_few_observations")] * 2
    assert [note["code"] for note in answer["notes"]] == ["failed_fits"]


def test_any_field_may_vary_and_a_value_is_only_text(client, post):
    request = {"analysis": "discrete/{link}", "formula": "I(y > 1) ~ {x}", "level": "{level}"}
    vary = {"link": ["logit", "probit"], "x": ["x", "{link}", "__import__('os')"], "level": [0.9]}
    fits = post("batches", data=FRAME, vary=vary, **request)["fits"]
    assert [fit["error"] and fit["error"]["code"] for fit in fits] == [None, "invalid_formula", "invalid_formula"] * 2
    orders = {"data": "example:macro", "analysis": "time-series/arima", "variable": "inflation", "order": "{order}"}
    assert flat(client, orders | {"vary": {"order": [[1, 0, 0], [0, 0, 1]]}}, "fit").order.tolist() == [
        "[1, 0, 0]",
        "[0, 0, 1]",
    ]


def test_an_analysis_without_data_can_vary(post):
    answer = post("batches", analysis="time-series/arma-process", ar=["{rho}"], horizon=2, vary={"rho": [0.5, 0.8]})
    assert [row["ma_weights"] for row in answer["ma_weights"]] == pytest.approx([1, 0.5, 0.25, 1, 0.8, 0.64])


def test_rows_keep_the_callers_numbers(client):
    data = FRAME.to_dict("list")
    request = {"data": data, "analysis": "regression/ols", "formula": "y ~ x", "split": "firm"}
    rows = flat(client, request | {"keep": ["firm", "year"]}, "rows").sort_values("row")
    assert rows.row.tolist() == list(range(1, len(FRAME) + 1)) and rows.year.tolist() == data["year"]
    np.testing.assert_allclose(rows.fitted + rows.residual, data["y"])
    new = {"firm": [4, 99, 0, 4], "x": [1, 1, 1, 2]}
    answer = client.post("/v1/batches", json=request | {"predict": new, "parts": "predictions"}).json()
    assert [(row["key"]["firm"], row["row"]) for row in answer["predictions"]] == [(0, 3), (4, 1), (4, 4)]
    assert "The first is row 2" in answer["notes"][0]["message"]


def test_an_error_names_the_row_of_the_whole_table(post):
    frame = FRAME.assign(w=np.where(FRAME.index == 40, -1, FRAME.w))
    fits = post("batches", data=frame, analysis="regression/ols", formula="y ~ log(w)", split="firm")["fits"]
    (error,) = [fit["error"] for fit in fits if fit["error"]]
    assert "row 41, where w is -1" in error["detail"]


def test_each_stored_model_is_its_fits(client, post):
    answer = post("batches", **FIRMS, store=True, terms="value")
    for fit, row in zip(answer["fits"], answer["coefficients"], strict=True):
        stored = client.get(f"/v1/models/{fit['model']}").json()
        assert (stored["request"]["key"], stored["result"]["coefficients"][1]["estimate"]) == (
            fit["key"],
            row["estimate"],
        )
        low, high = post(f"models/{fit['model']}/predict", data={"value": [0, 1]})["predictions"]
        assert high["estimate"] - low["estimate"] == pytest.approx(row["estimate"])


@pytest.mark.parametrize("quota", [5000, 20_000])
def test_models_past_the_quota_leave_none(tmp_path, quota):
    with TestClient(
        create_app(Settings(data_dir=tmp_path, max_stored_bytes=quota, job_workers=1)), base_url="http://127.0.0.1"
    ) as client:
        assert client.post("/v1/batches", json=FIRMS | {"store": True}).status_code == 413
        assert client.get("/v1/models").json()["items"] == [] and not list(tmp_path.rglob("*.part"))


@pytest.mark.parametrize(
    ("fields", "status", "field", "words"),
    [
        ({"vary": {"y": ["invest"]}}, 422, "vary.y", "No field holds {y}"),
        ({"vary": {"term": ["value"]}, "formula": "invest ~ {term}"}, 422, "vary", "two columns"),
        ({"vary": {"firm": ["value"]}, "formula": "invest ~ {firm}"}, 422, "vary", "two columns"),
        ({"vary": {"x": [["value"]]}, "formula": "invest ~ {x}"}, 422, "vary.x", "text or numbers"),
        ({"split": "frim"}, 422, "split", "Did you mean 'firm'"),
        ({"terms": "valeu"}, 422, "terms", "Did you mean 'value'"),
        ({"parts": "margins"}, 422, "parts", "no part 'margins'"),
        ({"parts": "fit", "adjust": "holm"}, 422, "adjust", "needs p-values"),
        ({"rolling": {"width": 5}}, 422, "time", "Name their column"),
        ({"rolling": {"width": 50}, "time": "year"}, 422, "rolling.width", "span 20 periods"),
        ({"vcvo": "robust"}, 422, "vcvo", "Did you mean 'vcov'"),
        ({"analysis": "regression/osl"}, 422, "analysis", "regression/ols"),
        ({"vary": {name: list(range(500)) for name in "abc"}, "where": "{a} + {b} > {c}"}, 413, None, "max_batch_fits"),
    ],
)
def test_refusals(post, fields, status, field, words):
    problem = post("batches", status, **FIRMS | fields)
    assert words in problem["detail"] and [place["field"] for place in problem["errors"]] == ([field] if field else [])


@pytest.mark.parametrize("analysis", ["discrete/multinomial", "discrete/ordered"])
def test_outcomes_whose_levels_differ_by_group_are_noted(post, analysis):
    data = {"half": [0] * 30 + [1] * 30, "y": [1, 2, 3] * 10 + [2, 3, 4] * 10, "x": np.sin(np.arange(60)).tolist()}
    answer = post("batches", data=data, analysis=analysis, formula="y ~ x", split="half")
    assert "references_differ" in [note["code"] for note in answer["notes"]]


def test_what_no_single_fit_shows_is_noted(post):
    request = {"data": FRAME, "analysis": "regression/ols"}
    moving = post("batches", **request, formula="y ~ C(year)", time="year", rolling={"width": 4}, terms="year")
    alone = post("batches", **request, formula="y ~ {v}", vary={"v": ["x", "z"]}, adjust="holm")
    assert [note["code"] for answer in (moving, alone) for note in answer["notes"]] == [
        "references_differ",
        "not_adjusted",
    ]


def test_a_fault_in_the_rows_to_predict_is_not_hidden(post):
    for new, words in (
        ({"firm": ["IBM"], "valu": [1]}, "Did you mean 'valu'"),
        ({"firm": ["ibn"], "value": [1]}, "No row of predict"),
    ):
        assert words in post("batches", 422, **FIRMS, predict=new, parts="predictions")["detail"]


def test_a_form_and_text(client):
    form = {"analysis": "regression/ols", "formula": "{v} ~ z", "vary.v": ["x", "y"], "split": "firm", "terms": "z"}
    response = client.post(
        "/v1/batches", data=form, files={"data": FRAME.to_csv(index=False)}, headers={"Accept": "text/plain"}
    )
    assert response.text.count(" z ") == 12, response.text


@pytest.mark.parametrize(
    ("fields", "name", "points"),
    [
        ({}, "sorted_estimates", 11),
        ({"split": None, "where": "firm == 'IBM'", "time": "year", "rolling": {"width": 8}}, "rolling_estimates", 13),
    ],
)
def test_plots_show_a_term_across_fits(client, post, fields, name, points):
    answer = post("batches", **FIRMS | fields, include="plots", terms="value")
    (plot,) = answer["plots"]
    drawn = [row.get("y", row.get("estimate")) for row in plot["layer"][-1]["data"]["values"]]
    assert (plot["name"], len(drawn)) == (name, points)
    assert sorted(drawn) == sorted(row["estimate"] for row in answer["coefficients"])
    assert client.post("/v1/batches", json=FIRMS | fields, headers={"Accept": "image/svg+xml"}).text.startswith("<svg")


def test_helper_processes_change_no_bit(monkeypatch):
    frame, lent = panel(2, 400, 9), []
    options = {
        "formula": "y ~ L(x, 1) + g",
        "split": "firm",
        "parts": ["coefficients", "fit"],
        "frequency": "consecutive",
    }
    alone = batch(ols, frame, **options)
    if units.CORES == 1:
        pytest.skip("needs two cores")
    with units._HELPERS.borrowed(1, units.loader_of(ols)) as (worker,):
        worker.warming.result()
    monkeypatch.setattr(worker, "start", lambda *task, start=worker.start: lent.append(start(*task)) or lent[-1])
    monkeypatch.setattr(units, "_SECONDS_A_SPARE", 1e-6)
    shared = batch(ols, frame, **options)
    assert lent and all(task.exception() is None for task in lent)
    for part in ("coefficients", "fit", "fits"):
        pd.testing.assert_frame_equal(shared.to_frame(part), alone.to_frame(part), check_exact=True)
