"""Long lists of numbers are read from their text, and must come out as short ones do."""

import json

import numpy as np
import pytest

from service.data.readers.inline import json_table
from service.data.readers.json_numbers import NumberList
from service.http.bodies import decode_json
from service.schemas.reading import ReadOptions
from service.settings import Settings

COPIES = 20_000


def typed(cells, copies, indent, **options):
    body = json.dumps({"data": {"x": cells * copies}, "at": {"a": [1]}, "level": 0.9, "lags": 2}, indent=indent)
    fields = decode_json(body.encode(), Settings())
    assert (fields["at"], fields["level"], repr(fields["lags"])) == ({"a": [1]}, 0.9, "2")
    return json_table(fields["data"], Settings()).typed(ReadOptions(**options)).stored("x"), fields["data"]["x"]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("cells", "options", "from_text"),
    [
        ([0.1, -2.5e-7, 1.2345678901234567e15, 5e-324, 3, None, -0.0], {}, True),
        ([1e22, 1.7976931348623157e308, 1.5], {}, True),
        ([None, None, None], {}, True),
        ([2**53, 2**53 + 1, 10**30, None], {}, True),
        ([12345678901, 2.0, -99, None], {"types": {"x": "text"}}, True),
        ([1.234, -99, 5.678], {"missing": ["-99"]}, True),
        ([1.5, True, 2.25], {}, False),
        ([1.5, "NA", "2,5,"], {}, False),
        ([1.5, [2, 3], 4.25], {}, False),
    ],
)
def test_a_long_list_reads_as_a_short_one(cells, options, from_text, indent):
    (short, _), (long, source) = (typed(cells, copies, indent, **options) for copies in (1, COPIES))
    assert isinstance(source, NumberList) == from_text
    assert (long.kind, long.labels, long.fault) == (short.kind, short.labels, short.fault)
    assert np.array_equal(long.values, np.tile(short.values, COPIES), equal_nan=True)


@pytest.mark.parametrize(("last", "status"), [("1e999", 422), ("01", 400), ("1,", 400), ("nul", 400), ("1 2", 400)])
def test_a_fault_at_the_end_of_a_long_list_is_refused(client, last, status):
    body = f'{{"formula": "y ~ 1", "data": {{"y": [{"1.25, " * 100_000}{last}]}}}}'
    assert client.post("/v1/regression/ols", content=body).status_code == status
