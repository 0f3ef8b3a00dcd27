"""How a request names its data, and settles what a file leaves ambiguous."""

import codecs
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, WithJsonSchema, field_validator

from service.schemas.base import OneOrMore, Schema

_CELL = {"type": ["number", "string", "boolean", "null"]}
_CELLS_BY_KEY = {"type": "object", "additionalProperties": _CELL}

# Not validated here: the typing rules read a column at a time, where pydantic would go cell by cell.
DataField: TypeAlias = Annotated[
    Any,
    WithJsonSchema(
        {
            "anyOf": [
                {"title": "Dataset id, or example:name", "type": "string"},
                {"title": "Columns", "type": "object", "additionalProperties": {"type": "array", "items": _CELL}},
                {"title": "Records", "type": "array", "items": _CELLS_BY_KEY},
                {"title": "Columns keyed by row", "type": "object", "additionalProperties": _CELLS_BY_KEY},
            ]
        }
    ),
]

CellType: TypeAlias = Literal[
    "number", "boolean", "text", "date", "date_dmy", "date_mdy", "date_ymd", "date_serial", "date_epoch_ms"
]
_Codes: TypeAlias = Annotated[OneOrMore[str | int | float], Field(max_length=1000)]
# These turn text into other text, and some take quadratic time.
_NO_ENCODINGS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


class ReadOptions(Schema):
    """Settles what a file leaves ambiguous."""

    sheet: str | int | None = None
    """The sheet of a workbook: its name, or its position from 1."""
    separator: str | None = None
    """The character between cells, or `tab`, `comma`, `semicolon`, `space` or `pipe`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header_row: int | None = Field(None, ge=1, le=10_000)
    """The row that holds the column names, from 1, empty rows included."""
    footer_rows: int | None = Field(None, ge=0, le=10_000)
    """How many filled rows at the end (totals, footnotes) are not data."""
    skip_rows: int | None = Field(None, ge=0, le=10_000)
    """How many rows under the header (units, codes) are not data, empty rows included."""
    last_row: int | None = Field(None, ge=2)
    """The file's last row of data, from 1, empty rows included."""
    member: str | None = None
    """The file to read in a zip archive that holds several."""
    encoding: str | None = None
    """The encoding of the text, such as `utf-16le` or `cp1251`."""
    missing: _Codes | dict[str, _Codes] | None = None
    """Cells that are missing: in every column, or by column. Among text, a marker such as `NA` that is not listed is
    then text."""
    types: dict[str, CellType] | None = None
    """The type of some columns, by name. `date_dmy`, `date_mdy` and `date_ymd` say how to read 03/04/21.
    `date_serial` is a spreadsheet's count of days, and `date_epoch_ms` the milliseconds since 1970."""
    labels: Literal["exact", "fold"] | None = None
    """Whether labels that differ only in letter case stay apart, or are one."""
    flags: Literal["drop"] | None = None
    """Drop letters that follow a number and a space, as in `4.2 b`."""

    @property
    def meaning(self) -> dict[str, Any]:
        """The options that say what cells mean, and so hold for later rows too. The others lay out one file."""
        return self.model_dump(exclude_none=True, include={"missing", "types", "labels", "flags"})

    @property
    def every_missing(self) -> list[str]:
        """The cells that are missing in any column."""
        lists = self.missing.values() if isinstance(self.missing, dict) else [self.missing or []]
        return [str(cell).strip() for cells in lists for cell in cells]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str | None) -> str | None:
        with suppress(LookupError, ValueError):
            if given is None or (codecs.lookup(given).name not in _NO_ENCODINGS and "a".encode(given)):
                return given
        raise ValueError("Give the name of a text encoding, such as 'utf-16le' or 'cp1251'")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        separator = _SEPARATOR_NAMES.get(given, given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("Give one ASCII character that is not a quote or a line end, or 'tab'")
        return separator
