"""Each note appears where it should. Those of a topic's main paths are tested with that topic."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from estimators.notes import NoteCode
from tests.jobs.studies import SMALL, result_of

RANDOM = np.random.default_rng(4)
ROWS = pd.DataFrame(RANDOM.normal(size=(120, 4)), columns=["x", "z", "w", "e"])
ROWS = ROWS.assign(
    y=ROWS.x + ROWS.e, id=np.repeat(range(20), 6), t=np.tile(range(1, 7), 20), g=RANDOM.integers(4, size=120)
)
ROWS = ROWS.assign(count=RANDOM.poisson(3, 120), first=ROWS.id.map(lambda entity: [0, 0, 3, 5][entity % 4]))
STUDY = {"outcome": "y", "entity": "id", "time": "t", "first_treated": "first"}
WIDE = pd.DataFrame(RANDOM.normal(size=(120, 16))).add_prefix("v")
CROWD = pd.DataFrame({name: RANDOM.integers(2100, size=20_000) for name in "ab"}).assign(y=RANDOM.normal(size=20_000))
MANY = pd.DataFrame(RANDOM.normal(size=(700, 505))).add_prefix("v")
GROWTH = pd.DataFrame({"x": RANDOM.normal(size=60).cumsum()}).assign(y=lambda data: data.x + 1.2 ** np.arange(60))

CASES = {
    "anderson_rubin_omitted": (
        "regression/iv",
        MANY,
        {"formula": "v0 ~ 1 | v1 ~ starts_with('v') - v1", "vcov": "robust"},
    ),
    "cells_omitted": ("causal/event-study", ROWS.query("first > 0 or t < 6"), STUDY),
    "classical_tests": ("regression/diagnostics", ROWS, {"formula": "y ~ x", "vcov": "robust"}),
    "classical_with_sampling_weights": (
        "discrete/poisson",
        ROWS,
        {"formula": "count ~ x", "weights": "t", "vcov": "classical"},
    ),
    "column_hidden": ("regression/nonlinear", ROWS, {"formula": "y ~ w * x", "start": {"w": 1}}),
    "common_factor": ("time-series/arima", WIDE, {"variable": "v2", "order": [1, 0, 1]}),
    "date_as_number": ("regression/ols", ROWS.assign(day="2020-01-0" + ROWS.t.astype(str)), {"formula": "y ~ day"}),
    "dynamics_in_levels": ("time-series/distributed-lag", ROWS, {"formula": "D(y) ~ x + L(y, 1)"}),
    "earlier_base_period": ("causal/event-study", ROWS.query("t != 4"), STUDY),
    "effect_errors_omitted": ("regression/ols", CROWD, {"formula": "y ~ 1 | a + b", "include": "effects"}),
    "effects_not_unique": (
        "regression/ols",
        ROWS.assign(age=ROWS.t + ROWS.id),
        {"formula": "y ~ x | id + t + age", "include": "effects"},
    ),
    "extreme_quantile": ("regression/quantile", ROWS, {"formula": "y ~ x", "quantile": 0.01}),
    "fitted_values_clipped": ("discrete/lpm", ROWS, {"formula": "I(y > 0) ~ x", "method": "wls"}),
    "full_leverage": ("regression/ols", ROWS, {"formula": "y ~ x + I(id == 0 and t == 1)", "vcov": "HC3"}),
    "heterogeneous_effects": ("causal/event-study", ROWS, STUDY | {"method": "twfe"}),
    "ill_conditioned": ("regression/ols", ROWS, {"formula": "y ~ x + I(x + z / 1e9)"}),
    "influence_omitted": ("regression/diagnostics", ROWS, {"formula": "y ~ x | id + g"}),
    "lagged_outcome": ("regression/gls", ROWS, {"formula": "y ~ x + L(y, 1)", "structure": "ar1"}),
    "margin_errors_omitted": ("discrete/poisson", ROWS, {"formula": "count ~ x | g", "margins": "average"}),
    "no_error_correction": ("time-series/error-correction", GROWTH, {"formula": "y ~ x"}),
    "not_invertible": ("time-series/arma-process", None, {"ma": [2]}),
    "prediction_errors_omitted": ("regression/ols", ROWS, {"formula": "y ~ x | g", "predict": {"x": [0], "g": [1]}}),
    "slow_adjustment": ("time-series/multipliers", None, {"lag_coefficients": [1], "ar": [0.99999999]}),
    "small_cohorts": ("causal/event-study", ROWS.query("id < 12"), STUDY),
    "tests_clustered": (
        "regression/iv",
        ROWS,
        {"formula": "y ~ 1 | x ~ z", "cluster": "id", "vcov": "cluster_jackknife"},
    ),
    "tests_omitted": ("regression/diagnostics", ROWS, {"formula": "y ~ x | id"}),
    "white_omitted": ("regression/diagnostics", WIDE, {"formula": "v0 ~ starts_with('v')"}),
}


@pytest.mark.parametrize("code", CASES)
def test_the_note_appears(post, code):
    path, data, fields = CASES[code]
    answer = post(path, **({} if data is None else {"data": data}), **fields)
    assert code in [note["code"] for note in answer["notes"]]


def test_failed_replications_are_noted(client):
    fragile = {"analysis": "discrete/logit", "formula": "I(y > 0) ~ x"}
    result = result_of(client, SMALL | {"sample_sizes": [25], "estimators": [fragile]})
    assert "failed_replications" in [note["code"] for note in result["notes"]]


def test_every_note_is_named_in_some_test():
    words = {
        word for path in Path(__file__).parents[1].rglob("test_*.py") for word in re.findall(r"\w+", path.read_text())
    }
    assert set(get_args(NoteCode)) - words == set()
