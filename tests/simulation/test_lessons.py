"""A preset's tables and plots show what its lesson says."""

import pytest

from service.jobs.presets import all_presets


@pytest.fixture
def study(client):
    def study(name, **changes):
        request = next(preset.request for preset in all_presets().items if preset.name == name) | changes
        job = client.post("/v1/simulations", json=request, headers={"Prefer": "wait=120"}).json()
        address = f"/v1/simulations/{job['id']}"
        text = client.get(address, headers={"Accept": "text/markdown"}).text
        return job["result"], text, client.get(address, params={"include": "plots"}).json()["plots"]

    return study


def cells(text, column, *row):
    """That column's figure in each line that starts with these cells."""
    lines = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("|")]
    place = next(line.index(column) for line in lines if column in line)
    return [float(line[place]) for line in lines if tuple(line[: len(row)]) == row]


def colours(plot):
    scale = plot["spec"]["layer"][0]["encoding"]["color"]["scale"]
    return dict(zip(scale["domain"], scale["range"], strict=True))


def test_weak_instruments_show_the_median_and_each_estimator_keeps_its_colour(study):
    result, text, plots = study("weak-instruments", replications=40, sample_sizes=[200])
    median = next(row["median"] for row in result["summaries"] if (row["estimator"], row["term"]) == ("liml", "x"))
    assert cells(text, "median", "liml", "200", "x") == [pytest.approx(median, rel=1e-3)]
    everyone = colours(plots[0])
    assert len(set(everyone.values())) == 3
    assert any("ols" not in colours(plot) for plot in plots)
    assert all(colours(plot).items() <= everyone.items() for plot in plots)


def test_dickey_and_fullers_five_percent_point_is_shown(study):
    _, text, _ = study("dickey-fuller-distribution", replications=2000, sample_sizes=[50])
    assert cells(text, "5% point", "dickey-fuller", "50", "adf") == [pytest.approx(-2.92, abs=0.15)]


def test_rivals_share_a_plot_though_their_terms_differ(study):
    *_, plots = study("cramer-rao-bound", replications=20)
    assert (plots[0]["title"]["text"], list(colours(plots[0]))) == ("Estimates of mu and value", ["mean", "median"])


def test_the_effect_that_has_a_truth_is_not_buried_under_the_others(study):
    result, text, plots = study("estimated-effects-stay-noisy", replications=8, sample_sizes=[10, 40])
    assert len(result["summaries"]) > 50
    assert "effects.entity.1 " in text and "effects.entity.2" not in text and "39 with no truth" in text
    assert [plot["title"]["text"] for plot in plots if "entity" in plot["title"]["text"]] == [
        "Estimates of effects.entity.1"
    ]
