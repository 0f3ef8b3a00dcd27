"""One small table, and the ways to write and read it."""

import io

import numpy as np
import openpyxl
import pandas as pd

from service.data.readers.files import read_file
from service.schemas.reading import ReadOptions
from service.settings import Settings

SETTINGS = Settings()
COLUMNS = {
    "wage": [1234.5, -20.25, 987.0, 15000.75],
    "hours": [40, 1200, None, 7],
    "city": ["Zürich", "São Paulo", "Zürich", "Köln"],
    "day": ["2021-01-05", "2021-02-14", "2021-03-01", "2021-12-31"],
    "member": [True, False, False, True],
}
FRAME = pd.DataFrame(COLUMNS).astype({"day": "datetime64[ns]"})
CSV = FRAME.to_csv(index=False)


def table_of(content, **options):
    options = ReadOptions(**options)
    return read_file(content.encode() if isinstance(content, str) else content, options, SETTINGS).typed(options)


def cells_of(column):
    return [None if np.isnan(value) else column.level(value) for value in column.values]


def read(content, **options):
    """A file's columns as plain lists. One that a model could not use raises its error."""
    table = table_of(content, **options)
    return {name: cells_of(table[name]) for name in table.names}


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)
