"""Named distributions, by their raw moments.

Moments are exact fractions of the parameters, so the central ones lose nothing to cancellation.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from estimators.errors import InvalidRequest, listing, suggestion
from estimators.statistics.moments import shifted

Moments = list[Fraction]


@dataclass(frozen=True, slots=True)
class Range:
    description: str
    holds: Callable[[float], bool]


_ANY = Range("a finite number", math.isfinite)
_POSITIVE = Range("above zero", lambda value: 0 < value < math.inf)
_SHARE = Range("between 0 and 1", lambda value: 0 <= value <= 1)
_COUNT = Range("a whole number above zero", lambda value: value > 0 and float(value).is_integer())


@dataclass(frozen=True, slots=True)
class Parameter:
    """`names` all mean the same. Under one of `powers`, the value given is raised to that power: sd, to 2."""

    names: tuple[str, ...]
    range: Range
    default: int | None = None
    powers: Mapping[str, int] = field(default_factory=dict)

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*self.names, *self.powers)


@dataclass(frozen=True, slots=True)
class Family:
    """`moments` takes the highest order and the parameters, and stops short where a moment does not exist."""

    moments: Callable[..., Moments]
    parameters: tuple[Parameter, ...]


def _products(order: int, factor: Callable[[int], Fraction], below: Fraction | None = None) -> Moments:
    """Moment k is factor(0) ... factor(k - 1), and exists if k is under `below`."""
    orders = [k for k in range(1, order + 1) if below is None or k < below]
    return [Fraction(math.prod(map(factor, range(k)))) for k in orders]


def _from_factorial(factorial: Moments) -> Moments:
    """Stirling numbers of the second kind turn falling powers into plain ones."""
    stirling, moments = [1], []
    for _ in factorial:
        moments.append(Fraction(sum(count * moment for count, moment in zip(stirling, factorial, strict=False))))
        stirling = [
            j * same + less for j, (same, less) in enumerate(zip([*stirling, 0], [0, *stirling], strict=True), 1)
        ]
    return moments


def _symmetric(even: Moments, order: int) -> Moments:
    return [Fraction(0) if k % 2 else even[k // 2 - 1] for k in range(1, order + 1)]


def _binomial(order: int, n: Fraction, p: Fraction) -> Moments:
    return _from_factorial(_products(order, lambda j: (n - j) * p))


def _poisson(order: int, mean: Fraction) -> Moments:
    return _from_factorial(_products(order, lambda _: mean))


def _uniform(order: int, low: Fraction, high: Fraction) -> Moments:
    if high <= low:
        raise InvalidRequest("high is not above low. Give the lower end as low.", field="parameters.high")
    return [(high**k - low**k) / (k * (high - low)) for k in range(2, order + 2)]


def _normal(order: int, mean: Fraction, variance: Fraction) -> Moments:
    return shifted(_symmetric(_products(order // 2, lambda j: (2 * j + 1) * variance), order), mean)


def _lognormal(order: int, mu: Fraction, sigma2: Fraction) -> Moments:
    if abs(mu) + sigma2 > 400:
        raise InvalidRequest("The moments are out of range. Give mu and sigma2 on the log scale.", field="parameters")
    mean, ratio = Fraction(math.exp(mu + sigma2 / 2)), 1 + Fraction(math.expm1(sigma2))
    return _products(order, lambda j: mean * ratio**j)


def _logistic(order: int, location: Fraction, scale: Fraction) -> Moments:
    """The generating function is x / sin(x) at x = pi * scale * t, whose series follows from that of sin(x)."""
    series = [Fraction(1)]
    for k in range(1, order // 2 + 1):
        series.append(
            Fraction(sum(series[k - j] * (-1) ** (j + 1) / math.factorial(2 * j + 1) for j in range(1, k + 1)))
        )
    even = [term * math.factorial(2 * k) * (Fraction(math.pi) * scale) ** (2 * k) for k, term in enumerate(series)]
    return shifted(_symmetric(even[1:], order), location)


def _gamma(order: int, shape: Fraction, rate: Fraction) -> Moments:
    return _products(order, lambda j: (shape + j) / rate)


def _beta(order: int, alpha: Fraction, beta: Fraction) -> Moments:
    return _products(order, lambda j: (alpha + j) / (alpha + beta + j))


def _f(order: int, df1: Fraction, df2: Fraction) -> Moments:
    return _products(order, lambda j: df2 / df1 * (df1 + 2 * j) / (df2 - 2 * j - 2), below=df2 / 2)


def _student_t(order: int, df: Fraction) -> Moments:
    """Its square is F(1, df)."""
    return _symmetric(_f(order // 2, Fraction(1), df), min(order, math.ceil(df) - 1))


_P, _DF = Parameter(("p",), _SHARE), Parameter(("df",), _POSITIVE)
_SD = {"sd": 2, "sigma": 2, "std_dev": 2}

FAMILIES: Mapping[str, Family] = {
    "bernoulli": Family(lambda order, p: [p] * order, (_P,)),
    "binomial": Family(_binomial, (Parameter(("n", "trials"), _COUNT), _P)),
    "poisson": Family(_poisson, (Parameter(("lambda", "mean", "mu", "rate"), _POSITIVE),)),
    "uniform": Family(_uniform, (Parameter(("low", "min", "a"), _ANY, 0), Parameter(("high", "max", "b"), _ANY, 1))),
    "normal": Family(
        _normal, (Parameter(("mu", "mean"), _ANY, 0), Parameter(("sigma2", "variance"), _POSITIVE, 1, _SD))
    ),
    "lognormal": Family(_lognormal, (Parameter(("mu",), _ANY, 0), Parameter(("sigma2",), _POSITIVE, 1, {"sigma": 2}))),
    "logistic": Family(
        _logistic, (Parameter(("location", "mu", "mean"), _ANY, 0), Parameter(("scale",), _POSITIVE, 1))
    ),
    "exponential": Family(
        lambda order, rate: _gamma(order, Fraction(1), rate),
        (Parameter(("rate", "lambda"), _POSITIVE, 1, {"mean": -1, "scale": -1}),),
    ),
    "gamma": Family(_gamma, (Parameter(("shape",), _POSITIVE), Parameter(("rate",), _POSITIVE, 1, {"scale": -1}))),
    "beta": Family(_beta, (Parameter(("alpha", "a"), _POSITIVE), Parameter(("beta", "b"), _POSITIVE))),
    "chi_squared": Family(lambda order, df: _gamma(order, df / 2, Fraction(1, 2)), (_DF,)),
    "student_t": Family(_student_t, (_DF,)),
    "f": Family(_f, (Parameter(("df1",), _POSITIVE), Parameter(("df2",), _POSITIVE))),
}
# Results name the distributions of their tests so.
FAMILIES = {**FAMILIES, "t": FAMILIES["student_t"], "F": FAMILIES["f"]}


def family_parameters(distribution: str, given: Mapping[str, float]) -> dict[str, Fraction]:
    """Every parameter of the family, under its first name."""
    parameters = FAMILIES[distribution].parameters
    known = [name for parameter in parameters for name in parameter.spellings]
    for name in given:
        if name not in known:
            message = f"The {distribution} distribution has no parameter '{name[:80]}'. {suggestion(name, known)}"
            raise InvalidRequest(message, field=f"parameters.{name[:80]}")
    return {parameter.names[0]: _value(distribution, parameter, given) for parameter in parameters}


def _value(distribution: str, parameter: Parameter, given: Mapping[str, float]) -> Fraction:
    names = [name for name in parameter.spellings if name in given]
    if len(names) > 1:
        raise InvalidRequest(f"{listing(names)} set the same parameter. Keep one.", field="parameters")
    if not names:
        if parameter.default is None:
            message = f"The {distribution} distribution needs '{parameter.names[0]}'. Add it to parameters."
            raise InvalidRequest(message, field="parameters")
        return Fraction(parameter.default)
    name = names[0]
    if not parameter.range.holds(given[name]):
        message = f"{name} is {given[name]:.15g}. Make it {parameter.range.description}."
        raise InvalidRequest(message, field=f"parameters.{name}")
    if given[name] and not 1e-60 < abs(given[name]) < 1e60:
        message = f"{name} is {given[name]:.15g}, too extreme to compute with. Rescale the variable."
        raise InvalidRequest(message, field=f"parameters.{name}")
    return Fraction(given[name]) ** parameter.powers.get(name, 1)
