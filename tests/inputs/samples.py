"""Small tables, and the parts of an answer that the tests of inputs compare."""

import numpy as np
import pandas as pd

from tests.data.samples import written


def noise(rows, seed=0):
    return np.round(np.random.default_rng(seed).normal(size=rows), 4)


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"x": noise(rows, 1), "y": noise(rows, 2), **columns})


def csv(frame):
    return frame.to_csv(index=False).encode()


def parquet(frame, **options):
    return written(lambda file: frame.to_parquet(file, **options))


def stata(frame, **options):
    return written(lambda file: frame.to_stata(file, write_index=False, version=118, **options))


def estimates(answer):
    return {row["term"]: row["estimate"] for row in answer["coefficients"]}


def notes(answer):
    return {note["code"]: note["message"] for note in answer["notes"]}


def slope(y, x):
    return np.polyfit(x, y, 1)[0]


def kept(send, content, where, status=200, **fields):
    """How many rows pass `where`, or the error's text."""
    answer = send(content, status, "statistics/describe", variables=["y"], where=where, **fields)
    return answer["nobs"] if status == 200 else answer["detail"]
