import io

import pandas as pd
import pytest

NAMES = ["never", "at times", "daily"]


@pytest.fixture
def survey(client, made):
    file, answers = io.BytesIO(), pd.Categorical.from_codes(made.y + made.d, NAMES, ordered=True)
    made[["x", "z", "y"]].assign(answer=answers).to_stata(file, write_index=False)
    return client.post("/v1/datasets", files={"data": ("survey.dta", file.getvalue())}).json()["id"]


@pytest.mark.parametrize("model", ["ordered", "multinomial"])
def test_an_outcome_goes_by_its_labels_everywhere(post, survey, model):
    answer = post(f"discrete/{model}", data=survey, formula="answer ~ x", margins="average", store=True)
    predictions = post(f"models/{answer['model']}/predict", data={"x": [0]})["predictions"]
    assert answer["levels"] == NAMES
    assert [row["outcome"] for row in answer["margins"]] == [row["outcome"] for row in predictions] == NAMES


@pytest.mark.parametrize("reference", [2, "daily"])
def test_a_reference_is_a_code_or_a_label(post, survey, reference):
    assert post("discrete/multinomial", data=survey, formula="answer ~ x", reference=reference)["reference"] == "daily"


def test_survival_curves_go_by_their_labels(post, survey):
    answer = post("censored/survival", data=survey, duration="z", event="y", by="answer")
    assert [row["group"] for row in answer["medians"]] == NAMES
