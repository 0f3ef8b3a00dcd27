"""Every part of every result is one rectangle, the same in each format."""

import io
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.analyses.answers import FLAT_TYPES, JSON, MEDIA_TYPES
from service.catalogue import analyses
from service.render.flat_files import ARROW, CSV, PARQUET
from tests.inputs.samples import csv, parquet

READERS = {
    JSON: lambda content: pd.DataFrame(json.loads(content)),
    CSV: lambda content: pd.read_csv(io.BytesIO(content), engine="pyarrow"),
    PARQUET: lambda content: pd.read_parquet(io.BytesIO(content)),
    ARROW: lambda content: pa.ipc.open_stream(content).read_pandas(),
}
GRUNFELD = {"data": "example:grunfeld", "formula": "invest ~ value + capital"}
# Names that a renderer might mistake for its own.
NAMES = ["notes", "vcov", "term", "row", "name", "estimate", "null", "tests", "fit", "level", "=1+1", "a.b", "<b>", "é"]


@pytest.fixture(scope="module")
def part(client):
    def part(path, name, kind=JSON, **fields):
        response = client.post(
            f"/v1/{path}", params={"part": name} if name else {}, json=fields, headers={"Accept": kind}
        )
        assert response.status_code == 200 and response.headers["content-type"].startswith(kind), response.text
        return READERS[kind](response.content) if response.content.strip() else pd.DataFrame()

    return part


def example_of(path):
    return analyses()[path].schema.model_config["json_schema_extra"]["examples"][0]


@pytest.mark.parametrize("path", analyses())
def test_every_part_is_the_same_in_every_format(client, part, path):
    offered = client.post(f"/v1/{path}?part=none", json=example_of(path)).json()["detail"].partition("choose from")[2]
    assert len(part(path, None, PARQUET, **example_of(path)))
    for name in re.findall("'(.*?)'", offered)[:8]:
        first, *others = (part(path, name, kind, **example_of(path)) for kind in FLAT_TYPES)
        numbers = first.select_dtypes("number").columns
        for other in others:
            assert (list(other), len(other)) == (list(first), len(first))
            np.testing.assert_allclose(other[numbers].astype(float), first[numbers].astype(float), rtol=1e-12)


def test_parts_hold_what_the_json_does(part, post):
    whole = post("regression/ols", **GRUNFELD, margins="mean")
    for name in ("coefficients", "margins"):
        assert part("regression/ols", name, PARQUET, **GRUNFELD, margins="mean").to_dict("records") == whole[name]
    assert part("regression/ols", "fit", ARROW, **GRUNFELD).to_dict("records") == [whole["fit"]]
    [test] = part("regression/ols", "tests", **GRUNFELD).to_dict("records")
    assert (test["test"], [test["df1"], test["df2"]]) == ("f", whole["tests"]["f"]["df"])


def test_a_system_stacks_its_equations(part):
    fields = example_of("systems/fit")
    names = [equation["name"] for equation in fields["equations"]]
    assert part("systems/fit", "coefficients", **fields).name.unique().tolist() == names
    assert {f"{name}.residual" for name in names} < set(part("systems/fit", "rows", **fields))


def test_rows_line_up_with_the_input_and_keep_their_types(client, frame):
    table = frame.assign(day=pd.to_datetime(frame.day).dt.date, big=2**62 + frame.t, code="007", flag=frame.d == 1)
    keep = ["id", "day", "big", "code", "flag", "x"]
    fields = {"formula": "y ~ x", "where": "t > 1", "keep": keep, "include": "influence"}
    files, accept = {"data": parquet(table)}, {"Accept": PARQUET}
    response = client.post("/v1/regression/diagnostics?part=rows", files=files, data=fields, headers=accept)
    rows = READERS[PARQUET](response.content)
    assert list(rows) == ["row", *keep, "fitted", "residual", "influence.leverage", "influence.cooks_distance"]
    pd.testing.assert_frame_equal(rows[keep], table[keep])
    np.testing.assert_allclose(rows.fitted + rows.residual, table.y.mask(table.t.isin([0, 1, 7])))
    held = pyarrow.parquet.read_schema(io.BytesIO(response.content)).metadata[b"estimand.notes"]
    assert response.headers["estimand-notes"] == json.loads(held)[0]["code"] == "rows_dropped"


def test_text_stays_text_in_csv(client, frame):
    files = {"data": csv(frame.assign(**{"=sum": "@cmd"}))}
    fields = {"formula": "y ~ x", "keep": "=sum"}
    text = client.post("/v1/regression/ols?part=rows", files=files, data=fields, headers={"Accept": CSV}).text
    assert READERS[CSV](text.encode())["'=sum"].unique().tolist() == ["'@cmd"]


def test_a_flat_answer_names_its_stored_model(client):
    response = client.post("/v1/regression/ols", json=GRUNFELD | {"store": True}, headers={"Accept": PARQUET})
    assert client.get(f"/v1/models/{response.headers['estimand-model']}").status_code == 200


@pytest.mark.parametrize(
    ("query", "accept", "fields", "status", "words"),
    [
        ("?part=margins", JSON, {}, 422, "Ask for it"),
        ("?part=fit&part=tests", JSON, {}, 422, "one name"),
        ("?part=fit", "text/plain", {}, 406, PARQUET),
        ("", "application/xml", {}, 406, ARROW),
        ("?parts=fit", JSON, {}, 422, "in the URL"),
        ("", JSON, {"keep": "firm"}, 422, "part=rows"),
        ("", JSON, {"on_invalid": "null"}, 422, "in predict"),
        ("?part=rows", JSON, {"keep": "frim"}, 422, "'firm'"),
        ("", JSON, {"predict": [{"value": 1, "capital": 2, "estimate": 3}], "keep": "estimate"}, 422, "Rename"),
    ],
)
def test_refusals(client, query, accept, fields, status, words):
    response = client.post(f"/v1/regression/ols{query}", json=GRUNFELD | fields, headers={"Accept": accept})
    assert (response.status_code, words in response.json()["detail"]) == (status, True)


@settings(max_examples=120)
@given(names=st.permutations(NAMES), choose=st.data())
def test_no_name_or_option_breaks_any_format(client, frame, names, choose):
    x, group, entity = (f"`{name}`" for name in names[:3])
    table = frame[:60].rename(columns={"x": names[0], "g": names[1], "firm": names[2]})
    table[names[1]] = table[names[1]].map(dict(zip("abc", names[3:], strict=False)))
    requests = {
        "regression/ols": {"formula": f"y ~ {x} + {group} | {entity}", "include": ["effects", "covariance", "fitted"]},
        "regression/diagnostics": {"formula": f"y ~ {x} + {group} + I(2 * {x})", "cluster": names[2]},
        "regression/iv": {"formula": f"y ~ {group} | {x} ~ z + v", "hypotheses": [f"{x} = 0", f"{group} = 0"]},
        "panel/fixed-effects": {"formula": f"y ~ {x}", "entity": names[2], "time": "year", "bootstrap": {"draws": 9}},
        "discrete/ordered": {
            "formula": f"{group} ~ {x}",
            "levels": names[3:6],
            "margins": "mean",
            "predict": {names[0]: [1]},
        },
        "statistics/describe": {"variables": [names[0]], "by": names[1]},
        "statistics/correlation": {"variables": [names[0], names[2]]},
        "systems/fit": {"equations": [{"name": "notes", "formula": f"y ~ {x}"}], "method": "ols"},
    }
    path, kind = choose.draw(st.sampled_from(list(requests))), choose.draw(st.sampled_from(MEDIA_TYPES))
    part = (
        choose.draw(st.sampled_from(["", "summary", "notes", "rows", "tests", "effects"])) if kind in FLAT_TYPES else ""
    )
    request = {"data": json.loads(table.to_json()), **requests[path]}
    response = client.post(f"/v1/{path}", params={"part": part} if part else {}, json=request, headers={"Accept": kind})
    assert response.status_code == 200 or response.json()["errors"][0]["field"] == "part", response.text
