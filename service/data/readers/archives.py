"""Zip archives: a workbook, or a wrapping round one table."""

import io
import re
import zipfile
import zlib

from estimators.errors import InvalidData, InvalidRequest, listing, suggestion
from estimators.runtime.budget import check_deadline
from service.data.limits import check_inflation
from service.data.readers.raw import Content, damaged
from service.settings import Settings

ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_FAILURES = (zipfile.BadZipFile, zlib.error, ValueError, NotImplementedError, EOFError, OSError)
_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.|thumbs\.db$)|/$", re.IGNORECASE)
_NO_TABLE = re.compile(r"(^|/)(read_?me|licen[cs]e)[^/]*$|\.(pdf|md|html?|docx?|rtf|png|jpe?g|do|r|py)$", re.IGNORECASE)


def open_zip(content: Content) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(io.BytesIO(content))
    except _FAILURES as error:
        raise damaged("a workbook or zip archive", error) from None


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def unzip_table(archive: zipfile.ZipFile, wanted: str | None, settings: Settings) -> tuple[str, bytearray]:
    """The name and content of the archive's one table, or of the `wanted` one."""
    member = _choose([entry for entry in archive.infolist() if not _HIDDEN.search(entry.filename)], wanted)
    if member.flag_bits & 1:
        raise InvalidData("The archive is protected by a password. Unpack it, and send the table itself.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidData("The archive uses a rare compression. Unpack it, and send the table itself.")
    check_inflation(member.compress_size, member.file_size, settings)
    content = bytearray()
    try:
        with archive.open(member) as file:
            while block := file.read(2**20):
                check_deadline()
                content += block
    except _FAILURES as error:
        raise damaged("a zip archive", error) from None
    return member.filename, content


def _choose(members: list[zipfile.ZipInfo], wanted: str | None) -> zipfile.ZipInfo:
    names = [member.filename for member in members]
    if wanted is not None:
        found = [member for member in members if member.filename == wanted]
        found = found or [m for m in members if m.filename.rpartition("/")[2].casefold() == wanted.casefold()]
        if len(found) != 1:
            message = f"The archive has no one file '{wanted[:80]}'. {suggestion(wanted, names)}"
            raise InvalidRequest(message, field="read.member", choices=names)
        return found[0]
    tables = [member for member in members if not _NO_TABLE.search(member.filename)] or members
    if not tables:
        raise InvalidData("The archive holds no file. Send the table itself.")
    if len(tables) > 1:
        choices = [member.filename for member in tables]
        message = f"The archive holds several files: {listing(choices)}. Set read.member to one of them."
        raise InvalidData(message, field="read.member", choices=choices)
    return tables[0]
