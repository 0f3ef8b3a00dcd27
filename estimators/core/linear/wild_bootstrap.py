"""The wild cluster bootstrap with the null imposed, in score form (Roodman, MacKinnon, Nielsen and Webb, 2019).

With the null `distance` below the estimate, the restricted residuals are linear in that distance. So are each draw's
numerator and cluster scores, and five numbers a draw give its t statistic under any null, with no pass over the rows.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Absorber
from estimators.core.algebra.effects import CrossTable, loose_effects
from estimators.core.algebra.schur import Matrix
from estimators.core.inference.covariance import crosses_clusters
from estimators.core.inference.estimates import Estimates
from estimators.core.linear.fit import LinearFit
from estimators.core.records import Alternative, BootstrapInference
from estimators.core.report.fit import BootstrapInfo, Bootstrapped
from estimators.core.spec import Bootstrap, check_choice
from estimators.data.groups import Groups
from estimators.errors import InvalidRequest, LimitExceeded, UnknownColumn, listing, suggestion
from estimators.formula.encoding import INTERCEPT
from estimators.formula.syntax import as_names
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In2, kernel

_WEIGHTS = {"rademacher": np.array([1.0, -1.0]), "webb": np.sqrt([0.5, 1, 1.5] * 2) * [1, 1, 1, -1, -1, -1]}
_SIDES = {"two_sided": 0, "greater": 1, "less": -1}
_MOST_CROSSED_CLUSTERS = 2_000
_BLOCK_CELLS = 250_000


@dataclass(frozen=True, slots=True)
class _Term:
    """One coefficient's pieces. The leading axis of two is the part that is fixed, and the part per unit of distance.

    `scores` (2, G) are the clusters' shares of the estimate, and `sums` (2, r, G) their whitened scores. Refitting
    takes `loadings` (G, r) times those sums out of each cluster's score, and `crossed` (2, G, G) through the effects.
    """

    scores: Floats
    sums: Floats
    loadings: Floats
    crossed: Floats | None

    def moments(self, signs: Floats) -> Floats:
        """(5, draws): the numerator's two coefficients in the distance, and the squared denominator's three."""
        refitted = self.scores[:, :, None] * signs - self.loadings @ (self.sums @ signs)
        fixed, moving = refitted if self.crossed is None else refitted - self.crossed @ signs
        products = (np.einsum("gd,gd->d", *pair) for pair in ((fixed, fixed), (fixed, 2 * moving), (moving, moving)))
        return np.array([*(self.scores @ signs), *products])


def wild_bootstrap(
    fit: LinearFit,
    estimates: Estimates,
    options: Bootstrap,
    level: float,
    alternative: Alternative,
    combinations: Floats | None = None,
) -> Bootstrapped:
    """An entry for each of the estimates, None where it was not asked for. A draw that ties counts as extreme.

    The estimates are the fit's coefficients, or the `combinations` (q, k) of them.
    """
    design = fit.design
    design.sample.table.require_single()
    if len(design.clusters) != 1:
        raise InvalidRequest("The bootstrap needs exactly one cluster column. Name it in cluster.", field="bootstrap")
    if design.exogenous < design.regressors:
        raise InvalidRequest("The bootstrap is for models without instruments. Remove it.", field="bootstrap")
    if design.trends and crosses_clusters(design):
        raise InvalidRequest(
            "Beside absorbed slopes, the wild bootstrap needs every effect within a cluster. Enter the others as "
            "terms, as in C(year), or set its type to 'pairs'.",
            field="bootstrap",
        )
    clusters, info = design.clusters[0], _plan(options, design.clusters[0].count)
    wanted = _positions(estimates.names, design.encoding.families, options)
    usable = [position for position in wanted if np.isfinite(estimates.std_errors[position])]
    check_size(len(usable), 5 * info.draws + 3 * clusters.count * len(fit.solution.kept))
    directions = fit.solution.basis if combinations is None else combinations @ fit.solution.basis
    terms = list(_terms(fit, directions[usable], clusters))
    blocks = [[term.moments(signs) for term in terms] for signs in _signs(info, clusters.count)]
    entries: list[BootstrapInference | None] = [None] * len(estimates.names)
    for position in wanted:
        entries[position] = BootstrapInference(p_value=np.nan, conf_low=np.nan, conf_high=np.nan)
    unbounded = []
    for position, term, parts in zip(usable, terms, zip(*blocks, strict=True), strict=True):
        check_deadline()
        moments, estimate = np.concatenate(parts, axis=1), float(estimates.values[position])
        error = float(np.linalg.norm(term.scores[0]))
        low, high = (estimate - _boundary(moments, error, 1 - level, side) for side in (1.0, -1.0))
        p_value = _share_as_extreme(moments, error, estimate, _SIDES[alternative])
        entries[position] = BootstrapInference(p_value=p_value, conf_low=low, conf_high=high)
        unbounded += [estimates.names[position]] * (not np.isfinite(high - low))
    message = f"The bootstrap interval of {listing(unbounded)} is unbounded. With so few clusters, try weights 'webb'."
    return Bootstrapped(entries, info, [Note("unbounded_interval", message)] if unbounded else [])


def _plan(options: Bootstrap, clusters: int) -> BootstrapInfo:
    for name in options:
        check_choice("bootstrap", name, Bootstrap.__annotations__)
    draws, weights = options.get("draws", 9999), options.get("weights", "rademacher")
    check_choice("bootstrap.weights", weights, _WEIGHTS)
    enumerated = weights == "rademacher" and clusters < 31 and 2**clusters <= draws
    seed = options["seed"] if "seed" in options else secrets.randbelow(2**32)
    return BootstrapInfo(draws=2**clusters if enumerated else draws, seed=seed, weights=weights, enumerated=enumerated)


def _positions(names: Sequence[str], families: Mapping[str, list[str]], options: Bootstrap) -> list[int]:
    if "terms" not in options:
        return [position for position, name in enumerate(names) if name != INTERCEPT]
    wanted: set[str] = set()
    for typed in as_names(options["terms"]):
        name = next((form for form in (typed, "".join(typed.split())) if form in names or form in families), None)
        if name is None:
            raise UnknownColumn(f"The model has no term '{typed}'. {suggestion(typed, names)}", field="bootstrap.terms")
        wanted.update([name] if name in names else families[name])
    return [position for position, name in enumerate(names) if name in wanted]


def _signs(info: BootstrapInfo, clusters: int) -> Iterator[Floats]:
    """The draws, (G, some) at a time."""
    generator, values = np.random.default_rng(info.seed), _WEIGHTS[str(info.weights)]
    step = _BLOCK_CELLS // clusters + 1
    for start in range(0, info.draws, step):
        check_deadline()
        draws = np.arange(start, min(start + step, info.draws))
        if info.enumerated:
            yield values[draws >> np.arange(clusters)[:, None] & 1]
        else:
            yield values[generator.integers(len(values), size=(clusters, len(draws)), dtype=np.uint8)]


def _terms(fit: LinearFit, directions: Floats, clusters: Groups) -> Iterator[_Term]:
    solution, weights = fit.solution, 1.0 if fit.design.weights is None else fit.design.weights
    view, whitener = solution.instruments, solution.whitener
    fixed = whitener.T @ view.group_sums(clusters, weights * solution.residuals)
    crossing = (
        _Crossing(fit.absorber, clusters) if fit.absorber and loose_effects(fit.design.effects, [clusters]) else None
    )
    residual_totals = crossing and crossing.totals(weights * solution.residuals)
    for direction in directions:
        check_deadline()
        # The estimate is this combination of the outcome; over its squared length, it is the regressor net of the rest.
        influence, length = weights * view.combination(whitener @ direction), direction @ direction
        loadings = whitener.T @ view.group_sums(clusters, influence)
        sums, crossed = np.array([fixed, loadings / length]), None
        if crossing and residual_totals:
            totals = crossing.totals(influence)
            crossed = np.array([_overlap(totals, residual_totals), _overlap(totals, totals) / length])
        yield _Term(direction @ sums, sums, loadings.T, crossed)


@dataclass(frozen=True, slots=True)
class _Totals:
    """A column's weighted sums by level and cluster, and the effects fitted to each cluster's part of that column."""

    largest: Matrix
    largest_means: Matrix
    others: Floats
    other_effects: Floats


class _Crossing:
    """Effects that cross clusters: flipping a cluster's signs moves them, and so the other clusters' residuals."""

    def __init__(self, absorber: Absorber, clusters: Groups) -> None:
        if clusters.count > _MOST_CROSSED_CLUSTERS:
            raise LimitExceeded(
                f"With effects that cross clusters, the bootstrap has a limit of {_MOST_CROSSED_CLUSTERS:,} clusters. "
                "So many clusters need no bootstrap; or enter those effects with C().",
                field="bootstrap",
            )
        effects = absorber.effects
        check_size(clusters.count, sum(effect.count for effect in effects.others))
        self._absorber, self._clusters = absorber, clusters
        self._tables = [CrossTable(effect, clusters) for effect in (effects.largest, *effects.others)]

    def totals(self, weighted: Floats) -> _Totals:
        absorber = self._absorber
        largest, *rest = (table.matrix(weighted) for table in self._tables)
        means = sparse.diags_array(1 / absorber.sizes) @ largest
        if not rest:
            return _Totals(largest, means, *np.zeros((2, 0, self._clusters.count)))
        others = np.asarray(sparse.vstack(rest).toarray() - absorber.cross.T @ means)
        squares = weighted**2 if absorber.weights is None else weighted**2 / absorber.weights
        return _Totals(largest, means, others, absorber.schur.solve(others, np.sqrt(self._clusters.totals(squares))))


def _overlap(first: _Totals, second: _Totals) -> Floats:
    """(G, G): each cluster's part of the first column, against the effects fitted to each one's part of the second."""
    return np.asarray((first.largest.T @ second.largest_means).toarray() + first.others.T @ second.other_effects)


@kernel
def _share_as_extreme(moments: In2, error: float, distance: float, side: int) -> float:
    observed = distance / error
    slack, count = 1e-9 * abs(observed), 0
    for draw in range(moments.shape[1]):
        spread = moments[2, draw] + distance * (moments[3, draw] + distance * moments[4, draw])
        statistic = (moments[0, draw] + distance * moments[1, draw]) / np.sqrt(max(spread, 0.0))
        excess = side * (statistic - observed) if side else abs(statistic) - abs(observed)
        count += not excess < -slack
    return count / moments.shape[1]


@kernel
def _boundary(moments: In2, error: float, size: float, side: float) -> float:
    """The distance, on one side, at which the two-sided test starts to reject. Infinite if it never does."""
    inside, outside = 0.0, side * error
    # 1 - 0.95 is a little over 0.05 in binary, and 1 - 0.9 a little under 0.1.
    size += 1e-12
    while _share_as_extreme(moments, error, outside, 0) > size:
        inside, outside = outside, 1.5 * outside
        if abs(outside) > 1e4 * error:
            return side * np.inf
    for _ in range(40):
        middle = (inside + outside) / 2
        if _share_as_extreme(moments, error, middle, 0) > size:
            inside = middle
        else:
            outside = middle
    return inside
