"""The OpenAPI document. It is built on first use, so starting the server does not pay for it."""

import copy
import inspect
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_type_hints

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import BaseModel

from service.analyses.analysis import Analysis
from service.analyses.answers import JSON, media_types
from service.http.bodies import FORM
from service.operation.guards import OPEN_PATHS
from service.problems import PROBLEM_JSON, Problem
from service.render.flat_files import ARROW, PARQUET
from service.render.plots.painter import PDF, PNG
from service.schemas.base import TABLE_FIELDS
from service.schemas.results import REFERENCE, RecordSchemas

FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
PLOT_LIST = {"type": "array", "items": {"$ref": REFERENCE.format(model="Plot")}}
PART = {
    "name": "part",
    "in": "query",
    "schema": {"type": "string"},
    "description": "Answer with this one list of the result, as JSON records, CSV, Parquet or Arrow: `coefficients`, "
    "`margins`, `predictions`, `tests`, `fit`, or `rows` for the output of each input row.",
}
# The 202 is told here and not among the responses, or a typed client would have to rule it out in every plain call.
ASYNC_HEADERS = [
    {
        "name": "Prefer",
        "in": "header",
        "schema": {"type": "string"},
        "description": "`respond-async` makes it a job: the answer is 202, with the job and its `Location`, and the "
        "result will be at /v1/jobs/{id}/result. With `wait=20` too, work that ends in time gets its answer.",
    },
    {
        "name": "Idempotency-Key",
        "in": "header",
        "schema": {"type": "string"},
        "description": "With `respond-async`: a retry with the same key and request gets the same job.",
    },
]
_SCALAR_TYPES = ("string", "number", "integer", "boolean")
_MODEL_ID = {"type": "string", "description": "The id of the stored model, when `store` is set."}
_PLOT = {
    "description": "A complete Vega-Lite specification with its data, returned when `include` has `plots`.",
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The kind of plot."},
        "title": {
            "type": "object",
            "properties": {"text": {"type": "string"}, "subtitle": {"type": "array", "items": {"type": "string"}}},
            "required": ["text", "subtitle"],
        },
        "description": {"type": "string", "description": "The title and subtitle as one text."},
    },
    "required": ["name", "title", "description"],
    "additionalProperties": True,
}


@dataclass(frozen=True)
class SchemaOf:
    """Stands in a route's `openapi_extra` for the schema of a result record or a pydantic model."""

    kind: Any


@dataclass(frozen=True)
class FormOf:
    """Stands for the schema of a pydantic model as a multipart form, in which tables are files."""

    model: type[BaseModel]


def returns(kind: Any, status: int = 200, description: str = "Success") -> dict[str, Any]:
    """The `openapi_extra` of a route that answers with a record."""
    return {"responses": {str(status): {"description": description, "content": {JSON: {"schema": SchemaOf(kind)}}}}}


def body_schema(media_type: str) -> dict[str, Any]:
    """The schema of an answer that is not JSON."""
    return FILE | {"contentMediaType": media_type} if media_type in (PNG, PDF, PARQUET, ARROW) else {"type": "string"}


def build_document(app: FastAPI, routes: Iterable[Any], analyses: Iterable[Analysis]) -> dict[str, Any]:
    records, models = RecordSchemas(), dict[str, Any](Plot=_PLOT)

    def resolve(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if isinstance(value, FormOf):
            return _ready_to_send(_form_schema(value.model), value.model)
        if not isinstance(value, SchemaOf):
            return value
        if not (isinstance(value.kind, type) and issubclass(value.kind, BaseModel)):
            return records.describe(value.kind)
        schema = value.kind.model_json_schema(ref_template=REFERENCE)
        models.update(schema.pop("$defs", {}), **{value.kind.__name__: schema})
        return {"$ref": REFERENCE.format(model=value.kind.__name__)}

    described = [copy.copy(route) for route in routes if isinstance(route, APIRoute)]
    for route in described:
        route.openapi_extra = resolve(route.openapi_extra)
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=described)
    for analysis in analyses:
        document["paths"][f"/v1/{analysis.path}"]["post"] |= resolve(analysis_operation(analysis))
    failure = resolve({"description": "A failure", "content": {PROBLEM_JSON: {"schema": SchemaOf(Problem)}}})
    for path, operations in document["paths"].items():
        for operation in operations.values():
            # The empty choice is a server without keys.
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}, {}]
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": failure, "5XX": failure}
    components = document.setdefault("components", {})
    for schema in models.values():
        _describe_defaults(schema)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    own = {name: schema for name, schema in components.get("schemas", {}).items() if "ValidationError" not in name}
    if clashes := models.keys() & records.definitions.keys():
        raise TypeError(f"A request schema and a result record share a name: {clashes}.")
    components["schemas"] = dict(sorted((own | models | records.definitions).items()))
    for part in (*components["schemas"].values(), document["paths"]):
        _suit_generators(part)
    return document


def _suit_generators(schema: Any, named: bool = True) -> None:
    """Generators make a class of each title, and a constant of each value in capitals; so neither may repeat."""
    if isinstance(schema, list):
        for member in schema:
            _suit_generators(member, named=False)
    elif isinstance(schema, dict):
        if not named and isinstance(schema.get("title"), str):
            del schema["title"]
        if isinstance(values := schema.get("enum"), list):
            schema["enum"] = [
                value for value in values if value == str(value).lower() or str(value).lower() not in values
            ]
        for key, value in schema.items():
            if key not in ("example", "examples"):
                _suit_generators(value, named=False)


def _form_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template=REFERENCE)
    fields = {name: FILE if name in TABLE_FIELDS else item for name, item in schema["properties"].items()}
    return {"type": "object", "properties": fields, "required": schema["required"]}


def _ready_to_send(form: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """/docs makes up a value for a field that has no example, so each gets the request's, or else an empty one.

    It also joins a list with commas, so lists and objects are text, which holds their JSON.
    """
    given = model.model_json_schema().get("examples", [{}])[0]

    def filled(name: str, field: dict[str, Any]) -> dict[str, Any]:
        kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
        value = given.get(name, "")
        if len(kinds) == 1 and kinds[0].get("type") in _SCALAR_TYPES:
            own = {key: item for key, item in (kinds[0] | field).items() if key not in ("anyOf", "default")}
            return own | {"example": value}
        description = f"{field.get('description', '')} Write a list or an object as JSON.".lstrip()
        text = value if isinstance(value, str) else json.dumps(value)
        return {"type": "string", "description": description, "example": text}

    fields = {name: field if field is FILE else filled(name, field) for name, field in form["properties"].items()}
    # A request that passes fields on to an analysis has some in its example.
    fields |= {name: filled(name, {}) for name in given if name not in fields}
    return form | {"properties": fields}


def analysis_operation(analysis: Analysis) -> dict[str, Any]:
    summary, _, description = inspect.cleandoc(analysis.schema.__doc__ or "").partition("\n\n")
    schema = analysis.schema.model_json_schema(ref_template=REFERENCE)
    content: dict[str, Any] = {JSON: {"schema": SchemaOf(analysis.schema), "example": schema["examples"][0]}}
    if analysis.takes_data:
        content[FORM] = {"schema": FormOf(analysis.schema)}
    result = SchemaOf(get_type_hints(analysis.function)["return"])
    names = {name: {"type": "string"} for name in ("method", "version")}
    answers: dict[str, Any] = {kind: {"schema": body_schema(kind)} for kind in media_types(analysis)}
    added: dict[str, Any] = names | ({"plots": PLOT_LIST} if analysis.plots else {})
    added |= {"model": _MODEL_ID} if "store" in analysis.schema.model_fields else {}
    answers[JSON] = {"schema": {"allOf": [{"type": "object", "properties": added, "required": list(names)}, result]}}
    return {
        "summary": summary,
        "description": description,
        "parameters": [PART, *ASYNC_HEADERS],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": {"description": "The result", "content": answers}},
    }


def _describe_defaults(schema: dict[str, Any]) -> None:
    """Client generators make a field with a `default` required, so the description says it instead."""
    for field in schema.get("properties", {}).values():
        if (default := field.pop("default", None)) not in (None, "", [], {}):
            field["description"] = f"{field.get('description', '')} Default: `{json.dumps(default)}`.".lstrip()
