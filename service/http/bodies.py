"""Request bodies: one JSON object, a form with files, or a bare file."""

import codecs
import hashlib
import re
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, TypeAlias, Union, get_args, get_origin

import msgspec
from fastapi import Request

from estimators.errors import InvalidRequest
from service.data.readers.files import GZIP, Upload, gunzip
from service.data.readers.inline import json_failure
from service.data.readers.json_numbers import member
from service.data.readers.json_survey import check_json
from service.data.readers.raw import Content
from service.errors import MalformedBody, UnsupportedMediaType
from service.http.forms import Part, split_form
from service.schemas.base import TABLE_FIELDS, Schema
from service.schemas.reading import ReadOptions
from service.settings import Settings

# Decoding belongs on a worker thread, so the functions that take in a body return one of these.
Decode: TypeAlias = Callable[[], Any]

FORM = "multipart/form-data"
# curl -d labels any body as a URL-encoded form, and fetch labels it plain text.
_TAKEN_AS_JSON = ("", "application/json", "application/x-www-form-urlencoded", "text/plain")
_LARGE_JSON, _OBJECT = 2**18, re.compile(rb"\s*\{")
_SHALLOW = msgspec.json.Decoder(dict[str, dict[str, msgspec.Raw] | list[Any] | str | int | float | bool | None])
_SNIFFED = 2**16
_STRUCTURED = re.compile(rb"\s*[\[{]")
_SCALAR = re.compile(rb"-?[0-9][-+.0-9eE]*|true|false")
# An upload's fields as one JSON object. A table's own column 'data' holds cells, and this holds columns or records.
_WRAPPED = re.compile(rb'"data"\s*:\s*(\[\s*\{|\{\s*"[^"]{0,1000}"\s*:\s*[\[{]|")')


def media_type_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def receive_fields(request: Request, schema: type[Schema], in_url: Collection[str] = ()) -> Decode:
    """`in_url` names the parameters that may stand there."""
    for name in request.query_params.keys() - in_url if request.scope["query_string"] else ():
        raise InvalidRequest(f"'{name[:80]}' stands in the URL. Send it in the body.", field=name[:80])
    kind, settings = media_type_of(request), request.app.state.settings
    if kind == FORM:
        parts = await split_form(request.headers["content-type"], request.stream())
        return lambda: form_fields(parts, schema, settings)
    if kind not in _TAKEN_AS_JSON and not kind.endswith("+json"):
        raise UnsupportedMediaType(
            f"The body is '{kind[:80]}'. Send application/json, or {FORM} with a file in 'data'."
        )
    body = await _receive_body(request)
    return lambda: decode_json(gunzip(body, settings) if body.startswith(GZIP) else body, settings)


async def receive_upload(request: Request, schema: type[Schema]) -> Decode:
    """The body is a form, or the file itself. Other fields may stand in the URL, and `read`'s keys may go bare.

    Decoding gives the fields, and the SHA-256 of the file.
    """
    settings = request.app.state.settings
    query = [Part(name, None, bytearray(text.encode())) for name, text in request.query_params.multi_items()]
    if media_type_of(request) == FORM:
        parts = await split_form(request.headers["content-type"], request.stream())
        sent = next((part.content for part in parts if part.name == "data"), b"")
        return lambda: (form_fields(parts + query, schema, settings), hashlib.sha256(sent).hexdigest())
    body = await _receive_body(request)

    def decode() -> Any:
        fields = form_fields([Part("data", "", body), *query], schema, settings)
        sha256 = hashlib.sha256(body).hexdigest()
        start = _first_bytes(body)
        if _OBJECT.match(start) and (wrapped := _WRAPPED.search(start)):
            with suppress(MalformedBody):
                own = decode_json(gunzip(body, settings) if body.startswith(GZIP) else body, settings)
                # A lone record may have a column of text called data.
                if wrapped[1] != b'"' or own.keys() <= schema.__pydantic_fields__.keys():
                    return fields | own, sha256
        return fields, sha256

    return decode


def _first_bytes(body: Content) -> bytes:
    start = bytes(body[:_SNIFFED])
    with suppress(zlib.error):
        start = zlib.decompressobj(wbits=31).decompress(start, _SNIFFED) if start.startswith(GZIP) else start
    return start.removeprefix(codecs.BOM_UTF8)


async def _receive_body(request: Request) -> bytearray:
    # Growing one buffer takes half the memory of joining the chunks at the end, and no long pause of the event loop.
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
    return body


def decode_json(body: Content, settings: Settings) -> Any:
    check_json(body, settings, request=True)
    try:
        text = memoryview(body)[3:] if body.startswith(codecs.BOM_UTF8) else body
        return _shallow(text) if len(body) > _LARGE_JSON and _OBJECT.match(text) else msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MalformedBody(
            f"The body is not JSON: {json_failure(error)}. Send one object in UTF-8, with null for NaN."
        ) from None


def _shallow(text: Content | memoryview) -> dict[str, Any]:
    """A request whose tables keep their long columns of numbers as text."""
    fields = _SHALLOW.decode(text)
    for name, value in fields.items():
        if isinstance(value, dict):
            read = member if name in TABLE_FIELDS else msgspec.json.decode
            fields[name] = {key: read(raw) for key, raw in value.items()}
    return fields


def form_fields(parts: Iterable[Part], schema: type[Schema], settings: Settings) -> dict[str, Any]:
    """A list is a repeated field or JSON; an object is JSON, or one field a key, as in `read.separator`."""
    known, grouped = schema.__pydantic_fields__, dict[str, list[Part]]()
    for part in parts:
        bare_option = part.name.partition(".")[0] in ReadOptions.__pydantic_fields__.keys() - known.keys()
        # Browsers and /docs send the inputs that were left empty.
        left_empty = not part.content and part.name != "data" and (part.filename == "" or part.name in known)
        if not left_empty:
            grouped.setdefault(f"read.{part.name}" if bare_option and "read" in known else part.name, []).append(part)
    fields: dict[str, Any] = {}
    for name, same in grouped.items():
        kinds = _kinds(known[name].annotation) if name in known else set()
        values = [_text(part) if kinds == {str} else _value(part, settings) for part in same]
        if len(values) > 1 and name in TABLE_FIELDS:
            raise InvalidRequest(f"'{name}' is given {len(values)} times. Send one table in it.", field=name)
        single = len(values) == 1 and (list not in kinds or name in TABLE_FIELDS or isinstance(values[0], list))
        _place(fields, name, values[0] if single else values)
    return fields


def _place(fields: dict[str, Any], name: str, value: Any) -> None:
    # The last key of read.types.<column> may hold dots itself.
    *outer, last = name.split(".", 2)
    for key in outer:
        fields = fields.setdefault(key, {}) if isinstance(fields, dict) else fields
    if not isinstance(fields, dict) or last in fields:
        whole = name.partition(".")[0][:80]
        raise InvalidRequest(f"'{whole}' is given both whole and by its keys. Give it one way.", field=whole)
    fields[last] = value


def _text(part: Part) -> str:
    return part.content.decode(errors="replace")


def _value(part: Part, settings: Settings) -> Any:
    table = part.name in TABLE_FIELDS
    if table and (part.filename is not None or b"\n" in part.content or _STRUCTURED.match(part.content)):
        return Upload(part.content, part.filename)
    # In at.age=40 the schema would take text as it is, so the number is read here.
    keyed = "." in part.name and part.name.partition(".")[0] != "read" and _SCALAR.fullmatch(part.content)
    if keyed or _STRUCTURED.match(part.content):
        # A column may be named "[x]": what is not JSON stays text, for the schema to judge.
        with suppress(MalformedBody):
            return decode_json(part.content, settings)
    return _text(part)


def _kinds(annotation: Any) -> set[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _kinds(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return {kind for member in get_args(annotation) for kind in _kinds(member)} - {type(None)}
    return {origin or annotation}
