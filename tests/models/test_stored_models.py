"""A stored model answers as its fit did, from any process, and holds none of its rows."""

import hashlib
import io
import itertools
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from pytest import approx

from estimators.core.report.results import FittedResult
from service.app import create_app
from service.catalogue import analyses
from service.settings import Settings
from tests.inputs.samples import csv, notes, parquet, stata
from tests.jobs.studies import until
from tests.servers import serving

IDS = {"entity": "firm", "time": "year"}
PLAIN, SERIES = {"formula": "y ~ x + x^2 + z * g + d"}, {"time": "t", "hypotheses": ["ar1 = 0"]}
EQUATIONS = [{"name": "a", "formula": "y ~ e + x"}, {"name": "b", "formula": "e ~ y + z + v + g"}]
MODELS = [
    ("regression/ols", PLAIN),
    ("regression/ols", {"formula": "y ~ x + C(quarter) + day + (day >= '2020-03')", "weights": "w", "level": 0.9}),
    ("regression/ols", {"formula": "y ~ x + r + L(z, 1)", "define": ["r = x * D(v)"], **IDS}),
    ("regression/ols", {"formula": "y ~ x + treated + I(2 * x) | firm + year^d", "cluster": ["firm"]}),
    ("regression/ols", {"formula": "y ~ x + ifelse(g == 'a', z, 0) + C(v > 0)", "vcov": "HC3"}),
    ("regression/iv", {"formula": "y ~ x | firm | e ~ z + v"}),
    ("regression/iv", {"formula": "y ~ x | firm | e ~ z + v", "method": "gmm"}),
    ("regression/diagnostics", PLAIN | {"include": ["influence", "residuals"]}),
    ("regression/gls", PLAIN | {"structure": "ar1", "time": "t", "where": "t > 7"}),
    ("regression/quantile", PLAIN),
    ("regression/nonlinear", {"formula": "y ~ a + x * exp(b * z)", "start": {"a": 0, "b": 0}, "hypotheses": ["b = 0"]}),
    *((f"panel/{name}", {"formula": "y ~ x + z", **IDS}) for name in ("pooled", "between", "first-difference")),
    *((f"panel/{name}-effects", {"formula": "y ~ x + z + treated", **IDS}) for name in ("fixed", "random")),
    ("panel/dynamic", {"formula": "y ~ L(y, 1) + x", "collapse": True, "time_effects": True, **IDS}),
    ("panel/fama-macbeth", {"formula": "y ~ x + z", **IDS}),
    ("causal/did", {"outcome": "y", "treated": "treated", "post": "post", "covariates": ["x"]}),
    ("causal/discontinuity", {"outcome": "y", "running": "z", "hypotheses": ["robust = 1"]}),
    (
        "causal/synthetic-control",
        {"outcome": "y", "first_treated": "start", "where": "firm < 11", "hypotheses": ["att = 1"], **IDS},
    ),
    ("causal/event-study", {"outcome": "y", "first_treated": "start", "hypotheses": ["att = 0"], **IDS}),
    ("causal/treatment-effect", {"outcome": "y", "treatment": "d", "covariates": ["x"], "hypotheses": ["ate = 1"]}),
    *((f"discrete/{name}", {"formula": "won ~ x + z * g + d", "weights": "w"}) for name in ("lpm", "logit", "probit")),
    ("discrete/ordered", {"formula": "grade ~ x + g + d", "levels": ["low", "mid", "top"]}),
    ("discrete/multinomial", {"formula": "grade ~ x + g + d", "reference": "mid"}),
    ("discrete/conditional-logit", {"formula": "won ~ x + g", "group": "firm^d"}),
    ("discrete/fractional", {"formula": "I(count / (1 + count)) ~ x + g", "link": "probit"}),
    ("discrete/logit", {"formula": "won ~ x + g | year"}),
    ("discrete/poisson", {"formula": "count ~ x + d | firm + year", "offset": "log(w)"}),
    ("discrete/negative-binomial", {"formula": "count ~ x + g", "offset": "log(w)"}),
    ("likelihood/distribution", {"variable": "y", "distribution": "normal", "hypotheses": ["mu = 0"]}),
    ("likelihood/regression", PLAIN),
    ("likelihood/custom", {"log_likelihood": "-(y - b * z)^2 / 2", "start": {"b": 0}, "hypotheses": ["b = 0"]}),
    ("censored/tobit", PLAIN | {"lower": -2, "upper": "w", "response": "uncensored"}),
    ("censored/selection", PLAIN | {"selection": "won ~ x + z + v", "hypotheses": ["outcome.g = 0"]}),
    ("censored/cox", {"formula": "count ~ x + g | treated", "event": "won"}),
    ("time-series/distributed-lag", {"formula": "y ~ L(x, 0:1) + L(y, 1)", "time": "day"}),
    ("time-series/arima", {"variable": "z", "order": [1, 0, 0], **SERIES}),
    ("time-series/garch", {"variable": "z", "order": [1, 0], "hypotheses": ["mean = 1"], "time": "t"}),
    ("time-series/error-correction", {"formula": "v ~ walk", "hypotheses": ["error_correction = -1"]}),
    ("time-series/var", {"variables": ["v", "z"], "lags": 1, "hypotheses": ["v.L(z, 1) = z.L(v, 1)"]}),
    ("time-series/vecm", {"variables": ["v", "walk"], "rank": 1, "hypotheses": ["relation1.walk = v.relation1"]}),
    ("time-series/local-projection", {"outcome": "y", "shock": "x", "hypotheses": ["step[1] = step[2]"]}),
    ("systems/fit", {"equations": EQUATIONS, "hypotheses": ["a.x = 1", "a.e = b.z", "b.g = 0"]}),
]


def same(ours, theirs):
    pd.testing.assert_frame_equal(pd.json_normalize(ours), pd.json_normalize(theirs), rtol=1e-9, check_like=True)


def start(folder, **settings):
    return TestClient(create_app(Settings(data_dir=folder, **settings)), "http://127.0.0.1")


def store(client, status=200, **fields):
    request = {"data": "example:grunfeld", "formula": "invest ~ value + capital", "store": True} | fields
    response = client.post("/v1/regression/ols", json=request)
    assert response.status_code == status, response.text
    return response.json().get("model")


def test_every_analysis_of_one_model_can_store_it():
    fitted = {
        path for path, one in analyses().items() if issubclass(one.function.__annotations__["return"], FittedResult)
    }
    assert fitted == {path for path, one in analyses().items() if "store" in one.schema.model_fields}
    assert fitted == {path for path, _ in MODELS}


@pytest.mark.parametrize(("path", "fields"), MODELS)
def test_a_stored_model_answers_as_its_fit(client, post, frame, path, fields):
    offered, new = analyses()[path].schema.model_fields, frame[3:30]
    fields = {"hypotheses": ["x = 0.5"]} | fields
    predicts, has_margins = "predict" in offered and fields.get("method") != "gmm", "margins" in offered
    asked = ({"predict": new, "keep": ["id"]} if predicts else {}) | ({"margins": "average"} if has_margins else {})
    fit = post(path, data=frame, store=True, **fields, **asked)
    model = f"models/{fit['model']}"
    tested = post(f"{model}/hypotheses", hypotheses=fields["hypotheses"])["hypotheses"]
    same(tested, [{key: row[key] for key in row.keys() - {"lr", "lm"}} for row in fit["hypotheses"]])
    if predicts:
        same(post(f"{model}/predict", data=new, keep=["id"])["predictions"], fit["predictions"])
    else:
        assert post(f"{model}/predict", 422, data=new)["code"] == "invalid_request"
    if has_margins and "where" not in fields and "day" not in str(fields.get("time")):
        same(post(f"{model}/margins", data=frame)["margins"], fit["margins"])
    stored = client.get(f"/v1/{model}").json()
    assert stored["request"] == fields | {key: asked[key] for key in asked.keys() - {"predict"}}
    per_row = {"predictions", "residuals", "influence"}
    assert {key: fit[key] for key in fit.keys() - per_row} == {
        k: v for k, v in stored["result"].items() if k not in per_row
    }
    assert not any(word in json.dumps(stored["result"]) for word in ('"residuals"', '"row"', "person"))


def test_margins_on_a_few_rows_keep_the_levels_and_kinds_of_the_fit(post, frame):
    fields = {"data": frame, "formula": "won ~ count + g + d"}
    model = post("discrete/logit", store=True, **fields)["model"]
    at = {"count": 1, "g": "b", "d": 0}
    margins = post(f"models/{model}/margins", data=[at])["margins"]
    held = post("discrete/logit", margins="mean", at=at, **fields)["margins"]
    same([row | {"at": at} for row in margins], held)
    assert post(f"models/{model}/margins", 422, data=[at | {"g": "zz"}])["errors"][0]["column"] == "g"


def test_margins_leave_out_the_rows_that_the_fit_does_not_determine(post, frame):
    data = frame.assign(won=frame.won.mask(frame.g == "c", 1))
    fit = post("discrete/logit", data=data, formula="won ~ x + g", separated="drop", margins="average", store=True)
    stored = post(f"models/{fit['model']}/margins", data=data)
    assert stored["margins"][0]["estimate"] == approx(fit["margins"][0]["estimate"])
    assert any("does not determine" in note["message"] for note in stored["notes"])


def test_rows_that_cannot_be_scored_keep_their_places(post, frame):
    model = post("regression/ols", data=frame, formula="y ~ log(x) + g | firm^d", store=True)["model"]
    rows = {
        "id": list("123456"),
        "x": [2, 0, 2, None, 2, 2],
        "g": list("aazzaa"),
        "firm": [1, 1, 1, 1, 99, 1],
        "d": [0] * 6,
    }
    refusal = post(f"models/{model}/predict", 422, data=rows)
    assert refusal["errors"] == [refusal["errors"][0] | {"field": "data", "column": "x", "row": 2}]
    answer = post(f"models/{model}/predict", data=rows, on_invalid="null", keep="id")
    table = pd.DataFrame(answer["predictions"])
    assert table.estimate.notna().tolist() == [True, False, False, False, False, True]
    assert [text.split("'")[1] for text in table.problem.dropna()] == ["log(x)", "g", "firm"]
    assert table.id.tolist() == rows["id"] and "3 rows" in notes(answer)["invalid_rows"]


def test_a_long_table_is_scored_as_its_parts_are(client, post, frame):
    model = post("discrete/logit", data=frame, formula="won ~ r + g", define="r = log(x)", store=True)["model"]
    long = frame.iloc[np.arange(300_000) % 240].assign(id=np.arange(300_000)).reset_index(drop=True)
    long.loc[290_000, "g"] = "zz"

    def score(**fields):
        files, accept = {"data": parquet(long[["id", "x", "g"]])}, {"Accept": "application/vnd.apache.parquet"}
        return client.post(f"/v1/models/{model}/predict", files=files, data=fields | {"keep": "id"}, headers=accept)

    assert score().json()["errors"][0]["row"] == 290_001
    scores, short = (
        pd.read_parquet(io.BytesIO(score(on_invalid="null").content)),
        post(f"models/{model}/predict", data=frame),
    )
    expected = np.resize(pd.DataFrame(short["predictions"]).std_error, 300_000)
    expected[290_000] = np.nan
    np.testing.assert_allclose(scores.std_error, expected, rtol=1e-12)
    assert scores.id.equals(long.id) and scores.problem.dropna().index.tolist() == [290_000]


@pytest.mark.parametrize(
    ("change", "column"),
    [
        ({"x": None}, "x"),
        ({"x": ["high"]}, "x"),
        ({"x": ["2020-01-01"]}, "x"),
        ({"day": [18300]}, "day"),
        ({"g": [1]}, "g"),
    ],
)
def test_a_column_that_is_absent_or_of_another_type_is_named(post, frame, change, column):
    model = post("regression/ols", data=frame, formula="y ~ x + day + g", store=True)["model"]
    rows = {name: cells for name, cells in ({"x": [1], "day": ["2020-02-01"], "g": ["a"]} | change).items() if cells}
    for call in ("predict", "margins"):
        assert post(f"models/{model}/{call}", 422, data=rows)["errors"][0]["column"] == column


def test_new_cells_mean_what_the_fits_did(client, post):
    def fitted(content, **fields):
        answer = client.post("/v1/regression/ols", files={"data": content}, data=fields | {"store": "true"}).json()
        return lambda **rows: [
            row["estimate"] for row in post(f"models/{answer['model']}/predict", data=rows)["predictions"]
        ]

    table = pd.DataFrame({"y": [1, 1.2, 5, 5.2, 9, 9.2], "arm": [1, 1, 2, 2, 3, 3]})
    labelled = fitted(
        stata(table, value_labels={"arm": {1: "small", 2: "regular", 3: "aide"}}), formula="y ~ (arm == 'small')"
    )
    assert labelled(arm=[1, 2]) == approx([1.1, 7.1])
    sizes = pd.Categorical.from_codes(table.arm - 1, ["small", "medium", "large"], ordered=True)
    assert fitted(parquet(table.assign(arm=sizes)), formula="y ~ (arm >= 'medium')")(arm=["small", "large"]) == approx(
        [1.1, 7.1]
    )
    coded = fitted(csv(table), formula="y ~ arm", read='{"missing": {"arm": [-99]}}')
    assert coded(arm=[-99, 2]) == [None, approx(5.1)]
    folded = fitted(csv(table.assign(arm=list("aAbbCc"))), formula="y ~ arm", read='{"labels": "fold"}')
    assert folded(arm=["B"]) == approx([5.1])


@pytest.mark.parametrize("formula", ["y ~ (arm == 'small')", "y ~ C(arm)", "y ~ 1 | arm", "y ~ (arm > 'small')"])
def test_value_labels_mean_the_same_in_every_format_and_coding(client, formula):
    def files(table):
        codings = [dict(enumerate(labels)) for labels in (["small", "regular", "aide"], ["aide", "small", "regular"])]
        coded = [table.assign(arm=table.arm.map({label: code for code, label in own.items()})) for own in codings]
        return [*(stata(rows, value_labels={"arm": own}) for rows, own in zip(coded, codings, strict=True)), csv(table)]

    table = pd.DataFrame({"y": [1, 3, 11, 13, 21, 23], "arm": np.repeat(["small", "regular", "aide"], 2)})
    # Only the first coding has that order.
    for fitted, new in itertools.product(files(table)[: 1 if ">" in formula else 3], files(table[::2])):
        answer = client.post("/v1/regression/ols", files={"data": fitted, "predict": new}, data={"formula": formula})
        assert [row["estimate"] for row in answer.json()["predictions"]] == approx(
            [2, 17, 17] if "'" in formula else [2, 12, 22]
        )


def test_missing_codes_carry_over_from_and_to_stored_datasets(client, post):
    fitted = client.post("/v1/datasets?missing=-99", content=b"y,x\n1,1\n2,2\n4,3\n9,-99\n").json()["id"]
    fit = post("regression/ols", data=fitted, formula="y ~ x", predict={"x": [-99]}, store=True)
    assert fit["predictions"][0]["estimate"] is None
    for data in ({"x": [-99]}, client.post("/v1/datasets", content=b"x\n-99\n").json()["id"]):
        assert post(f"models/{fit['model']}/predict", data=data)["predictions"][0]["estimate"] is None


def test_a_column_that_contradicts_its_definition_is_refused(post):
    model = post(
        "regression/ols", data={"y": [1, 2, 4], "p": [1, 2, 3]}, formula="y ~ k", define="k = 2 * p", store=True
    )
    path = f"models/{model['model']}/predict"
    assert post(path, data={"p": [1]}) == post(path, data={"k": [2]}) == post(path, data={"p": [1], "k": [2]})
    assert "differs" in post(path, 422, data={"p": [1], "k": [100]})["detail"]


def test_a_model_outlives_its_dataset_and_its_server_and_holds_no_rows(tmp_path, frame):
    client = start(tmp_path)
    dataset = client.post("/v1/datasets", content=csv(frame)).json()
    assert dataset["sha256"] == hashlib.sha256(csv(frame)).hexdigest()
    model = store(client, data=dataset["id"], formula="y ~ x | grade", where="grade != 'top'")
    client.delete(f"/v1/datasets/{dataset['id']}")
    later = start(tmp_path)
    assert later.get(f"/v1/models/{model}").json()["request"]["sha256"] == dataset["sha256"]
    assert later.post(f"/v1/models/{model}/predict", json={"data": {"x": [1], "grade": ["low"]}}).status_code == 200
    [file] = tmp_path.rglob("*.model")
    assert b'"top"' not in file.read_bytes() and file.stat().st_size < 6000


def test_models_have_owners_pages_expiry_and_a_quota(tmp_path):
    ann, bob = (start(tmp_path, api_keys="ann-key,bob-key", max_stored_bytes=16_000) for _ in range(2))
    ann.headers["Authorization"], bob.headers["Authorization"] = "Bearer ann-key", "Bearer bob-key"
    first, second, brief = store(ann), store(ann), store(ann, store={"expires_in": 0.05})
    calls = [("GET", ""), ("DELETE", ""), *(("POST", f"/{call}") for call in ("predict", "hypotheses", "margins"))]
    assert {bob.request(method, f"/v1/models/{first}{call}", json={}).status_code for method, call in calls} == {404}
    time.sleep(0.06)
    assert ann.get(f"/v1/models/{brief}").status_code == 404
    page = ann.get("/v1/models?limit=1").json()
    rest = ann.get(f"/v1/models?cursor={page['next_cursor']}").json()
    assert [item["id"] for item in page["items"] + rest["items"]] == [second, first]
    assert ann.post("/v1/datasets", content=b"x\n" + b"1\n" * 1500).status_code == 413
    store(ann, 413, formula="invest ~ C(year) + firm")
    assert ann.delete(f"/v1/models/{first}").status_code == 204 and len(list(tmp_path.rglob("md_*"))) == 1


def test_a_request_that_fails_stores_nothing(tmp_path):
    client = start(tmp_path)
    request = {"data": "example:grunfeld", "formula": "invest ~ value", "store": True}
    assert client.post("/v1/regression/ols?part=margins", json=request).status_code == 422
    assert client.get("/v1/models").json() == {"items": [], "next_cursor": None}


def test_a_damaged_model_is_a_conflict_wherever_the_damage_is(tmp_path):
    model = store(start(tmp_path))
    [file] = tmp_path.rglob("*.model")
    whole, client = file.read_bytes(), start(tmp_path)
    flipped = (whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :] for place in range(24, len(whole), 97))
    for content in (b"", whole[:-9], *flipped):
        file.write_bytes(content)
        client.app.state.storage.models._loaded.clear()
        answers = (
            client.post(f"/v1/models/{model}/hypotheses", json={"hypotheses": "value = 0"}),
            client.get(f"/v1/models/{model}"),
        )
        assert {answer.status_code for answer in answers} in ({409}, {200, 409})
    assert client.delete(f"/v1/models/{model}").status_code == 204


def test_tables_store_their_models_and_simulations_refuse_to(post):
    model = {"analysis": "regression/ols", "formula": "invest ~ value", "store": True}
    [column] = post("tables", data="example:grunfeld", models=[model])["models"]
    assert post(f"models/{column['result']['model']}/predict", data={"value": [1]})["predictions"]
    study = {"process": ["value = normal()", "invest = normal()"], "sample_sizes": [9], "replications": 2}
    assert post("simulations", 422, estimators=[model], **study)["errors"][0]["field"] == "estimators.0.store"


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("format_1").glob("*.model")), ids=lambda file: file.stem
)
def test_models_of_format_one_open_whole(tmp_path, frame, file):
    (tmp_path / "models" / "local").mkdir(parents=True)
    shutil.copy(file, tmp_path / "models" / "local")
    client, rows = start(tmp_path), {"data": csv(frame[8:14])}
    stored = client.get(f"/v1/models/{file.stem}").json()
    request = {
        name: json.dumps(value) if isinstance(value, list | dict) else value
        for name, value in stored["request"].items()
    }
    again = client.post(
        f"/v1/{stored['analysis']}", files={"data": csv(frame), "predict": rows["data"]}, data=request
    ).json()
    same(client.post(f"/v1/models/{file.stem}/predict", files=rows).json()["predictions"], again["predictions"])


@pytest.mark.system
def test_what_was_acknowledged_survives_a_kill(tmp_path):
    acknowledged = []

    def store_until_killed(url):
        with suppress(httpx.TransportError), httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            for _ in range(2000):
                acknowledged.append(store(client))

    with serving(tmp_path) as server, ThreadPoolExecutor(2) as pool:
        pool.map(store_until_killed, [server.url] * 2)
        until(lambda: len(acknowledged) > 20)
        server.process.kill()
    client = start(tmp_path)
    for model in acknowledged:
        assert client.post(f"/v1/models/{model}/hypotheses", json={"hypotheses": "value = 0"}).status_code == 200
    assert not list(tmp_path.rglob("*.part"))
