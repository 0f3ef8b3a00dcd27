"""Tables from files. The content tells the format; names and media types are too often wrong."""

import gzip
import io
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from bs4 import UnicodeDammit

from estimators.errors import InvalidData
from estimators.runtime.budget import check_deadline
from service.data.limits import LARGE_UNPACKED, check_inflation, check_unpacked
from service.data.readers.archives import ZIP, is_workbook, open_zip, unzip_table
from service.data.readers.columnar import ARROW_FILE, ARROW_STREAM, read_arrow, read_parquet
from service.data.readers.delimited import read_delimited
from service.data.readers.json_files import read_json
from service.data.readers.raw import Content, RawTable, damaged
from service.data.readers.statistical import is_stata, read_spss_or_sas, read_stata, spss_or_sas
from service.data.readers.workbook import COMPOUND, read_workbook
from service.errors import UnsupportedMediaType
from service.schemas.reading import ReadOptions
from service.settings import Settings

GZIP = b"\x1f\x8b"
_JSON = re.compile(rb'\s*(//[^\n]*\n\s*)?(\{\s*["}]|\[\s*([{\[\]]|$)|\{\s*$)')
_OTHER_TEXT = re.compile(rb"\s*(%PDF|<[?!]|<html|<table|\{\\rtf)", re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1e]")
_FENCE = re.compile(rb"\s*```\w*[\r\n]+(.*[\r\n])```\s*", re.DOTALL)
_SNIFFED = 4096


@dataclass(frozen=True, slots=True)
class Upload:
    content: Content
    filename: str | None = None


def read_file(content: Content, options: ReadOptions, settings: Settings, *, keep_empty: bool = False) -> RawTable:
    """A bytearray may be emptied. With `keep_empty`, an empty row between filled ones keeps its place."""
    compression, member = None, None
    if content.startswith(ZIP) and not is_workbook(archive := open_zip(content)):
        compression, (member, content) = "zip", unzip_table(archive, options.member, settings)
    if content.startswith(GZIP):
        compression, content = compression or "gzip", gunzip(content, settings)
    table = _read_unpacked(content, options, settings, keep_empty)
    table.reading = replace(table.reading, compression=compression, member=member)
    return table


def gunzip(content: Content, settings: Settings) -> bytearray:
    source, unpacked = io.BytesIO(content), bytearray()
    # The trailer gives the least that the whole can come to. It is noise in a file that is cut short, so it counts
    # only once the file has proved large.
    declared = int.from_bytes(content[-4:], "little")
    try:
        with gzip.GzipFile(fileobj=source) as file:
            while block := file.read(2**20):
                check_deadline()
                unpacked += block
                check_inflation(source.tell(), len(unpacked), settings)
                if len(unpacked) > LARGE_UNPACKED:
                    check_inflation(len(content), declared, settings)
    except (OSError, EOFError, zlib.error) as error:
        raise damaged("gzip", error) from None
    return unpacked


def _read_unpacked(content: Content, options: ReadOptions, settings: Settings, keep_empty: bool) -> RawTable:
    check_unpacked(len(content), settings)
    if not content:
        raise InvalidData("The file is empty. With curl, send one as -F data=@file or --data-binary @file.")
    if content.startswith((b"PAR1", b"PARE")) and _CONTROL.search(content, 0, _SNIFFED):
        return read_parquet(content, settings)
    if content.startswith((ARROW_FILE + b"\0", ARROW_STREAM)):
        return read_arrow(content, settings)
    if content.startswith((ZIP, COMPOUND)):
        return read_workbook(content, _workbook_size(content, settings), options, settings, keep_empty)
    if is_stata(content):
        return read_stata(content, settings)
    if kind := spss_or_sas(content):
        return read_spss_or_sas(content, kind, options, settings)
    text, encoding = _as_utf8(content, options.encoding)
    if _OTHER_TEXT.match(text) or len(_CONTROL.findall(text, 0, _SNIFFED)) > min(len(text), _SNIFFED) // 25:
        raise UnsupportedMediaType(
            "The file is of no known format. Send CSV, TSV, Excel, Stata, SPSS, SAS, Parquet, Arrow, JSON or JSON "
            "Lines: plain, gzipped or zipped. If it is text in UTF-16 with no byte-order mark, set read.encoding to "
            "'utf-16le' or 'utf-16be'."
        )
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
    table = read_json(text, settings) if _JSON.match(text) else read_delimited(text, options, settings, keep_empty)
    if table.reading.format == "csv" and isinstance(content, bytearray):
        # The cells have been copied out, and the request would hold on to the file until it ends.
        with suppress(BufferError):
            content.clear()
    table.reading = replace(table.reading, encoding=encoding)
    return table


def _workbook_size(content: Content, settings: Settings) -> int:
    if not content.startswith(ZIP):
        return len(content)
    archive = open_zip(content)
    if not is_workbook(archive):
        raise UnsupportedMediaType("The file is an archive inside an archive. Unpack it, and send the table itself.")
    size = sum(member.file_size for member in archive.infolist())
    check_inflation(len(content), size, settings)
    return size


def _as_utf8(content: Content, given: str | None) -> tuple[Content, str]:
    """The readers take UTF-8."""
    if given is not None:
        try:
            return content.decode(given).removeprefix("\ufeff").encode(), given
        except UnicodeError as error:
            raise InvalidData(f"The file is not in the encoding '{given}': {error}. Change read.encoding.") from None
    decoded = UnicodeDammit(cast(bytes, content), user_encodings=["utf-8", "windows-1252", "latin-1"])
    encoding = decoded.original_encoding or "utf-8"
    return decoded.markup if encoding == "utf-8" else (decoded.unicode_markup or "").encode(errors="replace"), encoding
