"""What a person calls the fields of a result. A field that is not listed is its name in the JSON, as words."""

import math
from collections.abc import Mapping
from typing import Any

from estimators.core.display.plain import Document
from estimators.core.records import public_fields

_LABELS = {
    "std_error": "Std. Error",
    "std_dev": "Std. Dev.",
    "between_std_dev": "Between Std. Dev.",
    "within_std_dev": "Within Std. Dev.",
    "p_value": "p-value",
    "df": "df",
    "null": "Null hypothesis",
    "nobs": "Observations",
    "df_residual": "Residual df",
    "vcov.type": "Covariance",
    "vcov.df": "df of t",
    "vcov.lags": "Lags",
    "r_squared": "R-squared",
    "adj_r_squared": "Adjusted R-squared",
    "r_squared_within": "Within R-squared",
    "r_squared_between": "Between R-squared",
    "r_squared_overall": "Overall R-squared",
    "pseudo_r_squared": "Pseudo R-squared",
    "partial_r_squared": "Partial R-squared",
    "sigma": "Residual std. error",
    "ssr": "SSR",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "null_log_likelihood": "Null log-likelihood",
    "sigma2": "Error variance",
    "outside_unit_interval": "Fitted outside [0, 1]",
    "first_stage_f": "First-stage F",
    "half_life": "Half-life",
    "att": "Average effect on the treated",
    "vif": "VIF",
    "cooks_distance": "Cook's distance",
    "cooks_distance_limit": "Cook's distance limit",
    "cramer_rao_bound": "Cramer-Rao bound",
    "ar_roots": "AR roots",
    "ma_roots": "MA roots",
    "ar_weights": "AR weights",
    "ma_weights": "MA weights",
    "multiplier_std_errors": "Multipliers' Std. Error",
    "cumulative_std_errors": "Cumulative Std. Error",
    "t": "t",
    "lr": "Likelihood ratio",
    "lm": "Lagrange multiplier",
    "robust_f": "Robust F",
    "conditional_f": "Conditional F",
    "ar1": "AR(1)",
    "ar2": "AR(2)",
    "mean_r_squared": "Mean R-squared",
    "hansen_j": "Hansen's J",
    "pre_trends": "Pre-trends",
    "adf": "ADF",
    "kpss": "KPSS",
    "reset": "RESET",
    "arch": "ARCH",
    "bootstrap.p_value": "Bootstrap p",
    "bootstrap.std_error": "Bootstrap error",
    "bootstrap.conf_low": "Bootstrap lower",
    "bootstrap.conf_high": "Bootstrap upper",
}
_AUTHORS = (
    "anderson_rubin breusch_godfrey breusch_pagan dickey_fuller durbin_watson engle_granger goldfeld_quandt "
    "hansen_sargan jarque_bera ljung_box phillips_perron wu_hausman"
)
_LABELS |= {name: name.title().replace("_", "-") for name in _AUTHORS.split()}
# What follows these is not one of our names.
_PREFIXES = {"vcov.clusters.": "Clusters by ", "absorbed.": "Absorbed levels of ", "critical_values.": "Critical "}
# A batch's rows are plain mappings, in which the fields of an estimate stand beside the user's keys.
_SHARED = {name for name in _LABELS if name.startswith("bootstrap.")} | {
    "estimate",
    "std_error",
    "statistic",
    "p_value",
    "nobs",
}
_TAILS = {"two_sided": "Pr(>|{}|)", "less": "Pr(<{})", "greater": "Pr(>{})"}


def label_of(key: str) -> str:
    for prefix, words in _PREFIXES.items():
        if key.startswith(prefix):
            return words + key.removeprefix(prefix)
    key = key.removeprefix("fit.")
    field, _, entry = key.partition(".")
    words = _LABELS.get(field) or field[:1].upper() + field[1:].replace("_", " ")
    return _LABELS.get(key) or f"{words} {entry}".strip()


def label_in(record: Mapping[str, Any], key: str) -> str:
    """A key that is no field of the record may be a user's name, and is not reworded."""
    if isinstance(record, Document) and key.partition(".")[0] in public_fields(record.kind):
        return label_of(key)
    return label_of(key) if key in _SHARED else key


def name_of_test(owner: str, key: str, test: Mapping[str, Any]) -> str:
    """The test called `f` is chi-squared where inference is normal. An owner that is the null is not said twice."""
    if not key:
        return owner
    name = "Wald" if key == "f" and test["distribution"] != "F" else label_of(key)
    return name if owner in ("", test["null"]) else f"{owner}: {name}"


def distribution_label(name: str, degrees: str) -> str:
    words = _LABELS.get(name, name.replace("_", "-"))
    return f"{words}({degrees})" if degrees else words


def interval_labels(request: Mapping[str, Any] | None) -> dict[str, str]:
    """A result does not hold its level, so without the request none is claimed."""
    level = "" if request is None else f" {100 * request.get('level', 0.95):.10g}%"
    return {"conf_low": f"Lower{level}", "conf_high": f"Upper{level}"}


def statistic_labels(vcov: Mapping[str, Any] | None, request: Mapping[str, Any] | None) -> dict[str, str]:
    if vcov is None:
        return {}
    letter = "t" if math.isfinite(vcov.get("df") or math.inf) else "z"
    labels = {"statistic": f"{letter} value"}
    if request is not None:
        labels["p_value"] = _TAILS[request.get("alternative", "two_sided")].format(letter)
    return labels
