"""What makes a table fit for a paper, and that it says truly what its models hold."""

import csv
import io

import numpy as np
import pytest
from bs4 import BeautifulSoup

from service.catalogue import analyses
from service.schemas.base import example_of
from tests.data_makers import panel
from tests.jobs.studies import WAIT, deferred

FRAME = panel(3, 30, 6).assign(size=lambda frame: 1 + frame["w"] ** 2)
DATA = FRAME.to_dict("list")
PLAIN = {"formula": "y ~ x"}


@pytest.fixture
def table(client):
    def table(kind, **fields):
        response = client.post("/v1/tables", json={"data": DATA, "format": kind} | fields)
        assert response.status_code == 200, response.text
        return response.text

    return table


@pytest.fixture
def read(table):
    """The rows as lists of cells, and the lines of the footer."""

    def read(**fields):
        page = BeautifulSoup(table("html", **fields), "html.parser")
        rows = [[cell.text for cell in row] for row in page.select("tbody tr")]
        return rows, [cell.text for cell in page.select("tfoot td")]

    return read


def test_shared_fields_reach_the_models_that_take_them_and_do_not_set_them(post):
    arima = {"analysis": "time-series/arima", "variable": "tbill", "order": [1, 0, 0]}
    shared = {"data": "example:macro", "formula": "tbill ~ inflation"}
    models = [{}, {"level": 0.8}, {"weights": None}, arima]
    found = post("tables", **shared, weights="gdp", level=0.9, models=models)["models"]
    assert [model["result"] for model in found] == [
        post("regression/ols", **shared, weights="gdp", level=0.9),
        post("regression/ols", **shared, weights="gdp", level=0.8),
        post("regression/ols", **shared, level=0.9),
        post("time-series/arima", data="example:macro", variable="tbill", order=[1, 0, 0], level=0.9),
    ]


def test_dummies_weights_samples_and_hidden_terms_are_told(read):
    models = [
        {"formula": "y ~ x + C(firm) + C(year):C(g)"},
        {"formula": "y ~ x + z | firm + g^year", "weights": "size", "weight_type": "probability"},
        {"formula": "y ~ x + C(firm):w", "where": "z > 0"},
    ]
    rows, footer = read(models=models, terms="x")
    assert ["Effects of firm", "yes", "yes", "no"] in rows
    assert ["Effects of year^g", "yes", "yes", "no"] in rows
    assert ["Weights", "none", "size (probability)", "none"] in rows
    assert ["Other terms", "no", "yes", "yes"] in rows
    assert footer[1:3] == ["Sample in (3): z > 0.", "Not shown in (2): z."]
    assert footer[3].startswith("Not shown in (3): C(firm)[")


def test_effects_that_an_analysis_adds_are_told(read):
    study = example_of(analyses()["causal/event-study"].schema)
    rows, _ = read(**study, analysis="causal/event-study", models=[{"method": "twfe"}], terms="att")
    assert ["Effects of store", "yes"] in rows and ["Effects of year", "yes"] in rows


def test_an_interaction_has_one_row_in_any_order(read, post):
    models = [{"formula": "y ~ x*z"}, {"formula": "y ~ z*x"}]
    assert post("tables", data=DATA, models=models)["terms"] == ["Intercept", "x", "z", "x:z"]
    (name, first, second), *_ = read(models=models, terms="z : x", labels={"x": "Price", "z": "Income"})[0]
    assert name == "Price \N{MULTIPLICATION SIGN} Income" and first == second != ""


def test_columns_with_colons_in_their_names_are_no_interactions(post):
    data = {"y": DATA["y"], "a:b": DATA["x"], "b:a": DATA["z"]}
    models = [{"formula": "y ~ `a:b`"}, {"formula": "y ~ `b:a`"}]
    assert post("tables", data=data, models=models)["terms"] == ["Intercept", "a:b", "b:a"]


def test_labels_name_terms_dummies_outcomes_effects_and_statistics(read):
    labels = {"y": "Sales", "x^2": "Square", "year": "Year", "firm": "Plant", "nobs": "N", "spare": "Unused"}
    rows, _ = read(models=[{"formula": "y ~ x^2 + C(year) | firm"}], labels=labels)
    assert {"Square", f"Year: {FRAME['year'].max()}", "Effects of Plant", "N"} <= {row[0] for row in rows}
    assert ["Outcome", "Sales"] in rows


def test_statistics_are_the_endpoints_own(post):
    iv = {"formula": "y ~ 1 | x ~ z + w", "cluster": "firm", "hypotheses": "x = 0.5"}
    weighted = {"formula": "y ~ x", "weights": "size", "where": "z > 0"}
    names = ["fit.r_squared", "first_stage.f", "clusters", "x=0.5", "hansen_j.p_value", "outcome_mean"]
    found = post("tables", data=DATA, models=[iv | {"analysis": "regression/iv"}, weighted], statistics=names)
    first, second = post("regression/iv", data=DATA, **iv), post("regression/ols", data=DATA, **weighted)
    used = FRAME[FRAME["z"] > 0]
    assert [row["values"] for row in found["statistics"]] == [
        [first["fit"]["r_squared"], second["fit"]["r_squared"]],
        [first["first_stage"][0]["f"]["statistic"], None],
        [30, None],
        [first["hypotheses"][0]["p_value"], None],
        [first["tests"]["hansen_j"]["p_value"], None],
        pytest.approx([FRAME["y"].mean(), np.average(used["y"], weights=used["size"])], rel=1e-13),
    ]


def test_each_equation_has_the_mean_of_its_own_outcome(post):
    system = {"analysis": "systems/fit", "method": "sur", "equations": [{"formula": "y ~ x"}, {"formula": "z ~ w"}]}
    [row] = post("tables", data=DATA, models=[system], statistics="outcome_mean")["statistics"]
    assert row["values"] == pytest.approx([FRAME["y"].mean(), FRAME["z"].mean()], rel=1e-13)


def test_intervals_have_the_decimals_and_follow_the_wild_bootstrap(read, post):
    wild = PLAIN | {"cluster": "firm", "bootstrap": {"seed": 1, "draws": 99}}
    rows, footer = read(models=[PLAIN, wild], level=0.9, terms="x", decimals=5, uncertainty="interval")
    usual, drawn = (post("regression/ols", data=DATA, level=0.9, **model)["coefficients"][1] for model in (PLAIN, wild))
    assert rows[1][1:] == [f"[{row['conf_low']:.5f}, {row['conf_high']:.5f}]" for row in (usual, drawn["bootstrap"])]
    assert footer[0].startswith("90% confidence intervals") and "intervals and stars of" in footer[1]


@pytest.mark.parametrize(
    "path", ["regression/iv", "causal/event-study", "systems/fit", "discrete/negative-binomial", "time-series/arima"]
)
def test_a_stored_model_shows_as_its_fit_did(post, table, path):
    fields = dict(example_of(analyses()[path].schema))
    stored = [{"model": post(path, **fields, store=True)["model"]}]
    data, layout = fields.pop("data"), {"statistics": ["nobs", "outcome_mean"]}
    for kind in ("text", "csv"):
        fitted = table(kind, data=data, models=[fields | {"analysis": path}], **layout)
        assert table(kind, data=None, models=stored, **layout) == fitted


def test_stored_models_keep_their_own_samples(post, read):
    batch = {"analysis": "regression/ols", "split": "half", "formula": "y ~ x + C(year)", "store": True}
    fits = post("batches", data=FRAME.assign(half=np.where(FRAME["z"] > 0, "high", "low")), **batch)["fits"]
    rows, footer = read(models=[{"model": fits[0]["model"]}, PLAIN], where="w > 0", terms="x")
    assert footer[1:3] == ["Sample in (2): w > 0.", "Case in (1): half = high."]
    assert ["Effects of year", "yes", "no"] in rows


def test_a_job_outlives_its_stored_models(client, post, table):
    model = post("regression/ols", data=DATA, formula="y ~ x + C(year)", store=True)["model"]
    for data, others in ((None, []), (DATA, [PLAIN])):
        request = {"data": data, "models": [{"model": model}, *others], "terms": "x", "statistics": "outcome_mean"}
        expected = table("latex", **request)
        location = deferred(client, "tables", request)
        if others:
            assert client.delete(f"/v1/models/{model}").status_code == 204
        assert client.get(f"{location}/result", headers=WAIT | {"Accept": "text/x-tex"}).text == expected
    assert post("tables", 404, **request)["errors"] == [{"field": "models.0.model"}]


def test_labels_footnotes_and_added_rows_stay_text(table):
    text = "=<b>\\input{x}%"
    added = [{"label": text, "values": [text, -1.5]}]
    fields = {"models": [PLAIN, PLAIN], "terms": "x", "labels": {"y": text}, "rows": added, "footnote": text}
    page = BeautifulSoup(table("html", **fields), "html.parser")
    assert page.get_text().count(text) == 5 and not page.find("b")
    assert table("latex", **fields).count(r"=\textless{}b\textgreater{}\textbackslash{}input\{x\}\%") == 5
    cells = [cell for row in csv.reader(io.StringIO(table("csv", **fields))) for cell in row]
    assert [cell for cell in cells if text in cell] == [f"'{text}"] * 5 and "-1.5" in cells


def test_in_latex_notes_are_comments(table):
    model = {"name": "A\n\\input{x}", "formula": "y ~ x + I(2*x)"}
    first, *lines = table("latex", models=[model], label="tab:a_1", booktabs=True).splitlines()
    assert first.startswith(r"% A\n\input{x}: ") and "I(2*x)" in first
    assert {r"\caption{}", r"\label{tab:a_1}", r"\toprule", r"\midrule", r"\bottomrule"} <= set(lines)
    assert not any(r"\input" in line or r"\hline" in line for line in lines)


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"clustr": "firm"}, "clustr", "Did you mean 'cluster'?"),
        ({"quantile": 0.5}, "quantile", "in any model"),
        ({"statistics": ["nobs", "fit.r_sqared"]}, "statistics.1", "Did you mean 'fit.r_squared'?"),
        ({"statistics": "x = 1"}, "statistics.0", "Add it to the hypotheses"),
        ({"statistics": "coefficients.x.term.more"}, "statistics.0", "No model has"),
        ({"rows": [{"label": "Mine", "values": [1, 2]}]}, "rows.0.values", "2 values, and the table has 1 column"),
        ({"decimals": 2, "digits": 3}, "decimals", "Give one"),
        ({"label": "a}\\input{x"}, "label", "only letters"),
        ({"data": None}, "data", "missing"),
        ({"models": [{"model": "md_1", "cluster": "firm"}]}, "models.0.cluster", "as it was fitted"),
        ({"models": [{"model": "md_1"}], "where": "x > 0"}, "where", "as they were fitted"),
    ],
)
def test_bad_input_names_its_field_and_the_mend(post, fields, field, words):
    problem = post("tables", 422, **{"data": DATA, "models": [PLAIN]} | fields)
    assert problem["errors"][0]["field"] == field and words in problem["detail"]
