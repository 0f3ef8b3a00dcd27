"""The draws of the pairs bootstrap, as units of work. Each has its own stream, keyed by the seed and its number."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.pairs.resampling import Resampling
from estimators.core.pairs.summary import Address, row_estimates, with_pairs
from estimators.core.report.fit import Fit
from estimators.core.stacking import ends_the_call, fit_together
from estimators.data.subtables import excerpt
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidRequest, LimitExceeded
from estimators.runtime.budget import check_size, current_budget, within
from estimators.runtime.units import loader_of, run_all

DEFAULT_DRAWS = 999
_STACK_ROWS, _MOST_STACKED, _FEWEST_UNITS = 2**16, 256, 16
# What a draw need not compute.
_UNUSED = ("bootstrap", "include", "keep", "on_invalid", "predict")


def is_pairs(options: Mapping[str, Any]) -> bool:
    return (options.get("bootstrap") or {}).get("type") == "pairs"


def pairs_bootstrap(function: Callable[..., Any], table: Table, options: Mapping[str, Any]) -> Any:
    """The estimator's result, with `bootstrap` in each of its rows."""
    table.require_single()
    draws = PairsDraws(function, table, options)
    result, resampled = draws.fit()
    # A window cannot be sent to another process.
    budget = current_budget() if table.window is None else replace(current_budget(), threads=1)
    with within(budget):
        values = np.concatenate(run_all(draws, loader_of(function)))
    return with_pairs(result, values, draws.seed, resampled, options.get("level", 0.95))


@dataclass(frozen=True)
class _Original:
    """What the draws need of the fit. `estimates` has its rows, and `terms` the parameters that it estimated."""

    resampling: Resampling
    options: Mapping[str, Any]
    estimates: Mapping[Address, Floats]
    terms: frozenset[str]
    families: Mapping[str, Sequence[str]]
    slopes: frozenset[str]
    separable: bool


class PairsDraws:
    def __init__(self, function: Callable[..., Any], table: Table, options: Mapping[str, Any]) -> None:
        own = options["bootstrap"]
        for name in own.keys() - {"type", "draws", "seed"}:
            raise InvalidRequest(f"The pairs bootstrap takes no '{name}'. Remove it.", field=f"bootstrap.{name}")
        self.total: int = own.get("draws", DEFAULT_DRAWS)
        if self.total < 2:
            raise InvalidRequest("The pairs bootstrap needs two draws or more.", field="bootstrap.draws")
        self.seed: int = own["seed"] if "seed" in own else secrets.randbelow(2**32)
        self._function = function
        self._table = table
        self._options = {**options, "bootstrap": {**own, "seed": self.seed}}
        self._step = max(min(_STACK_ROWS // max(table.rows, 1), _MOST_STACKED, self.total // _FEWEST_UNITS), 1)
        self._token = secrets.token_hex(16)
        self._original: _Original | None = None

    def fit(self) -> tuple[Any, str]:
        """The result without the bootstrap, and the name of what is drawn. Raises if the model cannot be resampled."""
        result = self._function(self._table, **{**self._options, "bootstrap": None})
        self._original = self._checked(result)
        return result, self._original.resampling.name

    def cut(self, start: int, count: int) -> int:
        return min(start + max(count // self._step, 1) * self._step, self.total)

    def rows(self, start: int, stop: int) -> int:
        return (stop - start) * self._table.rows

    def run(self, start: int, stop: int) -> Floats:
        """(stop - start, q)."""
        if self._original is None:
            self._original = self._checked(self._function(self._table, **self._plain_options))
        original = self._original
        values = np.full((stop - start, len(original.estimates)), np.nan)

        def attempt(numbers: Ints) -> Floats:
            return self._refitted(original, [self._counts(original, number) for number in numbers.tolist()])

        for first in range(start, stop, self._step):
            for numbers, found in fit_together(np.arange(first, min(first + self._step, stop)), attempt):
                if isinstance(found, LimitExceeded):
                    raise found
                if not isinstance(found, EstimandError):
                    values[numbers - start] = found
        return values

    def portable(self, start: int, stop: int, every_column: bool) -> Callable[[], Floats]:
        options = {**self._plain_options, "bootstrap": self._options["bootstrap"]}
        table = excerpt(self._table, None, None if every_column else options)
        return partial(_run_elsewhere, self._token, self._function, table, options, start, stop)

    @property
    def _plain_options(self) -> dict[str, Any]:
        return {name: value for name, value in self._options.items() if name not in _UNUSED}

    def _checked(self, result: Any) -> _Original:
        fit: Fit | None = getattr(result, "source", None)
        if fit is None:
            raise InvalidRequest("This analysis has no estimates to bootstrap. Remove it.", field="bootstrap")
        if fit.no_resampling is not None:
            raise InvalidRequest(fit.no_resampling, field="bootstrap")
        resampling = Resampling(self._table, self._options, fit.whole_sample or fit.design.sample)
        estimates = row_estimates(result)
        check_size(len(estimates), self.total)
        slopes = frozenset(fit.estimates.names[place] for place in fit.slopes)
        options = {**self._plain_options, **fit.draw_options, **resampling.fields}
        original = _Original(resampling, options, estimates, _estimated(fit), fit.families, slopes, fit.separable)
        self._require_same_model(original)
        # Weights differ among the draws, which then cannot share a stack.
        return (self._weighted(original) or original) if self._table.rows > _STACK_ROWS // 2 else original

    def _weighted(self, original: _Original) -> _Original | None:
        """The model with frequency weights for repeated rows, if it takes them and a draw shows them to be the same."""
        if (resampling := original.resampling.by_weights()) is None:
            return None
        options = {**original.options, **resampling.fields, "weight_type": "frequency"}
        weighted, counts = replace(original, resampling=resampling, options=options), [self._counts(original, 0)]
        try:
            same = _agree(self._refitted(weighted, counts), self._refitted(original, counts))
        except EstimandError as error:
            if ends_the_call(error):
                raise
            return None
        return weighted if same else None

    def _counts(self, original: _Original, number: int) -> Ints:
        stream = np.random.SeedSequence(self.seed, spawn_key=(number,))
        return original.resampling.draw(np.random.Generator(np.random.SFC64(stream)))

    def _require_same_model(self, original: _Original) -> None:
        """Drawing each unit once must give the fit back. It does not where the model reaches across the units."""
        wanted = np.array(list(original.estimates.values()), dtype=np.float64)
        try:
            found, cause = self._refitted(original, [original.resampling.each_once()]), ""
        except EstimandError as error:
            if ends_the_call(error) or isinstance(error, LimitExceeded):
                raise
            if isinstance(error, InvalidRequest):
                raise InvalidRequest(
                    f"The pairs bootstrap cannot refit this. {error.message}", field="bootstrap"
                ) from None
            found, cause = np.full(len(wanted), np.nan), f" {error.message}"
        if not _agree(found, wanted):
            raise InvalidRequest(
                f"The pairs bootstrap draws {original.resampling.name!r} apart, and this model reaches from one to "
                f"another, as lags do. Name the panel's entity, or use another vcov.{cause}",
                field="bootstrap",
            )

    def _refitted(self, original: _Original, counts: Sequence[Ints]) -> Floats:
        result = self._function(original.resampling.table(counts), **original.options)
        found, comparable = row_estimates(result), _comparable(original, _estimated(result.source))
        absent = np.full(len(counts), np.nan)
        columns = [found.get(address, absent) if comparable(address) else absent for address in original.estimates]
        return np.stack([np.broadcast_to(column, absent.shape) for column in columns], axis=-1)


def _agree(found: Floats, wanted: Floats) -> bool:
    scale = np.nanmax(np.abs(wanted), initial=0)
    return bool(np.isclose(found, wanted, rtol=1e-5, atol=1e-9 * scale, equal_nan=True).all())


def _estimated(fit: Fit) -> frozenset[str]:
    names = fit.estimates.names
    return frozenset(names[place] for place in fit.estimates.estimated(range(len(names))))


def _comparable(original: _Original, terms: frozenset[str]) -> Callable[[Address], bool]:
    """Which rows of a draw that estimated these terms mean what the fit's do.

    A lost term moves into the others. But where a category has lost a level, its remaining dummies span the same
    effects, and the slopes that have no part in them stand.
    """
    lost = original.terms ^ terms
    if not lost or original.separable:
        return lambda _: True
    families = {family: names for family, names in original.families.items() if lost.intersection(names)}
    factors = {factor for family in families for factor in family.split(":")}
    only_levels = lost <= {name for names in families.values() for name in names}

    def stands(address: Address) -> bool:
        term = address.keys[0]
        return term in original.slopes and factors.isdisjoint(part.partition("[")[0] for part in term.split(":"))

    return lambda address: only_levels and stands(address)


# In a helper process: the last bootstrap, whose fit the next run of its draws need not repeat.
_LAST: dict[str, PairsDraws] = {}


def _run_elsewhere(
    token: str, function: Callable[..., Any], table: Table, options: Mapping[str, Any], start: int, stop: int
) -> Floats:
    draws = _LAST.pop(token, None) or PairsDraws(function, table, options)
    _LAST.clear()
    values = draws.run(start, stop)
    _LAST[token] = draws
    return values
