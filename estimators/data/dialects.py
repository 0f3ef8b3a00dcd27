"""How to write here what Stata, R and Python write otherwise. The nearest name would often mean another model."""

import re
from collections.abc import Iterable

from estimators.errors import suggestion

_PREFIXED = re.compile(r"(?P<operator>ib|[icoldfs])(?P<number>[0-9]*)\.(?P<name>.+)", re.IGNORECASE)
# Stata writes the lag of a difference as LD.x.
_CHAINED = re.compile(r"^([ldfs][0-9]*)(?=(?:[ldfs][0-9]*){1,3}\.)", re.IGNORECASE)
_FUNCTIONS = {
    "i": "C(x) for dummies, or treat:C(year, ref=2018) for an event study",
    "c": "C(x) for dummies, or [1, 2] for a list",
    "as.factor": "C(x)",
    "relevel": "C(x, ref='a')",
    "lag": "L(x, 1)",
    "l": "L(x, 1)",
    "lead": "L(x, -1)",
    "f": "L(x, -1)",
    "diff": "D(x)",
    "d": "D(x)",
    "poly": "x + x^2",
    "log10": "I(log(x) / log(10))",
    "log2": "I(log(x) / log(2))",
    "expm1": "I(exp(x) - 1)",
    "logit": "log(x / (1 - x))",
    "is.na": "is_missing(x)",
    "isna": "is_missing(x)",
    "missing": "is_missing(x)",
    "mi": "is_missing(x)",
    "cond": "ifelse(test, yes, no)",
    "pmin": "least(a, b)",
    "pmax": "greatest(a, b)",
    "total": "sum(x, by=group)",
    "ave": "mean(x, by=group)",
    "std": "standardize(x), or sd(x)",
    "scale": "standardize(x)",
    "xtile": "ntile(x, 4)",
    "ceiling": "ceil(x)",
    "mod": "a % b",
    "pnorm": "normal_cdf(x)",
    "dnorm": "normal_pdf(x)",
    "qnorm": "normal_quantile(x)",
    "inlist": "x in [1, 2]",
    "inrange": "x >= 1 and x <= 2",
}


def name_advice(name: str, choices: Iterable[str]) -> str:
    """The mend for a name that is not among the choices."""
    form = _our_form(name)
    return suggestion(name, choices) if form == name else f"Write {form}."


def function_advice(name: str, choices: Iterable[str]) -> str:
    return f"Write {_FUNCTIONS[name.lower()]}." if name.lower() in _FUNCTIONS else suggestion(name, choices)


def crossing_advice(left: str, right: str, operator: str) -> str:
    """For Stata's a#b and a##b, in which a name with no prefix is a category."""
    if left == right:
        name = _our_form(left)
        return f"Write {name} + {name}^2." if operator == "##" else f"Write {name}^2."
    sign = "*" if operator == "##" else ":"
    bare = [side for side in (left, right) if not _PREFIXED.fullmatch(side)]
    dummies = sign.join(f"C({side})" if side in bare else _our_form(side) for side in (left, right))
    quantities = sign.join(map(_our_form, (left, right)))
    return f"Write {dummies}." if not bare else f"Write {dummies} for categories, or {quantities} for quantities."


def _our_form(name: str) -> str:
    found = _PREFIXED.fullmatch(_CHAINED.sub(r"\1.", name))
    if found is None:
        return name
    inner, number = _our_form(found["name"]), found["number"]
    match found["operator"].lower():
        case "i":
            return f"({inner} == {number})" if number else f"C({inner})"
        case "ib":
            return f"C({inner}, ref={number})"
        case "l":
            return f"L({inner}, {number or 1})"
        case "f":
            return f"L({inner}, -{number or 1})"
        case "s":
            return f"I({inner} - L({inner}, {number or 1}))"
        case "d":
            order = min(int(number[:2] or 1), 9)
            return "D(" * order + inner + ")" * order
    return inner
