"""Run beside a client from openapi-python-client: each analysis's example goes through it, and comes back typed."""

import importlib
import typing

import httpx
from estimand_client import Client
from estimand_client.api.regression import regression_ols
from estimand_client.models import OlsRequest, Problem

URL = "http://localhost:8000"
client, calls = Client(URL, raise_on_unexpected_status=True), 0
for path, item in httpx.get(f"{URL}/openapi.json").json()["paths"].items():
    operation = item.get("post", {})
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    if "example" in body:
        module = importlib.import_module(
            f"estimand_client.api.{operation['tags'][0].replace('-', '_')}.{operation['operationId']}"
        )
        request = getattr(importlib.import_module("estimand_client.models"), body["schema"]["$ref"].rpartition("/")[2])
        accepted = typing.get_type_hints(module.sync)["body"]
        assert request is accepted or request in typing.get_args(accepted), path
        answer = module.sync(client=client, body=request.from_dict(body["example"]))
        assert answer is not None and not isinstance(answer, Problem), (path, answer)
        calls += 1

problem = regression_ols.sync(client=client, body=OlsRequest(data="example:engel", formula="foodexp ~ incme"))
assert problem.code.value == "unknown_column"
print(calls)
