"""The functions as a person in a notebook meets them."""

import dataclasses
import inspect
import pickle
import pydoc
import re

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from estimators.discrete import logit
from estimators.regression import ols
from service.catalogue import analyses
from tests.data_makers import table_of

# What the service does itself.
SERVICE_FIELDS = {"data", "read", "store"}


@pytest.mark.parametrize("path", analyses())
def test_each_field_is_a_keyword_with_the_same_default(path):
    analysis = analyses()[path]
    keywords, fields = inspect.signature(analysis.function).parameters, analysis.schema.model_fields
    # The service also keeps columns for ?part=rows, and draws the plots.
    assert fields.keys() - keywords.keys() <= SERVICE_FIELDS | {"keep", "include"}
    for name in (fields.keys() & keywords.keys()) - SERVICE_FIELDS:
        assert fields[name].is_required() == (keywords[name].default is inspect.Parameter.empty), name
        default = tuple(listed) if isinstance(listed := fields[name].default, list) else listed
        assert fields[name].is_required() or default in (None, keywords[name].default), name
    if "include" in fields:
        assert set(re.findall(r"'(\w+)'", str(fields["include"].annotation))) - {"plots"} == set(
            getattr(getattr(analysis.function, "spec", None), "parts", ())
        )


def test_help_shows_the_keywords():
    text = " ".join(pydoc.render_doc(logit, renderer=pydoc.plaintext).split())
    assert "logit(data, /, formula, *, method='ml', threshold=0.5, margins=None" in text.replace("( ", "(")


def test_a_result_prints_as_the_services_text(client, frame):
    fields = {"formula": "y ~ z + g", "level": 0.9}
    result = ols(frame, **fields)
    text = client.post(
        "/v1/regression/ols", files={"data": frame.to_parquet()}, data=fields, headers={"Accept": "text/plain"}
    )
    assert str(result) == text.text
    assert '<th scope="row">&lt;b&gt;</th>' in ols(frame.assign(**{"<b>": frame.z}), "y ~ `<b>`")._repr_html_()


def test_a_result_predicts_also_after_pickling(frame):
    result = logit(frame, "won ~ r + g", define="r = log(x)", predict=frame[:9], keep="id")
    copy = pickle.loads(pickle.dumps(dataclasses.replace(result, predictions=None)))
    for model in (result, copy):
        pd.testing.assert_frame_equal(model.predict(frame[:9], keep="id").to_frame(), result.to_frame("predictions"))
    assert copy.source is None and result.predictions[0].estimate == approx(
        copy.predict(frame[:1]).predictions[0].estimate
    )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables_go_in(frame, convert):
    table = frame.assign(g=frame.g.astype("category"), day=pd.to_datetime(frame.day), firm=2**60 + frame.firm)
    formula, options = "y ~ L(x, 1) + g + grade | firm", {"time": "day"}
    assert table_of(ols(convert(table), formula, **options)) == approx(table_of(ols(table, formula, **options)))


def test_what_is_no_table_is_named():
    with pytest.raises(TypeError, match="data is a str"):
        ols("wages.csv", "y ~ x")
