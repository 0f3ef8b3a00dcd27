import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from estimators.censored import cox, survival
from estimators.errors import EstimandError, InvalidRequest
from tests.censored.samples import SPELLS, codes, figures, made, repeated

FRAME = made(1)
# Of priors: the estimate, its error and HC0's. Then the log-likelihood, the test of cox.zph and the seventh residual.
COXPH = {
    ("efron", None): [
        0.0620693619668,
        0.0115259293638,
        0.0135413298956,
        -2791.24835542,
        9.86674719531,
        -0.173848690724,
    ],
    ("efron", "w"): [
        0.0593678278703,
        0.00793268700816,
        0.0159779868560,
        -6298.00208105,
        18.9423794578,
        -0.179438900174,
    ],
    ("breslow", None): [
        0.06114910461,
        0.0115458218147,
        0.0132418828859,
        -2797.73351579,
        9.03451208826,
        -0.173841457132,
    ],
    ("breslow", "w"): [
        0.0584113996076,
        0.00794782803688,
        0.0155486443146,
        -6311.72572382,
        16.7636875521,
        -0.1794475668,
    ],
}


@pytest.mark.parametrize(("ties", "weights"), COXPH)
def test_cox_matches_r_with_strata_and_late_entry(ties, weights):
    options = {
        "event": "back",
        "entry": "start",
        "ties": ties,
        "weights": weights,
        "weight_type": weights and "analytic",
    }
    result, robust = (
        cox(SPELLS, "durat ~ priors + drugs | black + married", vcov=vcov, include="residuals", **options)
        for vcov in ("classical", "HC0")
    )
    row, test = result.coefficients["priors"], result.tests["proportional_hazards"]
    found = [row.estimate, row.std_error, robust.coefficients["priors"].std_error, result.fit.log_likelihood]
    assert [*found, test.statistic, result.residuals[6]] == approx(COXPH[ties, weights], rel=1e-8)
    assert result.hazard_ratios["priors"].conf_low == approx(np.exp(row.conf_low))


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from(["efron", "breslow"]))
def test_splitting_spells_repeating_rows_and_changing_units_change_nothing(seed, ties):
    frame, options = made(seed, 60), {"event": "event", "ties": ties, "cluster": "firm"}
    plain = cox(repeated(frame), "t ~ x + z | g", **options)
    cut = frame.entry > 0
    split = pd.concat((frame, frame[cut].assign(t=frame.entry, entry=0.0, event=False)))
    moved = split.assign(
        x=1e6 + 10 * split.x, z=1e-12 * split.z, t=split.t**2 / 10, entry=split.entry * split.entry * 0.1
    )
    found = cox(moved, "t ~ x + z | g", entry="entry", weights="w", weight_type="frequency", **options)
    assert figures(found) * [10, 1e-12, 10, 1e-12] == approx(figures(plain))
    assert found.tests["proportional_hazards"].statistic == approx(plain.tests["proportional_hazards"].statistic)


def test_many_strata_with_no_ties_match_statsmodels():
    frame = FRAME.assign(t=FRAME.t + FRAME.v / 10 + 1)
    result = cox(frame, "t ~ x + z | firm", event="event")
    used = frame[frame.groupby("firm").event.transform("any")]
    peer = PHReg(
        used.t.to_numpy(), used[["x", "z"]].to_numpy(), used.event.to_numpy(), strata=used.firm.to_numpy()
    ).fit()
    assert figures(result) == approx([*peer.params, *peer.bse])


def test_what_never_varies_among_the_rows_at_risk_is_collinear():
    """The two eras do not overlap, and the last row leaves before any event."""
    era = FRAME.seen * 1000
    frame = FRAME.assign(t=FRAME.t + era, entry=FRAME.entry + era, idle=0.0)
    frame.loc[len(frame)] = frame.loc[0].to_dict() | {"entry": -2.0, "t": -1.0, "event": False, "idle": 1e9, "x": 1e9}
    result = cox(frame, "t ~ x + seen + idle", event="event", entry="entry")
    wanted = figures(cox(FRAME, "t ~ x | seen", event="event", entry="entry"))
    assert figures(result) == approx([wanted[0], np.nan, np.nan, wanted[1], np.nan, np.nan], nan_ok=True)
    assert codes(result) == {"collinear"}


@pytest.mark.parametrize(
    ("formula", "options", "code", "words"),
    [
        ("t ~ x", {"event": "w"}, "invalid_data", "w == 3"),
        ("t ~ x", {"event": "t < 0"}, "invalid_data", "no event"),
        ("t ~ x", {"event": "event = 1"}, "invalid_formula", "=="),
        ("t ~ x", {"entry": "t"}, "invalid_data", "not after"),
        ("t ~ 1", {}, "invalid_formula", "no terms"),
        ("t ~ seen | seen", {}, "not_identified", "'seen'"),
        ("t ~ x + g", {"event": "event and g != 'c'"}, "separation", "Separation: 'g[c]' can"),
        ("t ~ x + g", {"event": "event and g != 'a'", "entry": "entry"}, "separation", "'g[b]', 'g[c]' can"),
        ("t ~ x + I(t + x)", {}, "separation", "'x', 'I(t+x)'"),
    ],
)
def test_bad_input(formula, options, code, words):
    with pytest.raises(EstimandError) as caught:
        cox(FRAME, formula, **{"event": "event"} | options)
    assert caught.value.code == code and words in str(caught.value)


def test_hazards_too_far_apart_to_subtract_are_refused():
    frame = FRAME.copy()
    frame.loc[len(frame)] = frame.loc[0].to_dict() | {"entry": 5.25, "t": 5.5, "event": True, "x": 100.0}
    with pytest.raises(EstimandError, match="outlier"):
        cox(frame, "t ~ x", event="event", entry="entry")


def test_one_event_time_has_no_test_of_proportional_hazards():
    result = cox(FRAME, "t ~ x", event="t == 1")
    assert "proportional_hazards" not in result.tests and codes(result) == {"tests_omitted"}


def test_curves_match_survfit():
    result = survival(SPELLS, "durat", "back", entry="start", by="black")
    point = result.to_frame().query("group == 1 and time <= 24").iloc[-1]
    wanted = [0.45155966962592, 0.0265789184734449, 0.398837371122129, 0.502749596536454]
    assert point[["estimate", "std_error", "conf_low", "conf_high"]].tolist() == approx(wanted)
    assert result.to_frame("medians").loc[1, ["estimate", "conf_low", "conf_high"]].tolist() == [19, 15, 25]
    peer = survdiff(SPELLS.durat, SPELLS.back, SPELLS.black, entry=SPELLS.start + 0.5)
    assert result.tests["log_rank"].statistic == approx(peer[0])
    test = survival(SPELLS, "durat", "cens == 0", by=["black", "married"]).tests["log_rank"]
    assert (test.statistic, test.df) == (approx(30.6183155625325), (3,))


def test_weights_repeat_spells():
    with pytest.raises(InvalidRequest, match="sampling weights"):
        survival(FRAME, "t", "event", weights="w")
    ours = survival(FRAME, "t", "event", by="g", weights="w", weight_type="frequency")
    plain = survival(repeated(FRAME), "t", "event", by="g")
    for part in ("curves", "medians", "tests"):
        pd.testing.assert_frame_equal(ours.to_frame(part), plain.to_frame(part))


def test_a_curve_of_exactly_one_half_is_the_median_and_zero_has_no_inference():
    result = survival({"t": np.arange(-1.0, 37)}, "t", "true")
    assert result.medians[0].estimate == 17 and codes(result) == {"negative_durations"}
    last = result.curves[37]
    assert last.estimate == 0 and np.isnan([last.std_error, last.conf_low, last.conf_high]).all()


def test_a_group_that_is_never_at_risk_takes_no_degree_of_freedom():
    frame = FRAME.assign(t=FRAME.t.mask(FRAME.g == "c", 0.5), event=FRAME.event & (FRAME.g != "c"))
    whole, rest = (survival(frame, "t", "event", by="g", where=where) for where in (None, "g != 'c'"))
    assert whole.tests["log_rank"].p_value == approx(rest.tests["log_rank"].p_value)
    assert np.isnan(whole.medians[2].estimate)


def test_spells_on_a_calendar(post):
    days = {
        name: (pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME[name], "D")).astype(str) for name in ("entry", "t")
    }
    dated, fields = FRAME.assign(**days), {"formula": "t ~ x", "event": "event", "entry": "entry"}
    assert post("censored/cox", data=dated, **fields)["fit"] == approx(
        post("censored/cox", data=FRAME, **fields)["fit"]
    )
    assert "end - start" in post("censored/survival", 422, data=dated, duration="t", event="event")["detail"]
    assert post("censored/survival", data=dated, duration="t - entry", event="event")["curves"][0]["time"] == 1
    assert "end - start" in post("censored/cox", 422, data=dated, formula="t ~ x", event="event")["detail"]


def test_the_habits_of_r_get_their_mend(post):
    coded = FRAME.assign(status=FRAME.event + 1)
    assert "status == 2." in post("censored/cox", 422, data=coded, formula="t ~ x", event="status")["detail"]
    assert "in event" in post("censored/cox", 422, data=coded, formula="Surv(t, event) ~ x", event="event")["detail"]
