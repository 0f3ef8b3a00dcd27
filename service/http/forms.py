"""Multipart bodies, split as they stream in. Each byte is copied once, and none goes to disk."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from estimators.errors import LimitExceeded
from service.errors import MalformedBody

_MOST_PARTS = 2000


@dataclass(slots=True)
class Part:
    """A field, or a file if it has a filename."""

    name: str = ""
    filename: str | None = None
    content: bytearray = field(default_factory=bytearray)


class _Collector:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.complete = False
        self._header = bytearray()

    def on_part_begin(self) -> None:
        if len(self.parts) == _MOST_PARTS:
            raise LimitExceeded(f"The form passes the limit of {_MOST_PARTS:,} parts. Send a long list as JSON.")
        self.parts.append(Part())

    def on_header_value(self, chunk: bytes, start: int, end: int) -> None:
        self._header += chunk[start:end]

    def on_header_end(self) -> None:
        kind, named = parse_options_header(bytes(self._header))
        if kind.lower() == b"form-data":
            self.parts[-1].name = named.get(b"name", b"").decode(errors="replace")
            self.parts[-1].filename = named[b"filename"].decode(errors="replace") if b"filename" in named else None
        self._header.clear()

    def on_part_data(self, chunk: bytes, start: int, end: int) -> None:
        self.parts[-1].content += memoryview(chunk)[start:end]

    def on_end(self) -> None:
        self.complete = True


async def split_form(content_type: str, chunks: AsyncIterator[bytes]) -> list[Part]:
    boundary, collector = parse_options_header(content_type)[1].get(b"boundary"), _Collector()
    if not boundary:
        raise MalformedBody("The form has no boundary. Let your HTTP client set the Content-Type header itself.")
    callbacks = {name: getattr(collector, name) for name in vars(_Collector) if name.startswith("on_")}
    try:
        parser = MultipartParser(boundary, callbacks)  # type: ignore[arg-type]
        async for chunk in chunks:
            parser.write(chunk)
    except FormParserError:
        raise MalformedBody("The body is not a multipart form. Let your HTTP client build it.") from None
    if not collector.complete:
        raise MalformedBody("The form ends before its closing boundary. It may be cut short; send it again.")
    return collector.parts
