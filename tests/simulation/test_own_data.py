"""Studies on a user's table."""

import numpy as np
import pandas as pd
import pytest

from estimators.data.table import as_table
from estimators.simulation import OwnData, Study, parse_process
from tests.data_makers import panel
from tests.jobs.studies import PATH, WAIT, result_of

FRAME = panel(2, 12, 6).assign(size=lambda frame: frame.firm % 3, z=lambda frame: frame.z.where(frame.index % 9 > 0))
PANEL = {"entity": "firm", "time": "year"}
STUDY = {"data": FRAME.astype(object).where(FRAME.notna(), None).to_dict("list"), "replications": 50, "seed": 1}
MEAN = [{"analysis": "statistic", "expression": "mean(y)"}]


def samples(lines, frame=FRAME, size=None, count=3, **options):
    data = OwnData(as_table(frame), **options)
    study = Study(parse_process(lines, data=data), [], [size or data.size], count, seed=5)
    drawn = study.draw(size or data.size, 0, min(count, study.block_size(size or data.size)))
    tables = [drawn.part(index, index + 1).table() for index in range(drawn.count)]
    return [pd.DataFrame({name: table[name].values for name in table.names}) for table in tables]


def lagged(frame, name):
    return frame[["firm", "year"]].merge(frame.assign(year=frame.year + 1), how="left")[name]


def test_the_tables_columns_lag_as_in_a_model_and_the_processs_from_zero():
    for sample in samples(["e = normal()", "a = L(x, 1)", "b = L(e, 1)", "c = z + e", "d = L(c, 1)"], **PANEL):
        np.testing.assert_array_equal(sample.a, lagged(sample, "x"))
        np.testing.assert_array_equal(sample.b, lagged(sample, "e").fillna(0))
        np.testing.assert_array_equal(sample.c, sample.z + sample.e)
        np.testing.assert_array_equal(sample.d, lagged(sample, "c"))


def test_a_recursion_starts_again_after_a_gap():
    for sample in samples(["e = normal()", "u = 0.5 * L(u, 1) + z + e"], **PANEL):
        np.testing.assert_allclose(sample.u, 0.5 * lagged(sample, "u").fillna(0) + sample.z + sample.e)


def test_shared_draws_and_shuffles_keep_their_levels():
    repeated = pd.concat([FRAME, FRAME], ignore_index=True)
    lines = [
        "a = per_entity(normal(size, 1))",
        "b = per_period(normal())",
        "c = per_entity(shuffle(size))",
        "d = shuffle(z)",
    ]
    first, second, _ = samples(lines, repeated, **PANEL)
    assert (first.groupby("firm")[["a", "c"]].nunique() == 1).all(axis=None) and (
        first.groupby("year").b.nunique() == 1
    ).all()
    assert sorted(first.groupby("firm").c.first()) == sorted(first.groupby("firm")["size"].first())
    np.testing.assert_array_equal(np.sort(first.d), np.sort(first.z))
    assert not first.c.equals(second.c) and not first.d.equals(second.d)


@pytest.mark.parametrize("keep", [1, 0.8])
def test_each_entity_drawn_is_a_new_one_with_all_its_rows(keep):
    frame = panel(2, 5, 6, keep)
    for sample in samples(["past = L(x, 1)", "was = firm"], frame, 20, resample="entities", **PANEL):
        assert sample.firm.nunique() == 20
        for _, rows in sample.groupby("firm"):
            assert rows.x.tolist() == frame.x[frame.firm == rows.was.iloc[0]].tolist()
        np.testing.assert_array_equal(sample.past, lagged(sample, "x"))


def test_the_tables_own_names_win():
    (sample,) = samples(["a = n + time"], pd.DataFrame({"n": [5, 6], "time": [30, 10]}), count=1)
    assert sample.a.tolist() == [35, 16]


def test_resampled_rows_give_the_bootstraps_error(client):
    estimators = [*MEAN, {"analysis": "regression/ols", "formula": "y ~ z + g"}]
    result = result_of(client, STUDY | {"resample": "rows", "replications": 600, "estimators": estimators})
    mean = result["summaries"][0]
    assert mean["std_dev"] == pytest.approx(FRAME.y.std(ddof=0) / np.sqrt(len(FRAME)), rel=0.1)
    assert {row["failures"] for row in result["summaries"]} == {0} and mean["sample_size"] == len(FRAME)


def test_a_file_and_columns_that_no_field_names(client):
    form = {
        "process": "e = normal()",
        "replications": "20",
        "estimators": '[{"analysis": "statistics/describe", "truth": {"nobs": null}}]',
    }
    job = client.post(PATH, data=form, files={"data": FRAME.to_csv(index=False)}, headers=WAIT).json()
    assert job["result"]["summaries"][0]["mean"] == len(FRAME), job


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"process": "X = normal()"}, "invalid_request", "process.0"),
        ({"process": "a = per_entity(shuffle(x))", **PANEL}, "invalid_data", "process.0"),
        ({"process": "a = per_entity(normal())"}, "invalid_formula", "process.0"),
        ({"process": "a = log(x)"}, "invalid_data", "process.0"),
        ({"process": "a = normal()", "periods": 3}, "invalid_request", "periods"),
        ({"process": "a = normal()", "sample_sizes": [9]}, "invalid_request", "sample_sizes"),
        ({"resample": "rows", **PANEL}, "invalid_request", "resample"),
        (
            {
                "resample": "entities",
                "estimators": [{"analysis": "regression/ols", "formula": "y ~ I(firm == 3)"}],
                **PANEL,
            },
            "invalid_data",
            "estimators.0.formula",
        ),
        ({"process": "a = L(x, 1)", "time": "year"}, "invalid_data", "process.0"),
        ({"resample": "entities"}, "invalid_request", "entity"),
        (
            {"data": None, "process": "y = normal()", "sample_sizes": [9], "resample": "rows"},
            "invalid_request",
            "resample",
        ),
    ],
)
def test_refusals(client, fields, code, field):
    problem = client.post(PATH, json=STUDY | {"estimators": MEAN} | fields).json()
    assert (problem["code"], problem["errors"][0]["field"]) == (code, field), problem
