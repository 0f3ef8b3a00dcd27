import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators.errors import InvalidData, LimitExceeded
from estimators.runtime.budget import Budget, within
from service.data.readers.json_survey import check_json
from service.settings import Settings

TEXT = st.text('ab"\\:,{}[]é', max_size=4)
VALUES = st.recursive(st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=20)


@pytest.mark.parametrize(
    "table",
    [
        '{"x": [1, 2, 3], "y": [1, 3, 2], "x": [3, 1, 1]}',
        '[{"x": 1, "y": 1}, {"x": 2, "y": 3, "x": 5}, {"x": 3, "y": 2}]',
        '{"x": {"0": 1, "1": 2, "1": 3}, "y": {"0": 1, "1": 3}}',
    ],
)
def test_a_repeated_key_is_refused_inline_and_in_a_file(client, table):
    inline = client.post("/v1/regression/ols", content=f'{{"formula": "y ~ x", "data": {table}}}')
    for answer in (inline.json(), client.post("/v1/datasets", content=table).json()):
        assert answer["code"] == "invalid_data"
        assert "twice" in answer["detail"]


def test_a_repeated_field_is_refused(client):
    body = '{"data": "example:grunfeld", "formula": "invest ~ value", "formula": "invest ~ capital"}'
    answer = client.post("/v1/regression/ols", content=body).json()
    assert (answer["code"], answer["errors"]) == ("invalid_request", [{"field": "formula"}])


@given(VALUES, TEXT, st.integers(480, 520))
def test_only_a_repeated_key_is_refused_wherever_a_block_ends(value, key, padding):
    member = f"{json.dumps(key)}: {json.dumps(value)}"
    check_json(f"{' ' * padding}[{{{member}}}, {{{member}}}]".encode(), Settings(), request=False)
    with pytest.raises(InvalidData):
        check_json(f"{' ' * padding}[{{{member}, {member}}}]".encode(), Settings(), request=False)


@pytest.mark.parametrize("name", ["max_rows", "max_columns"])
def test_a_large_table_s_shape_is_refused_before_it_is_decoded(name):
    text = json.dumps({f"c{index}": [1] * 1000 for index in range(1000)}).encode()
    check_json(text, Settings(**{name: 1000}), request=True)
    with pytest.raises(LimitExceeded, match=name):
        check_json(text, Settings(**{name: 999}), request=True)


@pytest.mark.parametrize(("cell", "least"), [(b"{},", 72), (b"1.5,", 32), (b'"ab",', 59)])
def test_tiny_values_claim_the_memory_that_they_decode_to(cell, least):
    claims = []
    with within(Budget(reserve=claims.append)):
        check_json(b"[" + cell * 400_000 + b"1]", Settings(), request=True)
    assert 3 * max(claims) >= least * 400_000
