"""Tables that are stored once and used by id."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response

from estimators.core.display.plain import to_plain
from estimators.errors import InvalidData, InvalidRequest, blame
from service.access import owner_of
from service.analyses.answers import FLAT_TYPES, JSON, json_response
from service.analyses.endpoints import answer_call
from service.analyses.openapi import ASYNC_HEADERS, FILE, FormOf, SchemaOf, body_schema, returns
from service.data.readers.files import Upload
from service.data.readers.raw import NO_OPTIONS
from service.data.sources import Sources, check_options, sources_of
from service.data.stored.description import Dataset, DatasetPage, describe_columns, preview
from service.data.stored.storage import Lifetime
from service.derive.call import DeriveCall
from service.derive.rows import MOST_ROWS_A_PAGE, RowPage, rows_answer
from service.errors import NotFound
from service.http.bodies import FORM, Decode, receive_upload
from service.http.compute import compute
from service.http.negotiation import header_list, idempotency_key, preferred
from service.schemas.base import example_of
from service.schemas.datasets import DatasetRequest
from service.schemas.derive import DeriveRequest
from service.schemas.validation import validate

_SECONDS_BETWEEN_SWEEPS = 60


@asynccontextmanager
async def _sweeping(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
            with suppress(OSError):
                await asyncio.to_thread(app.state.storage.sweep)

    task = asyncio.create_task(sweep())
    try:
        yield
    finally:
        task.cancel()


router = APIRouter(prefix="/v1/datasets", tags=["data"], lifespan=_sweeping)

_TEXT, _COUNT = {"type": "string"}, {"type": "integer"}
_OPTIONS = {
    "expires_in": ({"type": "number"}, "Seconds until the dataset is deleted."),
    "sheet": (_TEXT, "The sheet of a workbook: its name, or its position from 1."),
    "separator": (_TEXT, "The character between cells, or `tab`."),
    "decimal": ({"enum": [".", ","]}, "The decimal mark."),
    "header_row": (_COUNT, "The row that holds the column names, from 1."),
    "footer_rows": (_COUNT, "How many filled rows at the end are not data."),
    "skip_rows": (_COUNT, "How many rows under the header are not data."),
    "last_row": (_COUNT, "The file's last row of data, from 1."),
    "member": (_TEXT, "The file to read in a zip archive."),
    "encoding": (_TEXT, "The encoding of the text."),
    "labels": ({"enum": ["exact", "fold"]}, "Whether labels that differ only in letter case stay apart."),
    "flags": ({"enum": ["drop"]}, "Drop letters that follow a number and a space."),
    "missing": ({"type": "array", "items": _TEXT}, "Cells that are missing in every column, or JSON by column."),
    "types": (_TEXT, 'The type of some columns, as JSON: `{"zip": "text"}`.'),
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": _TEXT,
    "description": "A retry with the same key, file and options gets the same dataset.",
}
_UPLOAD = {
    "parameters": [
        {"name": name, "in": "query", "schema": schema, "description": description}
        for name, (schema, description) in _OPTIONS.items()
    ]
    + [_KEY],
    "requestBody": {
        "required": True,
        "content": {
            FORM: {"schema": FormOf(DatasetRequest)},
            "application/octet-stream": {"schema": FILE},
            JSON: {"schema": SchemaOf(DatasetRequest), "example": {"data": {"y": [1, 3], "x": [1, 2]}}},
        },
    },
}
_DERIVE = {
    "parameters": ASYNC_HEADERS,
    "requestBody": {
        "required": True,
        "content": {
            JSON: {"schema": SchemaOf(DeriveRequest), "example": example_of(DeriveRequest)},
            FORM: {"schema": FormOf(DeriveRequest)},
        },
    },
    "responses": returns(Dataset, 201)["responses"],
}
_ROW_FORMS = {kind: {"schema": SchemaOf(RowPage) if kind == JSON else body_schema(kind)} for kind in FLAT_TYPES}
_ROWS = {"responses": {"200": {"description": "The rows", "content": _ROW_FORMS}}}


@router.post("", operation_id="create_dataset", status_code=201, openapi_extra=returns(Dataset, 201) | _UPLOAD)
async def create_dataset(request: Request) -> Response:
    """Store a table: CSV, TSV, Excel, Stata, SPSS, SAS, Parquet, Arrow, JSON or JSON Lines; plain, gzipped or zipped.

    The file is the body, or the form's part `data`. The answer shows how it was read.
    """
    decode, sources = await receive_upload(request, DatasetRequest), sources_of(request)
    key = idempotency_key(request)
    dataset = await compute(request, lambda: _store_once(decode, sources, key))
    return json_response(dataset, 201, {"Location": f"{router.prefix}/{dataset['id']}"})


@router.post("/derive", operation_id="derive_dataset", status_code=201, openapi_extra=_DERIVE)
async def derive_dataset(request: Request) -> Response:
    """Store a new dataset, made by steps that pick, define, append, join, aggregate, reshape or predict."""
    return await answer_call(request, DeriveRequest, DeriveCall)


@router.get("", operation_id="list_datasets", openapi_extra=returns(DatasetPage))
def list_datasets(
    request: Request, limit: Annotated[int, Query(ge=1, le=1000)] = 50, cursor: str | None = None
) -> Response:
    """Your datasets, newest first."""
    page = request.app.state.storage.datasets.page(owner_of(request), cursor, limit)
    for dataset in page["items"]:
        dataset.pop("preview", None)
    return json_response(page)


@router.get("/{id}", operation_id="get_dataset", openapi_extra=returns(Dataset))
def get_dataset(request: Request, id: str) -> Response:
    """A dataset's columns and first rows, and how its file was read."""
    return json_response(request.app.state.storage.datasets.describe(owner_of(request), id))


@router.get("/{id}/rows", operation_id="get_dataset_rows", openapi_extra=_ROWS)
async def get_dataset_rows(
    request: Request,
    id: str,
    limit: Annotated[int | None, Query(ge=1, le=MOST_ROWS_A_PAGE)] = None,
    cursor: str | None = None,
) -> Response:
    """The whole table as CSV, Parquet or Arrow, by `Accept`; or as JSON, in pages of 1,000 rows or of `limit`."""
    sources, kind = sources_of(request), preferred(header_list(request, "accept"), FLAT_TYPES)
    datasets = sources.storage.datasets
    return await compute(request, lambda: rows_answer(datasets.open(sources.owner, id), kind, cursor, limit))


@router.delete("/{id}", operation_id="delete_dataset", status_code=204)
def delete_dataset(request: Request, id: str) -> Response:
    """Delete a dataset. Fits that have begun on it finish."""
    request.app.state.storage.datasets.delete(owner_of(request), id)
    return Response(status_code=204)


def _store_once(decode: Decode, sources: Sources, key: str | None) -> dict[str, Any]:
    given, sha256 = decode()
    fields, datasets = validate(DatasetRequest, given), sources.storage.datasets
    if key is None:
        return _store(fields, sha256, sources, datasets.new_id())
    request = [sha256, fields.model_dump(exclude={"data"}, exclude_none=True)]
    with sources.storage.upload_keys.claimed(sources.owner, key, request) as dataset_id:
        with suppress(NotFound):
            return datasets.describe(sources.owner, dataset_id)
        return _store(fields, sha256, sources, dataset_id)


def _store(fields: DatasetRequest, sha256: str, sources: Sources, dataset_id: str) -> dict[str, Any]:
    options = fields.read or NO_OPTIONS
    with blame("data"):
        if isinstance(fields.data, str):
            mend = "Use it as data in any analysis." if fields.data.startswith(("ds_", "example:")) else None
            raise InvalidRequest(f"'data' is text, and no table. {mend or 'With curl, send a file as -F data=@file.'}")
        raw = sources.read(fields.data, options)
        check_options(options, [raw])
        if raw.rows == 0 or not raw.columns:
            raise InvalidData("The table has no rows of data. With curl, send a bare file with --data-binary, not -d.")
        raw.reserve(len(raw.columns))
        table = raw.typed(options)
        columns = describe_columns(table)
        if all(column.problem and column.missing == table.rows for column in columns):
            raise InvalidData(f"No column of the table can be used. {columns[0].problem}")
    marks = {options.decimal} if options.decimal else raw.marks() if raw.reading.format == "csv" else ()
    lifetime = Lifetime.of(fields.expires_in)
    dataset = Dataset(
        id=dataset_id,
        rows=table.rows,
        columns=columns,
        preview=preview(table),
        filename=(fields.data.filename or "")[:255] or None if isinstance(fields.data, Upload) else None,
        read=replace(raw.reading, decimal=min(marks) if len(marks) == 1 else None),
        sheets=raw.sheets,
        sha256=sha256,
        meaning=options.meaning or None,
        **lifetime.stamps,
    )
    description: dict[str, Any] = to_plain(dataset)
    sources.storage.put_dataset(sources.owner, table, description, lifetime.deadline)
    return description
