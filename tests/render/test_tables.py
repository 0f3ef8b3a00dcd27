import csv
import io
import json
import re

import pytest
from bs4 import BeautifulSoup

from tests.data_makers import panel

IDS = {"entity": "firm", "time": "year"}
MODELS = [
    {"name": "Pooled", "formula": "log(invest) ~ value + capital"},
    {"name": "Within", "analysis": "panel/fixed-effects", "formula": "invest ~ value", **IDS},
]
GRUNFELD = {"data": "example:grunfeld", "models": MODELS}
HOSTILE = r"=a<b>&_%$\input{x}|*[y]"


@pytest.fixture
def table(client):
    def table(**fields):
        response = client.post("/v1/tables", json=fields)
        assert response.status_code == 200, response.text
        return response.text

    return table


def test_each_column_is_its_endpoint_s_answer(post):
    shared = {"where": "year > 1940", "define": ["size = value + capital"]}
    found = post(
        "tables",
        data="example:grunfeld",
        models=[{"formula": "invest ~ size", "where": "value > 99 or value < 50"}],
        **shared,
    )
    alone = post(
        "regression/ols",
        data="example:grunfeld",
        formula="invest ~ size",
        **shared | {"where": "year > 1940 and (value > 99 or value < 50)"},
    )
    assert found["terms"] == ["Intercept", "size"]
    assert found["models"][0]["result"] == alone


def test_text_has_estimates_over_errors_and_describes_each_fit(table, post):
    lines = [
        line.split() for line in table(**GRUNFELD, format="text", terms=["value", "capital"], digits=3).splitlines()
    ]
    row = post("panel/fixed-effects", data="example:grunfeld", formula="invest ~ value", **IDS)["coefficients"][0]
    assert lines[1] == ["Pooled", "Within"]
    assert (lines[3][0], lines[3][2], lines[4][1]) == (
        "value",
        f"{row['estimate']:.3f}***",
        f"({row['std_error']:.4f})",
    )
    for line in (
        ["Outcome", "log(invest)", "invest"],
        ["Effects", "of", "firm", "no", "yes"],
        ["Observations", "220", "220"],
    ):
        assert line in lines


def test_stars_follow_the_bootstrap_and_say_what_they_test(table, post):
    model = {"formula": "invest ~ capital", "cluster": "firm", "alternative": "greater", "bootstrap": {"seed": 1}}
    row = post("regression/ols", data="example:grunfeld", **model)["coefficients"][1]
    usual, bootstrapped = row["p_value"], row["bootstrap"]["p_value"]
    assert 0 < usual < bootstrapped
    fields = {"data": "example:grunfeld", "models": [model], "terms": "capital"}
    text = table(**fields, format="text", stars=[0.99, (usual + bootstrapped) / 2])
    assert text.splitlines()[3].count("*") == 1
    assert "one-sided, against greater" in text and "'capital' follow the wild cluster bootstrap" in text
    assert f"capital,bootstrap.p_value,{bootstrapped!r}" in table(**fields, format="csv")


def test_every_column_names_its_method(table):
    model = {"analysis": "time-series/arima", "variable": "tbill", "order": [1, 0, 0]}
    assert "Method,,arima" in table(data="example:macro", models=[model], format="csv")


def test_csv_keeps_every_digit(table, post):
    rows = list(csv.reader(io.StringIO(table(**GRUNFELD, format="csv"))))
    first = post("tables", **GRUNFELD)["models"][0]["result"]["coefficients"][0]
    assert rows[:2] == [
        ["term", "statistic", "Pooled", "Within"],
        ["Intercept", "estimate", repr(first["estimate"]), ""],
    ]


def test_names_stay_text_in_every_format(table):
    frame = panel(0).rename(columns={"x": HOSTILE})
    fields = {
        "data": frame.to_dict("list"),
        "models": [{"name": HOSTILE, "formula": f"y ~ `{HOSTILE}`"}],
        "title": HOSTILE,
    }
    page = BeautifulSoup(table(**fields, format="html"), "html.parser")
    assert page.get_text().count(HOSTILE) == 3 and not page.find("b")
    assert table(**fields, format="latex").count(r"=a\textless{}b\textgreater{}\&\_\%\$\textbackslash{}input\{x\}") == 3
    assert table(**fields, format="markdown").count(r"=a&lt;b&gt;&amp;\_%\$\\input\{x\}\|\*\[y\]") == 3
    cells = [cell for row in csv.reader(io.StringIO(table(**fields, format="csv"))) for cell in row if HOSTILE in cell]
    assert cells == [f"'{HOSTILE}"] * 4


def test_a_form_with_accept_and_a_system_s_equations(client):
    system = '{"analysis": "systems/fit", "method": "sur", "equations": [{"name": "a", "formula": "y ~ x"}, {"name": "b", "formula": "z ~ w"}]}'  # noqa: E501
    options = {"files": {"data": panel(0).to_csv(index=False)}, "headers": {"Accept": "text/markdown"}}
    response = client.post("/v1/tables", data={"models": ['{"formula": "y ~ x"}', system]}, **options)
    assert response.text.splitlines()[0] == "|  | (1) | (2): a | (2): b |"
    assert "| Outcome | y | y | z |" in response.text


def test_margins_side_by_side(post):
    models = [
        {"analysis": f"discrete/{name}", "formula": "I(y > 1) ~ x + x^2", "margins": "average"}
        for name in ("lpm", "logit")
    ]
    assert post("tables", data=panel(0), models=models, show="margins")["terms"] == ["x"]


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ({"formula": "invest ~ valeu"}, "models.1.formula"),
        ({"formula": "invest ~ value", "clusters": "firm"}, "models.1.clusters"),
        ({"formula": "invest ~ value", "data": "example:longley"}, "models.1.data"),
        ({"formula": "invest ~ value", "include": "plots"}, "models.1.include"),
        ({"analysis": "statistics/describe"}, "models.1.analysis"),
        ({"analysis": "tables"}, "models.1.analysis"),
    ],
)
def test_an_error_names_the_model_at_fault(post, model, field):
    problem = post("tables", 422, data="example:grunfeld", models=[MODELS[0], {"name": "Second", **model}])
    assert problem["errors"][0]["field"] == field and problem["detail"].startswith("In model 'Second'")


@pytest.mark.parametrize(
    ("shared", "own", "field"),
    [("year > 1940", "value > 1) or (value > 2", "models.0.where"), ("value > 1) or (value > 2", "year > 0", "where")],
)
def test_a_shared_and_an_own_where_are_each_judged_alone(post, shared, own, field):
    problem = post("tables", 422, data="example:grunfeld", where=shared, models=[MODELS[0] | {"where": own}])
    assert problem["errors"] == [{"field": field, "position": 10}]


def test_rows_to_predict_at_take_the_table_s_types(post):
    data = {"y": [1, 2, 4, 7], "code": ["01", "01", "10", "10"]}
    model = {"formula": "y ~ code", "predict": {"code": ["10"]}}
    [column] = post("tables", data=data, models=[model])["models"]
    assert column["result"]["predictions"] == post("regression/ols", data=data, **model)["predictions"]


def test_effects_that_are_differenced_or_conditioned_away_count(client):
    frame = panel(0).assign(won=lambda data: data.y > 1)
    models = [
        {"analysis": "regression/ols", "formula": "y ~ x"},
        {"analysis": "panel/first-difference", "formula": "y ~ x", "entity": "firm", "time": "year"},
        {"analysis": "discrete/conditional-logit", "formula": "won ~ x", "group": "firm"},
    ]
    data = {"models": json.dumps(models), "format": "text"}
    text = client.post("/v1/tables", files={"data": frame.to_csv(index=False).encode()}, data=data).text
    assert re.search(r"Effects of firm +no +yes +yes", text), text
