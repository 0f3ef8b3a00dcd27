import json

import pytest
from jsonschema import Draft202012Validator

from service.catalogue import analyses
from tests.servers import ROOT


@pytest.fixture(scope="module")
def committed():
    return json.loads((ROOT / "openapi" / "openapi.json").read_text(encoding="utf-8"))


def test_committed_file_matches_the_service(client, committed):
    assert committed == client.get("/openapi.json").json(), "run `make openapi`"


@pytest.mark.parametrize("path", analyses())
def test_each_example_works_and_its_answer_fits_the_schema(client, path):
    document = client.get("/openapi.json").json()
    operation = document["paths"][f"/v1/{path}"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    response = client.post(f"/v1/{path}", json=example)
    assert response.status_code == 200, response.text
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": document["components"]}).validate(response.json())
    text = client.post(f"/v1/{path}", json=example, headers={"Accept": "text/plain"})
    assert (text.status_code, text.headers["content-type"]) == (200, "text/plain; charset=utf-8")


@pytest.mark.parametrize("path", ["datasets", "datasets/derive", "tables", "batches", *analyses()])
def test_each_form_works_with_the_values_that_the_reference_fills_in(client, committed, path):
    bodies = committed["paths"][f"/v1/{path}"]["post"]["requestBody"]["content"]
    if "multipart/form-data" not in bodies:
        assert not analyses()[path].takes_data
        return
    fields = bodies["multipart/form-data"]["schema"]["properties"]
    values = {name: field["example"] for name, field in fields.items() if field.get("format") != "binary"}
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
    data = bodies["application/json"].get("example", {}).get("data")
    name = data.removeprefix("example:") if isinstance(data, str) else "grunfeld"
    file = (ROOT / "service" / "data" / "bundled" / f"{name}.csv").read_bytes()
    response = client.post(f"/v1/{path}", data=texts, files={"data": file})
    assert response.is_success, response.text
