import numpy as np
import pytest

NOISE = np.random.default_rng(0).normal(size=(2, 40)).tolist()
DATA = {"year": list(range(1980, 2020)), "y": NOISE[0], "x": NOISE[1], "firm": ["a"] * 20 + ["b"] * 20}
REQUESTS = {
    "distributed-lag": {"formula": "y ~ x + L(y, 1)"},
    "arima": {"variable": "y", "order": [1, 0, 1]},
    "correlogram": {"variable": "y"},
    "unit-root": {"variable": "y"},
    "error-correction": {"formula": "y ~ x"},
}
UNBROKEN = ["correlogram", "unit-root", "error-correction"]


@pytest.fixture
def send(post):
    def send(method, status=422, columns=None, **fields):
        request = {"data": DATA | (columns or {}), "time": "year"} | REQUESTS[method] | fields
        return post(f"time-series/{method}", status, **request)

    return send


@pytest.mark.parametrize("method", REQUESTS)
@pytest.mark.parametrize(
    ("columns", "code", "cause"),
    [
        ({"year": [1980, *range(1980, 2019)]}, "invalid_data", "both have year 1980"),
        ({"year": np.exp(np.arange(40) / 7).tolist()}, "invalid_data", "no regular frequency"),
        ({"y": [0.3] * 40}, "invalid_data", "constant"),
        ({"y": [None] * 40}, "too_few_observations", "No rows"),
        ({"y": ["a", "b"] * 20}, "invalid_data", "text"),
        ({"y": [1e300 * value for value in NOISE[0]]}, "invalid_data", "Rescale"),
        ({name: values[:2] for name, values in DATA.items()}, "too_few_observations", "has"),
        ({name: [] for name in DATA}, "too_few_observations", "no rows"),
    ],
)
def test_bad_data_is_named(send, method, columns, code, cause):
    problem = send(method, columns=columns)
    assert problem["code"] == code
    assert cause in problem["detail"]


@pytest.mark.parametrize("method", UNBROKEN)
def test_a_hole_is_named_and_missing_ends_are_not_holes(send, method):
    blank, absent = {"y": [*NOISE[0][:5], None, *NOISE[0][6:]]}, {"year": [*range(1980, 1985), *range(1986, 2021)]}
    for problem in (send(method, columns=blank), send(method, columns=absent), send(method, where="year != 1985")):
        assert problem["code"] == "invalid_data"
        assert "hole at year 1985" in problem["detail"]
    send(method, 200, absent, frequency="consecutive")
    send(method, 200, {"y": [None, *NOISE[0][1:-1], None]})


@pytest.mark.parametrize("method", [*UNBROKEN, "arima"])
def test_a_panel_needs_one_entity_picked(send, method):
    columns = {"year": [*range(20)] * 2}
    assert "2 entities" in send(method, columns=columns, entity="firm")["detail"]
    assert send(method, 200, columns, entity="firm", where="firm == 'b'")["nobs"] in (19, 20)


@pytest.mark.parametrize(
    ("method", "fields", "code"),
    [
        ("distributed-lag", {"formula": "y ~ L(x, 0:30)"}, "too_few_observations"),
        ("correlogram", {"lags": 40}, "too_few_observations"),
        ("unit-root", {"lags": 19}, "too_few_observations"),
        ("error-correction", {"lags": 12}, "too_few_observations"),
        ("arima", {"order": [20, 0, 20]}, "too_few_observations"),
        ("arima", {"lags": 40}, "too_few_observations"),
        ("arima", {"lags": 2}, "invalid_request"),
        ("arima", {"order": [0, 5, 0]}, "invalid_request"),
        ("arima", {"vcov": "robust"}, "invalid_request"),
        ("arima", {"variable": "year", "order": [0, 1, 1]}, "invalid_data"),
        ("arima", {"columns": {"year": [*range(39), 10**12]}}, "invalid_data"),
        ("error-correction", {"formula": "y ~ 1"}, "invalid_formula"),
        ("error-correction", {"formula": "y ~ x + firm"}, "invalid_formula"),
        ("error-correction", {"formula": "y ~ x + I(y - x)"}, "invalid_data"),
        ("error-correction", {"cluster": "I(year > 1980)"}, "invalid_data"),
        ("error-correction", {"weights": "year"}, "invalid_request"),
    ],
)
def test_more_than_the_data_or_the_method_can_bear(send, method, fields, code):
    assert send(method, **fields)["code"] == code


def test_forecasts_carry_their_dates(post):
    answer = post(
        "time-series/arima", data="example:macro", variable="tbill", order=[1, 1, 0], time="quarter", horizon=2
    )
    assert [(row["step"], row["time"]) for row in answer["forecast"]] == [(1, "2009Q4"), (2, "2010Q1")]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("time-series/arima", {"variable": "y", "order": [1, 0, 0]}),
        ("regression/ols", {"formula": "y ~ 1", "vcov": "hac"}),
        ("regression/ols", {"formula": "y ~ 1", "vcov": "driscoll_kraay"}),
    ],
)
def test_months_written_as_counts_of_days_are_not_taken_for_scattered_days(post, path, fields):
    days = np.arange("2000-01", "2003-05", dtype="datetime64[M]").astype("datetime64[D]").astype(int)
    fields = fields | {"data": {"y": list(NOISE[0]), "day": days.tolist()}, "time": "day"}
    assert "'consecutive'" in post(path, 422, **fields)["detail"]
    assert post(path, frequency="consecutive", **fields)["nobs"] == 40


def test_the_change_in_an_exact_trend_is_constant_despite_rounding(post):
    data = {"date": (1990 + np.arange(40) / 12).tolist()}
    assert "constant" in post("time-series/correlogram", 422, data=data, variable="D(date)")["detail"]


def test_the_future_reaches_a_form_a_table_and_a_batch(client, post):
    model = {"variable": "tbill", "time": "quarter", "order": [1, 1, 0], "regressors": "inflation", "horizon": 2}
    macro, future = {"data": "example:macro"}, {"quarter": ["2010Q1", "2009Q4"], "inflation": [1, 2]}
    expected = post("time-series/arima", **macro, **model, future=future)["forecast"]
    form = macro | model | {"order": "[1, 1, 0]"}
    sent = client.post("/v1/time-series/arima", data=form, files={"future": ("plan.csv", "inflation\n2\n1\n")})
    table = post("tables", **macro, analysis="time-series/arima", models=[model | {"future": future}])
    batch = post("batches", **macro, **model, analysis="time-series/arima", future=future, parts="forecast")
    assert sent.json()["forecast"] == table["models"][0]["result"]["forecast"] == expected
    assert [row["estimate"] for row in batch["forecast"]] == [row["estimate"] for row in expected]


def test_the_mend_for_empty_holidays_works_on_returns(post):
    prices = [None if day == 17 else 50 + value for day, value in enumerate(np.cumsum(NOISE[0]).tolist())]
    request = {"data": {"price": prices}, "variable": "100 * D(log(price))"}
    where = post("time-series/garch", 422, **request)["detail"].rpartition("where to: ")[2].rstrip(".")
    assert post("time-series/garch", 200, **request, frequency="consecutive", where=where)["nobs"] == 38


def test_a_form_takes_automatic_orders(client):
    fields = {"data": "example:macro", "variable": "tbill", "time": "quarter", "order": "auto"}
    answer = client.post("/v1/time-series/arima", files={name: (None, text) for name, text in fields.items()})
    assert answer.json()["fit"]["chosen"].startswith("ARIMA(")


@pytest.mark.parametrize(
    ("sales", "cause"), [([0] * 39 + [4], "is constant"), ([None] * 35 + [3, 5, 4, 6, 5], "6 origins needs")]
)
def test_a_backtest_names_what_a_new_store_lacks(send, sales, cause):
    assert cause in send("arima", columns={"y": sales}, order="auto", backtest={"origins": 6})["detail"]


def test_a_future_of_ambiguous_dates_says_so(client):
    days = np.arange("2019-01-01", "2019-02-13", dtype="datetime64[D]").tolist()
    rows = [f"{day:%d/%m/%Y},{place % 7},{place % 5}" for place, day in enumerate(days)]
    files = {
        name: ("t.csv", "\n".join(["day,y,x", *own])) for name, own in (("data", rows[:40]), ("future", rows[40:]))
    }
    fields = {"variable": "y", "time": "day", "order": "auto", "regressors": "x", "horizon": 3}
    assert "date_dmy" in client.post("/v1/time-series/arima", files=files, data=fields).json()["detail"]
