"""Seasonal ARIMA and GARCH, and intervals for observations that the fit has not seen."""

from benchmarks.populations.study import HoldOut, Study, covers, foresees, model, population, rejects

_AIRLINE = "e = normal(); y = L(y, 1) + L(y, 12) - L(y, 13) + e - 0.4 * L(e, 1) - 0.6 * L(e, 12) + 0.24 * L(e, 13)"
_SEASONAL = model("time-series/arima", variable="y", order=[0, 1, 1], seasonal_order=[0, 1, 1], period=12)
_DRIFTING = (
    "x = 0.8 * L(x, 1) + normal(); change = 0.5 * L(change, 1) + normal(); level = L(level, 1) + change + 0.2; "
    "y = 0.5 * x + level"
)
_REGRESSION = model("time-series/arima", variable="y", order=[1, 1, 0], drift=True, regressors="x")
_STEPS = [foresees(f"step {step}", step) for step in (1, 3, 12)]


def _garch(shock: str, gamma: float = 0) -> str:
    return f"h = 0.1 + (0.1 + {gamma} * (L(e, 1) < 0)) * L(e, 1)^2 + 0.7 * L(h, 1); e = sqrt(h) * {shock}; y = 0.05 + e"


_GARCH_TERMS = [
    covers(term, term, truth) for term, truth in (("mean", 0.05), ("omega", 0.1), ("alpha1", 0.1), ("beta1", 0.7))
]

STUDIES = [
    Study(
        "Seasonal ARIMA",
        population(_AIRLINE, 1200, burn_in=50),
        _SEASONAL | {"horizon": 0},
        [covers("ma1", "ma1", -0.4), covers("sma1", "sma1", -0.6), rejects("ljung_box")],
        1000,
    ),
    Study(
        "Regression with ARIMA errors",
        population(_DRIFTING, 1000, burn_in=50),
        _REGRESSION | {"horizon": 0},
        [covers("slope"), covers("drift", "drift", 0.2), covers("ar1", "ar1")],
        1000,
    ),
    Study(
        "GARCH, with skewed shocks",
        population(_garch("(chi_squared(20) - 20) / sqrt(40)"), 10_000, burn_in=200),
        model("time-series/garch", variable="y", horizon=0),
        [*_GARCH_TERMS, rejects("ljung_box")],
        1000,
    ),
    Study(
        "GJR-GARCH, with Student's t",
        population(_garch("student_t(8) * sqrt(6 / 8)", 0.1), 10_000, burn_in=200),
        model(
            "time-series/garch", variable="y", asymmetric=True, distribution="student_t", vcov="classical", horizon=0
        ),
        [*_GARCH_TERMS, covers("gamma1", "gamma1", 0.1), covers("df", "df", 8)],
        1000,
    ),
    HoldOut("Forecasts of a seasonal ARIMA", population(_AIRLINE, 372, burn_in=50), _SEASONAL, _STEPS, 1000, ahead=12),
    HoldOut(
        "Forecasts with a regressor and drift",
        population(_DRIFTING, 512, burn_in=50),
        _REGRESSION,
        _STEPS,
        1000,
        ahead=12,
    ),
    HoldOut(
        "Forecasts with automatic orders",
        population("e = normal(); y = 1 + 0.5 * L(y, 1) + e + 0.3 * L(e, 1)", 312, burn_in=50),
        model("time-series/arima", variable="y", order="auto"),
        _STEPS,
        500,
        ahead=12,
    ),
    HoldOut(
        "Predictions of a new observation",
        population("x = normal(); z = exp(normal()); y = 1 + x + z + normal()", 13),
        model("regression/ols", "y ~ x + z"),
        [foresees("OLS")],
        4000,
    ),
    HoldOut(
        "Predictions of a new observation, with weights",
        population("x = normal(); w = exp(x); y = 1 + x + normal() / sqrt(w)", 13),
        model("regression/ols", "y ~ x", weights="w"),
        [foresees("WLS")],
        4000,
    ),
]
