"""Plots show the model that was fitted, and draw whatever the data and names are."""

import importlib.util
import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from service.catalogue import analyses
from service.render import images

PLOTS = [path for path, analysis in analyses().items() if analysis.plots]
SVG = {"Accept": "image/svg+xml"}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(1)
    size = 240
    frame = pd.DataFrame({"firm": np.arange(size) // 12, "year": 2000 + np.arange(size) % 12})
    frame["x"] = random.uniform(1, 5, size) + frame.firm / 5
    frame["z"], frame["w"] = random.normal(size=size), random.integers(1, 4, size)
    frame["group"] = random.choice(list("abc"), size)
    frame["y"] = frame.x - frame.firm / 2 + frame.z + random.normal(size=size)
    frame["won"] = (frame.x - 5 + frame.z + random.logistic(size=size) > 0).astype(int)
    frame["count"] = random.poisson(np.exp(frame.x / 4))
    frame["day"] = pd.date_range("2020-01-01", periods=size).strftime("%Y-%m-%d")
    frame["one"], frame["twice"] = 1, 2 * frame.x
    return frame


@pytest.fixture(scope="module")
def plots(post):
    return lambda path, **fields: {one["name"]: one for one in post(path, include="plots", **fields)["plots"]}


def marks(plot, kind, index=0):
    return pd.DataFrame([one for one in plot["layer"] if one["mark"]["type"] == kind][index]["data"]["values"])


def drawn_text(client, path, fields):
    fields = {name: json.loads(v.to_json()) if isinstance(v, pd.DataFrame) else v for name, v in fields.items()}
    response = client.post(f"/v1/{path}", json=fields, headers=SVG)
    assert response.status_code == 200, response.text
    assert response.headers["content-type"] == "image/svg+xml"
    assert "NaN" not in response.text
    return " ".join(ElementTree.fromstring(response.content).itertext())


def test_every_analysis_that_offers_plots_has_some():
    offers = {path: str(one.schema.model_fields.get("include")) for path, one in analyses().items()}
    assert {path for path, include in offers.items() if "'plots'" in include} == set(PLOTS)


@pytest.mark.parametrize("path", PLOTS)
def test_examples_draw_and_keep_their_result(client, post, path):
    example = analyses()[path].schema.model_config["json_schema_extra"]["examples"][0]
    answer = post(path, **example | {"include": [*example.get("include", []), "plots"]})
    titles = [one["title"]["text"] for one in answer.pop("plots")]
    assert answer == post(path, **example)
    text = drawn_text(client, path, example)
    assert titles
    assert all(title in text for title in titles)


def test_line_has_the_rows_weights_and_transforms_of_the_fit(plots, frame):
    data = frame.assign(y=frame.y.mask(frame.index == 30), firm=frame.firm.mask(frame.index == 40))
    options = {"where": "year > 2001", "weights": "w", "cluster": "firm", "define": "v = 2 * x"}
    plot = plots("regression/ols", data=data, formula="y ~ log(v)", **options)["fitted_line"]
    used = data.query("year > 2001").dropna().assign(v=lambda rows: 2 * rows.x)
    fit = smf.wls("y ~ np.log(v)", used, weights=used.w).fit(
        cov_type="cluster", cov_kwds={"groups": used.firm.astype(int)}, use_t=True
    )
    np.testing.assert_allclose(marks(plot, "circle")[["x", "y", "weight"]], used[["v", "y", "w"]])
    line = marks(plot, "line")
    expected = fit.get_prediction(line.assign(v=line.x))
    np.testing.assert_allclose(line.y, expected.predicted_mean)
    np.testing.assert_allclose(marks(plot, "area").high - line.y, stats.t.ppf(0.975, 19) * expected.se_mean)


def test_line_holds_other_variables_at_their_means(plots, frame):
    plot = plots("regression/ols", data=frame, formula="y ~ x + x^2 + x:z + group")["fitted_line"]
    fit, line = smf.ols("y ~ x + I(x**2) + x:z + group", frame).fit(), marks(plot, "line")
    np.testing.assert_allclose(line.y[::20], [fit.predict(frame.assign(x=x)).mean() for x in line.x[::20]])


@pytest.mark.parametrize("model", ["logit", "probit"])
def test_probability_curve(plots, frame, model):
    line = marks(plots(f"discrete/{model}", data=frame, formula="won ~ x + z")["probability_curve"], "line")
    fit = getattr(smf, model)("won ~ x + z", frame).fit(disp=0)
    np.testing.assert_allclose(line.y, fit.predict(line.assign(z=frame.z.mean())), rtol=1e-6)


def test_count_curve(plots, frame):
    plot = plots("discrete/poisson", data=frame, formula="count ~ x")["fitted_line"]
    line = marks(plot, "line")
    np.testing.assert_allclose(line.y, smf.poisson("count ~ x", frame).fit(disp=0).predict(line), rtol=1e-6)
    np.testing.assert_allclose(marks(plot, "circle").y, frame["count"])


def test_pooled_and_within_lines(plots, frame):
    found = plots("panel/fixed-effects", data=frame, formula="y ~ x", entity="firm", time="year")
    plot = found["pooled_against_within"]
    within, pooled = marks(plot, "line", 0), marks(plot, "line", 1)
    np.testing.assert_allclose(marks(plot, "circle"), frame[["x", "y"]])
    np.testing.assert_allclose(pooled.y, smf.ols("y ~ x", frame).fit().predict(pooled))
    dummies = smf.ols("y ~ x + C(firm)", frame).fit()
    np.testing.assert_allclose(within.y, dummies.predict(within.assign(firm=within.group)))


def test_quantiles_of_the_residuals(plots, frame):
    points = marks(plots("regression/ols", data=frame, formula="y ~ x")["qq"], "circle")
    np.testing.assert_allclose(points.y, np.sort(smf.ols("y ~ x", frame).fit().resid))
    np.testing.assert_allclose(stats.norm.cdf(points.x), (np.arange(240) + 0.5) / 240)


def test_likelihood_curve_and_its_three_tests(post):
    data = {"won": [1] * 2 + [0] * 8}
    answer = post("likelihood/distribution", data=data, variable="won", hypotheses="2 * p = 1", include="plots")
    curve, wald, ratio, score = (marks(answer["plots"][0], "line", index) for index in range(4))
    np.testing.assert_allclose(curve.y, 2 * np.log(curve.x) + 8 * np.log(1 - curve.x))
    np.testing.assert_allclose(wald.x, [0.5, 0.2])
    assert 2 * np.ptp(ratio.y) == pytest.approx(answer["hypotheses"][0]["lr"]["statistic"])
    assert np.diff(score.y) / np.diff(score.x) == pytest.approx(2 / 0.5 - 8 / 0.5, rel=0.01)


def test_likelihood_curve_of_a_logit_is_the_profile(plots, frame):
    found = plots("discrete/logit", data=frame, formula="won ~ x + z", hypotheses=["x = z", "z = 0"])
    drop = marks(found["likelihood_curve"], "line", 2)
    fits = [smf.logit(formula, frame).fit(disp=0).llf for formula in ("won ~ x", "won ~ x + z")]
    np.testing.assert_allclose(drop.y, fits)


def test_forecast_follows_the_series_in_time_order(post, frame):
    fields = {"variable": "z", "time": "day", "order": [1, 0, 0], "horizon": 3, "include": "plots"}
    answer = post("time-series/arima", data=frame.sample(frac=1, random_state=0), **fields)
    past, future = (marks(answer["plots"][0], "line", index) for index in range(2))
    np.testing.assert_allclose(past.y, frame.z)
    assert future.y.tolist()[1:] == [row["estimate"] for row in answer["forecast"]]
    assert future.x.tolist() == [past.x.max() + step for step in range(4)]


def test_many_rows_are_sampled_alike_each_time_and_say_so(plots):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["x", "y"])
    found = plots("regression/ols", data=data, formula="y ~ x")
    assert found == plots("regression/ols", data=data, formula="y ~ x")
    for name in ("fitted_line", "residuals", "qq"):
        assert len(marks(found[name], "circle")) <= 2000
        assert "sample" in found[name]["description"]
        assert "20,000" in found[name]["description"]


PANEL = {"entity": "firm", "time": "year"}
AWKWARD = [
    ("regression/ols", {"formula": "y ~ 1"}),
    ("regression/ols", {"formula": "y ~ standardize(x)"}),
    ("discrete/logit", {"formula": "won ~ I(x - mean(x, by=firm))"}),
    ("regression/ols", {"formula": "y ~ 1 | firm"}),
    ("regression/ols", {"formula": "one ~ x"}),
    ("regression/ols", {"formula": "twice ~ x"}),
    ("regression/ols", {"formula": "y ~ one + x + twice"}),
    ("regression/ols", {"formula": "y ~ group"}),
    ("regression/ols", {"formula": "y ~ won"}),
    ("regression/ols", {"formula": "y ~ day"}),
    ("regression/ols", {"formula": "y ~ I(x > 4) + ifelse(group == 'a', z, 0)"}),
    ("regression/ols", {"formula": "y ~ C(firm) * C(w)"}),
    ("regression/ols", {"formula": "D(y) ~ L(x, 1:2) | firm^w", **PANEL}),
    ("regression/gls", {"formula": "y ~ x", "structure": "ar1", "cochrane_orcutt": True}),
    ("regression/nonlinear", {"formula": "y ~ a * x + b * z", "start": {"a": 1, "b": 1}}),
    ("panel/fixed-effects", {"formula": "y ~ firm + group + x", "effects": "both", "weights": "w", **PANEL}),
    ("panel/fixed-effects", {"formula": "y ~ firm", **PANEL}),
    ("panel/first-difference", {"formula": "y ~ x", "weights": "w", **PANEL}),
    ("discrete/logit", {"formula": "won ~ 1", "hypotheses": "Intercept = 0"}),
    ("discrete/logit", {"formula": "won ~ day", "method": "nls", "hypotheses": "day = 0"}),
    ("discrete/logit", {"formula": "won ~ x", "weights": "w", "hypotheses": "x = 50"}),
    ("discrete/lpm", {"formula": "won ~ x | firm"}),
    ("discrete/poisson", {"formula": "count ~ x | firm^w", "offset": "z", "hypotheses": "x = 0"}),
    ("likelihood/distribution", {"variable": "y", "distribution": "normal", "hypotheses": "sigma2 = 0.001"}),
    ("likelihood/distribution", {"variable": "x", "distribution": "exponential", "cluster": "firm"}),
    ("likelihood/distribution", {"variable": "won", "weights": "w"}),
    ("likelihood/regression", {"formula": "twice ~ x"}),
    ("likelihood/regression", {"formula": "y ~ group + x + twice", "hypotheses": "group = 0"}),
    ("time-series/arima", {"variable": "y", "order": [0, 1, 0], "horizon": 0}),
    ("time-series/distributed-lag", {"formula": "y ~ L(y, 1)", "horizon": 0}),
    ("time-series/distributed-lag", {"formula": "y ~ x + twice + L(y, 1)"}),
]


@pytest.mark.parametrize(("path", "fields"), AWKWARD)
def test_awkward_models_draw(client, frame, path, fields):
    assert "Coefficients" in drawn_text(client, path, {"data": frame, **fields})


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("time-series/multipliers", {"lag_coefficients": [1], "ar": [5], "horizon": 600}),
        ("time-series/arma-process", {"ar": [5], "horizon": 600}),
        ("time-series/arma-process", {"horizon": 0}),
    ],
)
def test_paths_that_overflow_or_are_empty_draw(client, path, fields):
    assert "Lag" in drawn_text(client, path, fields)


@pytest.mark.parametrize("name", ["a.b[0]", "x\\", "\"+datum.x+'", "<script>&", "constructor", "__proto__", "工资"])
def test_names_stay_text(client, frame, name):
    data = frame[["y", "x", "firm", "year"]].rename(columns={"x": name}).assign(g=np.where(frame.won, "a\x01", "\n"))
    fields = {"data": data, "formula": f"y ~ `{name}` + g"}
    assert drawn_text(client, "panel/fixed-effects", fields | PANEL).count(name) >= 2


@pytest.mark.parametrize(("kind", "start"), [("image/png", b"\x89PNG"), ("application/pdf", b"%PDF")])
def test_png_and_pdf(client, kind, start):
    response = client.post("/v1/time-series/arma-process", json={"ar": [0.5]}, headers={"Accept": kind})
    assert (response.headers["content-type"], response.content[:4]) == (kind, start)


def test_an_analysis_without_plots_refuses_an_image(client):
    example = analyses()["statistics/describe"].schema.model_config["json_schema_extra"]["examples"][0]
    refusal = client.post("/v1/statistics/describe", json=example, headers=SVG)
    assert (refusal.status_code, "no plot" in refusal.json()["detail"]) == (422, True)
    answer = client.post("/v1/statistics/describe", json=example, headers={"Accept": "image/png, */*;q=0.1"})
    assert answer.json()["method"] == "describe"


def test_without_the_extra_the_error_names_it(client, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    response = client.post("/v1/time-series/arma-process", json={}, headers=SVG)
    assert (response.status_code, "estimand[images]" in response.json()["detail"]) == (503, True)


def test_a_renderer_that_died_is_replaced(client):
    drawn_text(client, "time-series/arma-process", {})
    for process in list(images._RENDERER._pool._processes.values()):
        process.terminate()
    assert "Lag" in drawn_text(client, "time-series/arma-process", {})


def test_simulation_histograms(client):
    study = {
        "process": ["x = normal()", "y = 1 + 2 * x + normal()"],
        "sample_sizes": [10, 40],
        "replications": 200,
        "seed": 1,
        "estimators": [{"name": "a.b\\", "analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 2}}],
    }
    job = client.post("/v1/simulations", json=study, headers={"Prefer": "wait=60"}).json()
    assert job.get("state") == "succeeded", job.get("detail")
    address = f"/v1/simulations/{job['id']}"
    job = client.get(address, params={"include": "plots"}).json()
    assert "plots" not in client.get(address).json()
    values = pd.DataFrame(job["plots"][0]["data"]["values"])
    assert values.dropna(subset="truth")[["size", "truth"]].to_numpy().tolist() == [[10, 2], [40, 2]]
    kinds = [[one["mark"]["type"] for one in plot["spec"]["layer"]] for plot in job["plots"][:2]]
    assert kinds == [["area", "line", "rule"], ["area", "line"]]
    for _, bins in values.dropna(subset="density").groupby("size"):
        assert np.diff(bins.edge) @ bins.density[:-1] == pytest.approx(bins["count"].sum() / 200)
    text = "".join(ElementTree.fromstring(client.get(address, headers=SVG).content).itertext())
    assert all(part in text for part in ("Estimates of x", "n = 40", "a.b\\"))


def test_a_job_without_a_result_has_no_image(client):
    estimator = {"name": "ols", "analysis": "regression/ols", "formula": "y ~ 1"}
    study = {"process": ["y = normal()"], "sample_sizes": [10_000], "replications": 50_000, "estimators": [estimator]}
    address = client.post("/v1/simulations", json=study).headers["Location"]
    client.post(f"{address}/cancel")
    assert client.get(address, params={"include": "plots"}).json()["plots"] == []
    assert client.get(address, headers=SVG).json()["code"] == "conflict"
