"""The bundled examples."""

from dataclasses import replace

from fastapi import APIRouter, Response

from service.analyses.answers import json_response
from service.analyses.openapi import returns
from service.data.examples import example_table, examples
from service.data.stored.description import Example, ExampleList, describe_columns, preview

router = APIRouter(prefix="/v1/examples", tags=["data"])


@router.get("", operation_id="list_examples", openapi_extra=returns(ExampleList))
def list_examples() -> Response:
    """The bundled tables, with their columns and credits."""
    items = [replace(_describe(name), preview=None) for name in examples()]
    return json_response(ExampleList(items))


@router.get("/{name}", operation_id="get_example", openapi_extra=returns(Example))
def get_example(name: str) -> Response:
    """One bundled table's columns, credit and first rows."""
    return json_response(_describe(name.removeprefix("example:")))


def _describe(name: str) -> Example:
    table = example_table(name)
    return Example(
        id=f"example:{name}",
        name=name,
        rows=table.rows,
        columns=describe_columns(table),
        preview=preview(table),
        **examples()[name],
    )
