"""Tests of whether the entities' effects are correlated with the terms."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Lengths
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import chi_squared_test, f_test
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import fit_linear
from estimators.core.records import Detail, Key, Lead, Listing, Number, Prose, Silent, Test
from estimators.data.table import Table
from estimators.errors import NotIdentified
from estimators.notes import Note
from estimators.panel.fixed import FixedEffectsResult, within_result
from estimators.panel.random import RandomEffectsResult, RandomFit, fit_random, random_result
from estimators.panel.structure import Panel, TransformSpec
from estimators.panel.variation import PanelDescription
from estimators.runtime.budget import check_size

_NULL = "the effects are uncorrelated with the terms"


@dataclass(frozen=True, slots=True, kw_only=True)
class HausmanContrast:
    """A term that both models estimate."""

    term: Key[str]
    fixed_effects: Number
    random_effects: Number
    difference: Number


@dataclass(frozen=True, kw_only=True)
class HausmanResult(Result):
    """Both fits, and the tests between them."""

    main_part = "contrasts"

    method: str
    nobs: int
    reading: Lead[Prose] | None
    tests: Silent[Mapping[str, Test]]
    contrasts: Listing[HausmanContrast]
    panel: PanelDescription
    fixed_effects: Detail[FixedEffectsResult]
    random_effects: Detail[RandomEffectsResult]
    notes: Sequence[Note]


@estimator(TransformSpec)
def hausman(table: Table, spec: TransformSpec) -> HausmanResult:
    """Hausman's (1978) contrast of the classical fits, chi-squared(q), and Mundlak's (1978) test, F(q, G - 1).

    Both cover the q terms that vary across entities and over time. Mundlak's adds their entity means to the pooled
    regression, and is always clustered: by `cluster`, or else by entity.
    """
    spec = clustered_by_entity(spec)
    random = fit_random(table, spec)
    within = Panel(random.within.design, random.panel.entities, random.panel.periods)
    compared = _compared(within, random)
    fixed, efficient = _classical_estimates(random, compared)
    contrast, contrast_notes = _contrast(fixed, efficient)
    mundlak, mundlak_notes = _mundlak(random, compared)
    random_effects = random_result(random, spec)
    return HausmanResult(
        method="hausman",
        nobs=random_effects.nobs,
        reading=None if table.skips_details() else _reading(contrast, mundlak, 1 - spec.level),
        tests={"hausman": contrast, "mundlak": mundlak},
        contrasts=Listing(
            HausmanContrast,
            term=fixed.names,
            fixed_effects=fixed.values,
            random_effects=efficient.values,
            difference=fixed.values - efficient.values,
        ),
        panel=random_effects.panel,
        fixed_effects=within_result(within, random.within, spec),
        random_effects=random_effects,
        notes=tuple(dict.fromkeys((*random_effects.notes, *contrast_notes, *mundlak_notes))),
    )


def _compared(within: Panel, random: RandomFit) -> list[int]:
    """Positions in the within fit of the terms that are left once the effects and the period terms are taken out."""
    positions = range(within.design.regressors)
    common = [position for position in positions if within.constant_within(within.periods, position)]
    order = [*common, *(position for position in positions if position not in common)]
    compared = [order[kept] for kept in random.within.factored.reduce(order).kept if kept >= len(common)]
    if not compared:
        raise NotIdentified(
            f"No term varies across both '{within.entities.name}' and '{within.periods.name}', so the two models have "
            "nothing to disagree on. Add one that does.",
            field="formula",
        )
    return compared


def _classical_estimates(random: RandomFit, compared: list[int]) -> tuple[Estimates, Estimates]:
    """A within coefficient takes up those of the terms dropped as collinear with it, and so must its counterpart."""
    within, count = random.within.solution, random.within.design.regressors
    identity = np.eye(count)
    weights = identity - within.aliases @ np.delete(identity, within.kept, axis=0)
    efficient = random.fit.infer("classical").estimates.filled().select(random.fit.design.slopes)
    fixed = random.within.infer("classical").estimates.select(compared)
    return fixed, efficient.combined(fixed.names, weights[..., compared, :])


def _contrast(fixed: Estimates, efficient: Estimates) -> tuple[Test, list[Note]]:
    scale = fixed.std_errors
    spread = (fixed.covariance - efficient.covariance) / scale[..., None] / scale[..., None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(spread))
    projected = np.vecmat((fixed.values - efficient.values) / scale, vectors)
    statistic: Floats = (projected**2 / np.where(np.abs(values) > 1e-10, values, np.nan)).sum(axis=-1)
    notes, remedy = [], "Rely on Mundlak's test."
    if (statistic < 0).any():
        notes.append(Note("negative_variance", f"Hausman's contrast is negative, so it is null. {remedy}"))
    elif np.isnan(statistic).any():
        notes.append(Note("degenerate_inference", "The two fits have the same covariance, or none, so no contrast."))
    elif (values < 0).any():
        message = f"The difference of the covariances is not positive definite, so the contrast is unsound. {remedy}"
        notes.append(Note("negative_variance", message))
    return chi_squared_test(_NULL, np.where(statistic < 0, np.nan, statistic)[()], len(fixed.names)), notes


def _mundlak(random: RandomFit, compared: list[int]) -> tuple[Test, list[Note]]:
    design, entities, variation = random.panel.design, random.panel.entities, random.variation
    count, averaged = design.regressors, [position + design.constant for position in compared]
    columns = [*range(count), *averaged, count]
    check_size(len(columns), design.y.size)
    matrix = design.matrix.take(columns, axis=-2)
    matrix[..., count:-1, :] = variation.means[..., averaged, :].take(entities.codes, axis=-1)
    augmented = dataclasses.replace(
        design,
        matrix=matrix,
        names=tuple(design.names[column] for column in columns),
        rounding=design.rounding[columns],
        exogenous=len(columns) - 1,
        regressors=len(columns) - 1,
        clusters=design.clusters or (entities,),
    )
    before = Lengths(variation.lengths.centred[..., columns], variation.lengths.raw[..., columns])
    inference = fit_linear(augmented, before).infer("cluster")
    tested = inference.estimates.estimated(range(count, len(columns) - 1))
    test = inference.estimates.select(tested).wald(_NULL) if tested else f_test(_NULL, np.nan, 0, inference.info.df)
    notes = list(inference.notes)
    if np.isnan(test.statistic).any():
        message = "The entity means do not vary, or have no covariance of full rank, so Mundlak's test is null."
        notes.append(Note("degenerate_inference", message))
    return test, notes


def _reading(contrast: Test, mundlak: Test, size: float) -> str:
    """Mundlak's test decides where it can, since it survives heteroskedasticity and serial correlation."""
    robust = not np.isnan(mundlak.p_value)
    name, p_value = ("Mundlak's robust test", mundlak.p_value) if robust else ("Hausman's contrast", contrast.p_value)
    if np.isnan(p_value):
        return "Neither test could be computed. Fixed effects assume less, so they are the safer choice."
    if p_value < size:
        reading = f"{name} rejects (p = {p_value:.3g}): the effects are correlated with the terms. Use fixed effects."
    else:
        reading = (
            f"{name} does not reject (p = {p_value:.3g}): the effects may be uncorrelated with the "
            "terms. Random effects are more precise if they are; fixed effects are consistent either way."
        )
    if not np.isnan(contrast.p_value) and (contrast.p_value < size) != (p_value < size):
        reading += " Hausman's contrast disagrees, but it assumes homoskedastic, serially uncorrelated errors."
    return reading
