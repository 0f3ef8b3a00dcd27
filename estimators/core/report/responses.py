"""How a model's mean follows from its linear index. Each response has a name, so that a stored model is plain data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.data.column import Column
from estimators.formula.encoding import Encoding
from estimators.formula.syntax import Node

ResponseName: TypeAlias = Literal[
    "identity", "logistic", "normal", "exponential", "ordered_logistic", "ordered_normal", "multinomial"
]
# Gives an expression in each of the rows at hand.
Reader: TypeAlias = Callable[[Node], Floats | float]
ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Response(NamedTuple):
    """The mean, and its first two derivatives in the index.

    `ancillary` has, for each further parameter that moves the mean, the derivatives in it of the mean and the slope.
    """

    mean: Floats
    slope: Floats
    bend: Floats
    ancillary: Mapping[int, tuple[Floats, Floats]] = {}


def identity(index: Floats) -> Response:
    return Response(index, np.ones(()), np.zeros(()))


def logistic(index: Floats) -> Response:
    odds = np.exp(-np.abs(index))
    larger = 1 / (1 + odds)
    mean, density = larger * np.maximum(odds, index > 0), odds * larger * larger
    return Response(mean, density, density * (1 - 2 * mean))


def normal(index: Floats) -> Response:
    density = np.exp(-0.5 * index * index) / ROOT_TWO_PI
    return Response(special.ndtr(index), density, -index * density)


def exponential(index: Floats) -> Response:
    mean = np.exp(index)
    return Response(mean, mean, mean)


def _ordered(distribution: Callable[[Floats], Response], cuts: Floats, outcome: int, index: Floats) -> Response:
    """F(upper cut - index) - F(lower cut - index). In the right tail it is taken from 1 - F, to keep its digits."""
    edges = {cut: sign for cut, sign in ((outcome, 1), (outcome - 1, -1)) if 0 <= cut < len(cuts)}
    side = np.where(index < cuts[list(edges)].mean(), -1.0, 1.0) if len(edges) > 1 else edges[min(edges)]
    parts = {cut: distribution(side * (cuts[cut] - index)) for cut in edges}
    ancillary = {cut: (sign * parts[cut].slope, -sign * side * parts[cut].bend) for cut, sign in edges.items()}
    mean = np.asarray(sum(sign * side * parts[cut].mean for cut, sign in edges.items()))
    # The index moves both edges against the cuts.
    slope, bend = (-np.sum(derivatives, axis=0) for derivatives in zip(*ancillary.values(), strict=True))
    return Response(mean, slope, bend, ancillary)


@dataclass(frozen=True, slots=True)
class Choice:
    """The multinomial probability of one `outcome`. The indices and the derivatives are (J, n), a row an outcome."""

    outcome: int

    def __call__(self, indices: Floats) -> Response:
        return self.among(special.softmax(indices, axis=0))

    def among(self, probabilities: Floats) -> Response:
        own = probabilities[self.outcome]
        slope = -own * probabilities
        # The sum of the others keeps the digits that one less its own would lose.
        slope[self.outcome] = 0
        slope[self.outcome] = -slope.sum(axis=0)
        return Response(own, slope, slope * (1 - 2 * probabilities))


SINGLE = {"identity": identity, "logistic": logistic, "normal": normal, "exponential": exponential}


@dataclass(frozen=True)
class Mean:
    """A `response` to the columns of `encoding` and any `offset`.

    With several `outcomes`, it is the probability of each, and the cuts between them follow the slopes among the
    estimates. A multinomial has instead the coefficients of each outcome but the `reference`. With a `group`, it is
    the probability that a row is the one chosen among those of its group.
    """

    encoding: Encoding
    response: ResponseName = "identity"
    offset: Node | None = None
    outcomes: Column | None = None
    reference: int | None = None
    group: tuple[Node, ...] | None = None

    @property
    def linear(self) -> bool:
        return self.response == "identity"

    @property
    def is_probability(self) -> bool:
        """Whether its interval comes from the log odds, as it need not rise or fall with the index."""
        return self.outcomes is not None

    @property
    def limits(self) -> tuple[Node, ...]:
        """What the response reads from a row beside the index."""
        return ()

    @property
    def parameters(self) -> int:
        """How many of the estimates it depends on."""
        if self.outcomes is not None and self.reference is not None:
            return len(self.encoding.columns) * (len(self.outcomes.values) - 1)
        return len(self.encoding.columns) + (0 if self.outcomes is None else len(self.outcomes.values) - 1)

    @property
    def inputs(self) -> tuple[Node, ...]:
        offset = [] if self.offset is None else [self.offset]
        return (*(factor.node for factor in self.encoding.factors), *offset, *(self.group or ()), *self.limits)

    def coefficients(self, values: Floats) -> Floats:
        """Of the columns in the index, (k,), or in a multinomial's index for each outcome, (J, k)."""
        count = len(self.encoding.columns)
        if self.reference is None:
            return values[:count]
        return np.insert(values[: self.parameters].reshape(-1, count), self.reference, 0, axis=0)

    def responses(self, values: Floats, read: Reader | None = None) -> list[Callable[[Floats], Response]]:
        """A function of the index for each outcome, at the estimates `values`. `read` gives any `limits`."""
        if self.outcomes is not None and self.reference is not None:
            return [Choice(outcome) for outcome in range(len(self.outcomes.values))]
        function = SINGLE[self.response.removeprefix("ordered_")]
        if self.outcomes is None:
            return [function]
        cuts = values[len(self.encoding.columns) : self.parameters]
        return [partial(_ordered, function, cuts, outcome) for outcome in range(len(cuts) + 1)]
