"""Each step against pandas, on small tables with gaps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators.derive import derive
from estimators.discrete import ordered
from estimators.errors import EstimandError
from estimators.regression import ols

SEEDS = st.integers(0, 10**6)


def table(seed, rows=30):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "firm": random.choice(["b", "a", "é", "Z", "c d"], rows),
            "year": random.integers(1999, 2003, rows).astype(float),
            "day": pd.Timestamp("2020-02-27") + pd.to_timedelta(random.integers(0, 4, rows), "D"),
            "x": random.normal(size=rows),
            "y": random.normal(size=rows),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.12)


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def assert_same(derived, expected):
    found = derived.to_frame()
    assert list(found) == list(expected)
    for name in expected:
        if expected[name].dtype == float:
            np.testing.assert_allclose(found[name].to_numpy(float, na_value=np.nan), expected[name], rtol=1e-12)
        else:
            assert cells(found[[name]]) == cells(expected[[name]])


KEYS = st.lists(st.sampled_from(["firm", "year", "day"]), min_size=1, unique=True)


@given(SEEDS, KEYS, st.sampled_from(["left", "inner"]))
def test_join(seed, on, how):
    left = table(seed)
    right = pd.concat([table(seed + 1, 8), left.dropna()[:1]])[[*on, "x"]].rename(columns={"x": "w"})
    right = right[~right.duplicated(on) | right[on].isna().any(axis=1)]
    derived = derive(left, [{"join": {"data": right, "on": on, "how": how}}])
    assert_same(derived, left.merge(right.dropna(subset=on), how, on))
    matched = len(left.merge(right.dropna(subset=on), "inner", on))
    assert (derived.steps[0].matched, derived.steps[0].unmatched) == (matched, len(left) - matched)


@given(SEEDS, KEYS)
def test_aggregate(seed, by):
    frame = table(seed)
    lines = ["x = mean(x)", "s = sd(x)", "top = max(x * y)", "n = count()", "half = median(y) / 2"]
    groups = frame.assign(xy=frame.x * frame.y).groupby(by)
    expected = groups.agg(x=("x", "mean"), s=("x", "std"), top=("xy", "max"), n=("x", "size"), half=("y", "median"))
    expected["half"] /= 2
    assert_same(derive(frame, [{"aggregate": {"by": by, "define": lines}}]), expected.reset_index())


@given(SEEDS)
def test_append(seed):
    top, bottom = table(seed).drop(columns="x"), table(seed + 1, 3).drop(columns="day").iloc[:, ::-1]
    assert_same(derive(top, [{"append": bottom}]), pd.concat([top, bottom]))


@given(SEEDS)
def test_wider_and_longer(seed):
    frame = table(seed).drop_duplicates(["firm", "day", "year"])
    step = {"wider": {"id": ["firm", "day"], "names_from": "year", "values_from": "x", "names_prefix": "x"}}
    wide = frame.dropna(subset=["firm", "day", "year"]).pivot(index=["firm", "day"], columns="year", values="x")
    assert_same(derive(frame, [step]), wide.rename(columns="x{:.0f}".format).reset_index())
    back = {"longer": {"keep": ["firm", "day"], "names_to": "year", "names_prefix": "x"}}
    assert_same(derive(frame, [step, back]), wide.stack(future_stack=True).rename("value").reset_index())


@given(SEEDS)
def test_rows_and_columns(seed):
    frame = table(seed)
    steps = [
        {"where": "x > -0.5"},
        {"rename": {"x": "y", "Y": "x"}},
        {"define": ["x = 2 * x", "gap = x - mean(x)", "one = 1"]},
        {"drop": "day"},
        {"keep": ["gap", "FIRM", "y", "one"]},
    ]
    kept = frame[frame.x > -0.5]
    expected = pd.DataFrame({"gap": 2 * (kept.y - kept.y.mean()), "firm": kept.firm, "y": kept.x, "one": 1})
    assert_same(derive(frame, steps), expected)


def test_lags_follow_entity_and_time():
    frame = {"a": ["p", "q", "p", "p"], "b": [1, 1, 1, 1], "t": [2, 1, 1, 4], "x": [5.0, 1, 2, 9]}
    order = {"entity": "a^b", "time": "t"}
    derived = derive(frame, [{"define": "x = D(x)"} | order])
    assert cells(derived.to_frame()) == frame | {"x": [3, None, None, None]}
    derived = derive(frame, [{"aggregate": {"by": "a", "define": "x = sum(D(x))"}} | order])
    assert cells(derived.to_frame()) == {"a": ["p", "q"], "x": [3, None]}
    assert cells(derive(frame, [{"where": "D(x) > 0"} | order]).to_frame())["x"] == [5]


def test_rows_that_are_left_out_and_levels_that_are_absent_get_notes():
    frame = {"k": ["a", "b", None], "x": [1, None, 3]}
    for step in ({"aggregate": {"by": "k"}}, {"where": "x > 0"}):
        assert [note.code for note in derive(frame, [step]).steps[0].notes] == ["rows_dropped"]
    assert "no_such_level" in [note.code for note in derive(frame, [{"where": "k != 'c'"}]).steps[0].notes]


def test_predictions_are_the_model_s_own():
    frame = table(0, 80).dropna().assign(grade=lambda own: np.digitize(own.y, [-0.5, 0.5]))
    fit = ols(frame, "y ~ x", predict=frame)
    found = derive(frame, [{"predict": {"model": fit.model}}]).to_frame()
    assert found["prediction"].tolist() == fit.predictions.to_frame()["estimate"].tolist()
    fit = ordered(frame, "grade ~ x", predict=frame)
    found = derive(frame, [{"predict": {"model": fit.model, "name": "p"}}]).to_frame()
    assert found[["p_0", "p_1", "p_2"]].to_numpy().ravel().tolist() == fit.predictions.to_frame()["estimate"].tolist()


WIDER = {"id": "id", "names_from": "kind", "values_from": "x"}


@pytest.mark.parametrize(
    ("step", "code", "field", "words"),
    [
        ({}, "invalid_request", "", "does nothing"),
        ({"keep": "x", "drop": "id"}, "invalid_request", "", "'keep', 'drop'"),
        ({"keep": "x", "time": "id"}, "invalid_request", ".time", "does not apply"),
        ({"keep": "kinds"}, "unknown_column", ".keep", "Did you mean 'kind'"),
        ({"drop": ["id", "kind", "x"]}, "invalid_request", ".drop", "No column"),
        ({"rename": {"x": "id"}}, "invalid_request", ".rename", "named 'id'"),
        ({"where": "x > 9"}, "too_few_observations", ".where", "No row"),
        ({"define": ["a = 1", "b = log(x)"]}, "invalid_data", ".define.1", "row 2, where x is 0"),
        ({"define": "X = 1"}, "invalid_request", ".define.0", "exactly"),
        ({"define": "a = 1", "time": "when"}, "unknown_column", ".time", "'when'"),
        (
            {"append": {"x": ["a"]}},
            "invalid_data",
            ".append",
            "holds numbers, and 'x' in the appended table holds text",
        ),
        ({"append": {"x": []}}, "invalid_data", ".append", "no rows"),
        ({"join": {"data": {"id": [3, 7, 7]}, "on": "id"}}, "invalid_data", ".join.on", "2 rows where id is '7'"),
        ({"join": {"data": {"id": ["01"]}, "on": "id"}}, "invalid_data", ".join.on", "types clash"),
        ({"join": {"data": {"id": [1], "x": [1]}, "on": "id"}}, "invalid_data", ".join", "Both tables have 'x'"),
        ({"join": {"data": {"key": [1]}, "on": "id"}}, "unknown_column", ".join.on", "joined table"),
        ({"join": {"data": {"id": [9]}, "on": "id", "how": "inner"}}, "too_few_observations", ".join.on", "match"),
        ({"join": {"data": {"id": [9]}}}, "invalid_request", ".join", "'on'"),
        ({"aggregate": {"by": "id", "define": "x = x"}}, "invalid_formula", ".aggregate.define.0", "each row"),
        ({"aggregate": {"by": "id", "define": "id = count()"}}, "invalid_request", ".aggregate.define", "'id'"),
        ({"aggregate": {"by": "id", "define": "r = 1 / min(x)"}}, "invalid_data", ".aggregate.define.0", "id is '1'"),
        (
            {"aggregate": {"by": "id", "define": "r = mean(log(x - 1))"}},
            "invalid_data",
            ".aggregate.define.0",
            "finite",
        ),
        ({"longer": {"keep": "id"}}, "invalid_data", ".longer", "'kind' holds text, and 'x' holds numbers"),
        ({"longer": {"columns": "x", "names_to": "id"}}, "invalid_request", ".longer.names_to", "named 'id'"),
        ({"longer": {}}, "invalid_request", ".longer.columns", "either"),
        ({"wider": WIDER}, "invalid_data", ".wider.id", "Rows 1 and 2 are both the cell where id is '1' and kind is"),
    ],
)
def test_an_error_names_its_step_and_cause(step, code, field, words):
    frame = {"id": [1, 1, 2], "kind": ["a", "a", "b"], "x": [1.0, 0.0, 2.0]}
    with pytest.raises(EstimandError, match=words) as caught:
        derive(frame, [{"where": "id > 0"}, step, {"define": "last = 1"}])
    assert (caught.value.code, caught.value.field) == (code, f"steps.1{field}")


def test_a_clash_names_its_own_step_and_goes_with_its_column():
    steps = [{"append": {"id": [2], "x": ["a"]}}]
    with pytest.raises(EstimandError) as caught:
        derive({"id": [1], "x": [1]}, [*steps, {"aggregate": {"define": "x = count(x)"}}])
    assert caught.value.field == "steps.0.append"
    assert cells(derive({"id": [1], "x": [1]}, [*steps, {"drop": "x"}]).to_frame()) == {"id": [1, 2]}
