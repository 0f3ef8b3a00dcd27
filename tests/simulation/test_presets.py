import numpy as np
import pytest

from estimators.errors import EstimandError
from estimators.simulation import replicate
from estimators.simulation.draws import COVERS
from estimators.simulation.study import fit_once
from service.data.examples import example_table
from service.jobs.plan import Plan
from service.jobs.presets import all_presets
from service.jobs.studies import study_of

PRESETS = all_presets().items
each_preset = pytest.mark.parametrize("preset", PRESETS, ids=[preset.name for preset in PRESETS])


def test_presets_are_served_under_distinct_names(client):
    names = [preset["name"] for preset in client.get("/v1/simulations/presets").json()["items"]]
    assert len(set(names)) == len(PRESETS) >= 5


@each_preset
def test_each_preset_runs(client, preset):
    response = client.post("/v1/simulations", json=preset.request | {"replications": 4}, headers={"Prefer": "wait=120"})
    assert response.json().get("state") == "succeeded", response.text
    rows = [row for part in ("summaries", "tests") for row in response.json()["result"][part]]
    assert len({row["estimator"] for row in rows if row["failures"] < 4}) == len(preset.request["estimators"])


@each_preset
def test_batched_fits_equal_single_fits(preset):
    table = example_table(preset.request["data"].removeprefix("example:")) if "data" in preset.request else None
    study = study_of(Plan(preset.request | {"replications": 4, "seed": 1}), table)
    size = min(study.sample_sizes)
    count = min(4, study.block_size(size))
    together, samples = replicate(study, size, 0, count), study.draw(size, 0, count)
    for estimator in study.estimators:
        for index in range(count):
            try:
                alone = fit_once(estimator, samples.part(index, index + 1), 0)
            except EstimandError as error:
                assert index in together.failures[estimator.name, error.code].replications
                continue
            # A bootstrap has other signs here. An iterative fit stops within its tolerance of the same point.
            for quantity in (quantity for quantity in alone.values if not quantity.name.startswith("bootstrap.")):
                batched, single = together.values[quantity][:COVERS, index], alone.values[quantity][:COVERS, 0]
                np.testing.assert_allclose(batched, single, rtol=1e-6, atol=1e-9, err_msg=str(quantity))
