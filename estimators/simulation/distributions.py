"""The draws that a process may use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.random import Generator

from estimators.formula.functions import Signature
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Call, Literal, Node
from estimators.simulation.normal import standard_normal

parsed = cache(parse_expression)


@dataclass(frozen=True, slots=True)
class Distribution:
    """`defaults` names the parameters, with None for one that is required, and `valid` is the condition on them.

    With a `formula`, `sample` gives parameter-free `noise` for it, so the noise can be drawn before the parameters are
    known. Without one, `sample` takes the only parameter.
    """

    defaults: Mapping[str, float | None]
    valid: str
    sample: Callable[..., Any]
    formula: str | None = None

    @property
    def signature(self) -> Signature:
        return Signature(tuple(self.defaults), sum(value is None for value in self.defaults.values()))

    def arguments(self, call: Call) -> dict[str, Node]:
        return {
            name: call.argument(slot) or Literal(default or 0.0)
            for slot, (name, default) in enumerate(self.defaults.items())
        }


def _logistic(generator: Generator, size: tuple[int, ...]) -> Any:
    return generator.logistic(size=size)


DISTRIBUTIONS: Mapping[str, Distribution] = {
    "normal": Distribution({"mean": 0, "sd": 1}, "sd >= 0", standard_normal, "mean + sd * noise"),
    "uniform": Distribution({"low": 0, "high": 1}, "low <= high", Generator.random, "low + (high - low) * noise"),
    "logistic": Distribution({"location": 0, "scale": 1}, "scale >= 0", _logistic, "location + scale * noise"),
    "exponential": Distribution({"rate": 1}, "rate > 0", Generator.standard_exponential, "noise / rate"),
    "bernoulli": Distribution({"p": None}, "p >= 0 and p <= 1", Generator.random, "noise < p"),
    "student_t": Distribution({"df": None}, "df > 0", Generator.standard_t),
    "chi_squared": Distribution({"df": None}, "df > 0", Generator.chisquare),
    "poisson": Distribution({"mean": None}, "mean >= 0 and mean <= 1e12", Generator.poisson),
}
