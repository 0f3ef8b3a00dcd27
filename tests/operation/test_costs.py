"""Small requests that ask for much memory or time."""

import numpy as np
import pandas as pd
import pytest

from estimators.errors import LimitExceeded
from estimators.runtime.budget import Budget, within
from estimators.statistics import describe
from estimators.time_series import arima
from estimators.time_series.arma import kalman
from service.operation.allocations import this_threads_meter

MIB, ROWS = 2**20, 100_000
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RANDOM.normal(size=ROWS), "y": RANDOM.normal(size=ROWS), "t": range(ROWS)})
TABLE = TABLE.assign(state=RANDOM.integers(2000, size=ROWS), firm=RANDOM.integers(3000, size=ROWS))


def test_arrays_are_counted_as_they_are_made_and_freed():
    asked = []

    def admit(total):
        asked.append(total)
        if total > 20 * MIB:
            raise LimitExceeded("Too much.")
        return MIB

    with pytest.raises(LimitExceeded, match="Too much"), this_threads_meter().counting(admit):
        for _ in range(5):
            np.ones(MIB)
        _ = [np.zeros(MIB) for _ in range(5)]
    assert [round(total / MIB) for total in asked if total % (8 * MIB) < 1000][-3:] == [8, 16, 24]
    assert np.ones(4 * MIB).sum() == 4 * MIB


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("regression/ols", {"formula": "y ~ L(x, 1:400)", "where": "t > 99000"}),
        ("regression/ols", {"formula": "y ~ x", "define": [f"d{line} = x * {line}" for line in range(100)]}),
        ("regression/ols", {"formula": "y ~ x | firm", "cluster": "state", "bootstrap": {"draws": 99}}),
        ("tables", {"models": [{"formula": "y ~ x", "include": "residuals"}] * 50}),
    ],
    ids=["lags", "definitions", "bootstrap", "table"],
)
def test_a_small_request_cannot_pass_the_memory_limit(start, path, fields):
    client = start(max_memory_bytes=60 * MIB)
    stored = client.post("/v1/datasets", content=TABLE.to_parquet()).json()["id"]
    response = client.post(f"/v1/{path}", json={"data": stored, **fields})
    assert (response.status_code, "max_memory_bytes" in response.text) == (413, True)
    total = " + ".join(f"L(x, {lag})" for lag in range(1, 600))
    assert client.post("/v1/regression/ols", json={"data": stored, "formula": f"y ~ I({total})"}).status_code == 200


def test_a_long_list_is_one_pass_over_the_rows():
    looks = []
    where = f"t in [{', '.join(map(str, range(9000)))}]"
    with within(Budget(cancelled=lambda: looks.append(1))):
        assert describe(TABLE, variables="y", where=where).nobs == 9000
    assert looks


def test_a_long_filter_looks_at_its_deadline_between_runs(monkeypatch):
    runs = []
    real = kalman._filter

    def counted(columns, start, *rest):
        runs.append(start)
        real(columns, start, *rest)

    monkeypatch.setattr(kalman, "_filter", counted)
    series = {"y": np.where(np.arange(400_000) % 50, RANDOM.normal(size=400_000), np.nan)}
    with pytest.raises(Exception, match="cancelled"), within(Budget(cancelled=lambda: len(runs) > 0 and runs[-1] > 0)):
        arima(series, "y", order=[30, 0, 30])
    assert 0 < runs[-1] < 400_000
