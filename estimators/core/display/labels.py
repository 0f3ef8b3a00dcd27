"""What a person calls the fields of a result. A field that is not listed keeps its name in the JSON."""

import math
from collections.abc import Mapping
from typing import Any

_LABELS = {
    "term": "",
    "estimate": "Estimate",
    "std_error": "Std. Error",
    "statistic": "Statistic",
    "p_value": "p-value",
    "hypothesis": "Hypothesis",
    "null": "Null hypothesis",
    "distribution": "Distribution",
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
    "sigma": "Residual std. error",
    "ssr": "SSR",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "bootstrap.p_value": "Bootstrap p",
    "bootstrap.std_error": "Bootstrap error",
    "bootstrap.conf_low": "Bootstrap lower",
    "bootstrap.conf_high": "Bootstrap upper",
}
# What follows these is the name of a user's column.
_PREFIXES = {"vcov.clusters.": "Clusters by ", "absorbed.": "Absorbed levels of "}
_TAILS = {"two_sided": "Pr(>|{}|)", "less": "Pr(<{})", "greater": "Pr(>{})"}


def label_of(key: str) -> str:
    for prefix, words in _PREFIXES.items():
        if key.startswith(prefix):
            return words + key.removeprefix(prefix)
    return _LABELS.get(key.removeprefix("fit."), key)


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
