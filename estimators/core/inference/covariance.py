"""Covariances, as ways to sum a model's scores. A model hands over `Scores`, and gets every kind."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.effects import count_parameters, loose_effects
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.conley import areas, cutoff_of, spatial_sums
from estimators.core.inference.cr2 import adjusted_scores
from estimators.core.inference.estimates import Estimates, matrix_root
from estimators.core.inference.few_clusters import few_cluster_notes, few_treated_notes
from estimators.core.inference.hac import bartlett_root, default_lags
from estimators.core.inference.jackknife import jackknife_changes
from estimators.core.inference.satterthwaite import Satterthwaite
from estimators.core.inference.scores import Scores
from estimators.core.records import VcovInfo
from estimators.core.spec import CLUSTERED, KERNELS, InferenceSpec, Vcov
from estimators.data.column import Column
from estimators.data.groups import Groups, combine
from estimators.errors import InvalidData, InvalidRequest, Unbatchable
from estimators.formula.design import Design
from estimators.notes import Note, counted
from estimators.runtime.threads import parallel_map, row_chunks

_FULL_LEVERAGE = 1 - 1e-9
# Conley's variance falls short by about the share of all pairs that it counts.
_WIDE_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Inference:
    """`factor` is the small-sample factor that a robust covariance includes."""

    estimates: Estimates
    info: VcovInfo
    notes: tuple[Note, ...]
    factor: float = 1.0


@dataclass(slots=True)
class _Meat:
    """`root` (..., r, m) is a root of the scores' covariance, in the whitened parameters and before `factor`."""

    root: Floats
    factor: float
    df: float
    blind: Floats | None = None
    lags: int | None = None
    satterthwaite: Satterthwaite | None = None
    notes: list[Note] = field(default_factory=list)


def choose_vcov(spec: InferenceSpec, design: Design, default: Vcov = "classical") -> Vcov:
    """The covariance asked for, or implied by clusters or sampling weights, or the model's default."""
    if spec.vcov is None and design.weight_type == "probability" and default == "classical":
        default = "robust"
    kind = spec.vcov or ("cluster" if design.clusters else default)
    if kind in CLUSTERED and not design.clusters:
        raise InvalidRequest(f"vcov '{kind}' needs cluster. Name its column.", field="cluster")
    if spec.hac_lags is not None and kind not in KERNELS:
        raise InvalidRequest("hac_lags needs vcov 'hac' or 'driscoll_kraay'. Set one, or remove it.", field="hac_lags")
    return kind


def infer(
    names: Sequence[str], values: Floats, scores: Scores, design: Design, kind: Vcov, lags: int | None = None
) -> Inference:
    """Estimates with the covariance `kind`. The design gives the weights, clusters, effects and order of the rows."""
    nobs, basis = design.nobs, scores.basis
    reference = basis * np.asarray(scores.sigma)[..., None, None]
    if kind == "classical":
        df = nobs - scores.parameters if scores.linear else math.inf
        return Inference(Estimates(names, values, reference, df), VcovInfo(type=kind, df=df), ())
    if kind == "cluster":
        meat = _clustered(scores, design)
    elif kind == "CR2":
        meat = _bias_reduced(scores, design)
    elif kind == "conley":
        meat = _conley(scores, design)
    elif kind == "cluster_jackknife":
        meat = _jackknife(scores, design)
    elif kind in KERNELS:
        meat = (_newey_west if kind == "hac" else _driscoll_kraay)(scores, design, lags)
    else:
        meat = _heteroskedastic(scores, design, kind)
    if not scores.corrected:
        meat.factor = 1.0
    if not scores.linear:
        # A sandwich does not move with the scale of the weights or of the outcome, so neither may its yardstick.
        unit = 1.0 if design.weights is None or design.weight_type == "frequency" else design.weights.mean(axis=-1)
        reference = reference * np.sqrt(np.asarray(unit * scores.outcome_unit))[..., None, None]
    # A perfect fit has a sigma of NaN, and no covariance of any kind.
    root = basis @ meat.root * (math.sqrt(meat.factor) + 0 * np.asarray(scores.sigma))[..., None, None]
    blind = None if meat.blind is None else reference @ meat.blind
    df = meat.df if scores.linear else math.inf
    clusters = {groups.name: groups.count for groups in design.clusters} if kind in CLUSTERED else None
    cutoff = cutoff_of(design) if kind == "conley" else None
    info = VcovInfo(type=kind, df=df, clusters=clusters, lags=meat.lags, cutoff_km=cutoff)
    estimates = Estimates(names, values, root, df, reference, blind, satterthwaite=meat.satterthwaite)
    return Inference(estimates, info, tuple(meat.notes), meat.factor)


def leverage(scores: Scores, design: Design) -> Floats:
    """(..., n): the diagonal of the hat matrix, one absorbed effect included. For frequency weights, of each copy."""
    view, whitener = scores.view, scores.whitener.swapaxes(-1, -2)

    def squares(chunk: tuple[int, int]) -> Floats:
        whitened = whitener @ view.block(slice(*chunk))
        return np.asarray(np.einsum("...ij,...ij->...j", whitened, whitened))

    values = np.concatenate(parallel_map(squares, row_chunks(view.rows), view.size), axis=-1)
    for effect in design.effects[:1]:
        values += 1 / effect.totals(design.weights)[effect.codes]
    if scores.trends is not None:
        values += scores.trends.leverage()
    return values if design.weights is None or design.weight_type == "frequency" else values * design.weights


def crosses_clusters(design: Design) -> bool:
    """Whether anything that is absorbed ties one cluster's rows to another's."""
    sloped = [design.effects[trend.effect] for trend in design.trends]
    return any(loose_effects(own, design.clusters) for own in (design.effects, *([effect] for effect in sloped)))


def cluster_factor(scores: Scores, design: Design) -> float:
    """G / (G - 1) with the smallest G, times (n - 1) / (n - k) in linear models.

    Effects nested in a cluster are left out of k: the clusters' own degrees of freedom already pay for them. Their
    slopes stay in, as in fixest.
    """
    fewest, parameters = min(groups.count for groups in design.clusters), scores.parameters
    if scores.linear and design.effects:
        loose = loose_effects(design.effects, design.clusters)
        if len(loose) < len(design.effects):
            slopes = 0 if scores.trends is None else scores.trends.parameters
            parameters = scores.basis.shape[-1] + max(count_parameters(loose), 1) + slopes
    return fewest / (fewest - 1) * _shortfall(scores, design.nobs, parameters)


def _shortfall(scores: Scores, nobs: int, parameters: int) -> float:
    return (nobs - 1) / (nobs - parameters) if scores.linear else 1.0


def _whitened_root(scores: Scores, view: View, scale: Floats | None = None) -> Floats:
    root: Floats = scores.whitener.swapaxes(-1, -2) @ triangle(view, scale)
    return root


def _row_factor(scores: Scores, nobs: int) -> float:
    return nobs / (nobs - (scores.parameters if scores.linear else 1))


def _heteroskedastic(scores: Scores, design: Design, kind: Vcov) -> _Meat:
    nobs, weights = design.nobs, design.weights
    scale = scores.weighted(np.sqrt(weights) if weights is not None and design.weight_type == "frequency" else weights)
    factor, blind, notes = _row_factor(scores, nobs) if kind in ("robust", "HC1") else 1.0, None, []
    if kind in ("HC2", "HC3"):
        if len(design.effects) > 1:
            raise InvalidRequest(
                f"{kind} needs exact leverage, which more than one absorbed effect rules out. "
                "Use HC1 or cluster, or enter the smaller effects with C().",
                field="vcov",
            )
        hat = leverage(scores, design)
        full = hat > _FULL_LEVERAGE
        scale = scale / np.where(full, np.inf, 1 - hat) ** (0.5 if kind == "HC2" else 1)
        if full.any():
            if full.ndim > 1:
                raise Unbatchable
            rows = np.flatnonzero(full)
            blind = scores.whitener.T @ scores.view.block(rows) * (1 if weights is None else np.sqrt(weights[rows]))
            message = (
                f"{counted(len(rows), 'row')} of leverage one (the first is row {design.sample.first_row(full)}): "
                f"{kind} has no error for what rests on them."
            )
            notes.append(Note("full_leverage", message))
    return _Meat(_whitened_root(scores, scores.view, scale), factor, nobs - scores.parameters, blind, notes=notes)


def _clustered(scores: Scores, design: Design) -> _Meat:
    """Several clusters add up by inclusion and exclusion (Cameron, Gelbach and Miller, 2011)."""
    clusters, multipliers = design.clusters, scores.weighted(design.weights)
    subsets = [subset for size in (1, 2, 3) for subset in itertools.combinations(clusters, size)]
    roots = [_whitened_root(scores, View.of(scores.view.group_sums(combine(part), multipliers))) for part in subsets]
    fewest = min(clusters, key=lambda groups: groups.count)
    meat = _Meat(roots[0], cluster_factor(scores, design), fewest.count - 1)
    meat.notes += few_cluster_notes(design, remedies=scores.refit is not None)
    if len(clusters) > 1 and scores.basis.shape[-1]:
        signed = [
            (-1) ** (len(part) + 1) * root @ root.swapaxes(-1, -2) for part, root in zip(subsets, roots, strict=True)
        ]
        meat.root, repairs = _repaired(np.sum(signed, axis=0), np.abs(signed).max(axis=(0, -1, -2)), "multiway")
        meat.notes += repairs
    return meat


def _repaired(total: Floats, size: Floats, kind: str) -> tuple[Floats, list[Note]]:
    """A root of a sum that may be indefinite, and whose terms are of this `size`.

    Whitened parameters are the same in any units, and so is the repair. fixest clips in the user's own units.
    """
    spectrum, rounding = np.linalg.eigvalsh(total), 1e-12 * size[..., None]
    negative = (spectrum < -rounding).any(axis=-1)
    if negative.any() and negative.ndim:
        raise Unbatchable
    root = matrix_root(total) * (spectrum > rounding)[..., None, :]
    message = f"The {kind} covariance had negative eigenvalues, which were set to zero."
    return root, [Note("covariance_repaired", message)] if negative.any() else []


def _conley(scores: Scores, design: Design) -> _Meat:
    sums = spatial_sums(scores, design)
    root, notes = _repaired(sums.pairs, sums.own.max(axis=(-1, -2), initial=0), "spatial")
    if sums.share > _WIDE_SHARE:
        message = (
            f"{sums.share:.0%} of all pairs of rows lie within {cutoff_of(design):g} km. As with few clusters, the "
            "errors then tend to be too small, and they reach zero once all pairs do. Compare with a shorter cutoff_km."
        )
        notes.append(Note("wide_cutoff", message))
    notes += few_treated_notes(replace(design, clusters=(areas(design),)))
    return _Meat(root, _row_factor(scores, design.nobs), design.nobs - scores.parameters, notes=notes)


def _bias_reduced(scores: Scores, design: Design) -> _Meat:
    clusters = _only_cluster(design, "CR2")
    sums, degrees = adjusted_scores(scores, design)
    root = triangle(View.of(sums))
    return _Meat(root, 1.0, clusters.count - 1, satterthwaite=degrees, notes=few_treated_notes(design))


def _only_cluster(design: Design, kind: Vcov) -> Groups:
    if len(design.clusters) > 1:
        raise InvalidRequest(f"vcov '{kind}' takes one cluster. Name one.", field="cluster")
    return design.clusters[0]


def _jackknife(scores: Scores, design: Design) -> _Meat:
    count = _only_cluster(design, "cluster_jackknife").count
    if design.exogenous == design.regressors and not crosses_clusters(design):
        changes, blind = jackknife_changes(scores, design)
    elif scores.refit is not None:
        changes, blind = scores.refit()
    else:
        raise InvalidRequest("This model has no vcov 'cluster_jackknife'. Use 'cluster'.", field="vcov")
    notes = few_treated_notes(design)
    return _Meat(triangle(View.of(changes)), (count - 1) / count, count - 1, blind, notes=notes)


def _newey_west(scores: Scores, design: Design, lags: int | None) -> _Meat:
    if design.weight_type == "frequency":
        raise InvalidRequest(
            "Frequency weights repeat a row in its period, which vcov 'hac' cannot order. Use another weight_type.",
            field="weight_type",
        )
    timeline, nobs = design.sample.timeline, design.nobs
    if lags is None:
        lags = default_lags(nobs if timeline.entities is None else _period_groups(design)[0].count)
    _check_lags(lags, int(np.ptp(timeline.periods)) + 1)
    keys = timeline.keys(lags + 1)
    _check_pairs(lags, keys, timeline.order)
    root = bartlett_root(scores.view, scores.weighted(design.weights), keys, timeline.order, lags)
    return _Meat(scores.whitener.mT @ root, _row_factor(scores, nobs), nobs - scores.parameters, lags=lags)


def _driscoll_kraay(scores: Scores, design: Design, lags: int | None) -> _Meat:
    time = design.sample.spec.time
    if time is None:
        raise InvalidRequest("vcov 'driscoll_kraay' sums by period. Name the time column.", field="time")
    periods, keys = _period_groups(design)
    count = periods.count
    if count < 2:
        raise InvalidData(f"'{time}' has one period in the rows used. Choose another vcov.", field="vcov", column=time)
    lags = default_lags(count) if lags is None else lags
    _check_lags(lags, int(np.ptp(keys)) + 1)
    _check_pairs(lags, keys, np.arange(count))
    by_period = View.of(scores.view.group_sums(periods, scores.weighted(design.weights)))
    root = bartlett_root(by_period, None, keys, np.arange(count), lags)
    factor = count / (count - 1) * _shortfall(scores, design.nobs, scores.parameters)
    return _Meat(scores.whitener.mT @ root, factor, count - 1, lags=lags)


def _period_groups(design: Design) -> tuple[Groups, Ints]:
    periods = design.sample.timeline.periods
    groups = Groups.of("period", Column("number", periods.astype(np.float64)))
    return groups, periods[groups.examples]


def _check_lags(lags: int, span: int) -> None:
    if lags >= span:
        raise InvalidData(
            f"The kernel has {counted(lags, 'lag')}, but the rows span {counted(span, 'period')}. "
            f"Set hac_lags to {span - 1} or less.",
            field="hac_lags",
        )


def _check_pairs(lags: int, keys: Ints, order: Ints) -> None:
    """Months written as counts of days would pair no rows, and pass off errors that ignore serial correlation."""
    if lags and not any((np.diff(keys[rows]) <= lags).any() for rows in (order[:64], order)):
        raise InvalidData(
            f"No two rows of a series lie within {counted(lags, 'period')} of each other, so the kernel has nothing to "
            "pair. If each observed period follows the one before, set frequency to 'consecutive'; or raise hac_lags.",
            field="time",
        )
