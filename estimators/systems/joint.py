"""The equations together: the GLS step of 3SLS and SUR, and the covariance across equations.

Each equation's parameters are taken in the basis that makes its projected regressors orthonormal, so the joint problem
is no worse conditioned than the correlation of the errors makes it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored, Lengths, least_squares
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import with_gaps
from estimators.core.spec import Vcov
from estimators.errors import InvalidData, listing
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map, row_chunks
from estimators.systems.single import Single, System

# Against an equation's own residuals. Nearer to singular than this, GLS would weight rounding error.
_DEPENDENT = 1e-7


@dataclass(frozen=True)
class Joint:
    """G equations with k coefficients in all, of which K are kept and belong to an equation that has an error.

    `residuals` (..., G, p) are weights on the shifted columns, and zero for an identity. A row's score is each
    projected regressor times its equation's entry of `precision` (..., G, G) times the residuals. `inner` (..., K, K)
    is a root of the bread, and `basis` (..., k, K) is that root for the user's coefficients.
    """

    singles: Sequence[Single]
    values: Floats
    residuals: Floats
    precision: Floats
    inner: Floats
    basis: Floats
    pooled: bool


def fit_jointly(system: System, singles: Sequence[Single], *, pooled: bool) -> Joint:
    """With `pooled`, one GLS step on the residual covariance over n. An identity has no error, and takes no part."""
    owners, width = _owners(singles), system.triangle.shape[-1]
    check_size(len(owners) + 1, math.prod(system.shift.shape[:-1]) * len(singles) * width)
    values = np.concatenate([with_gaps(single.solution) for single in singles], axis=-1)
    residuals = own_residuals(singles)
    errors, basis = residuals @ system.triangle, _stacked_basis(singles)
    if not (pooled and len(owners)):
        scale = row_norms(errors) / math.sqrt(system.design.nobs)
        inner = scale[..., owners, None] * np.eye(len(owners))
        precision = np.eye(len(singles)) / np.where(scale > 0, scale, np.inf)[..., None] ** 2
        return Joint(singles, values, residuals, precision, inner, basis @ inner, pooled=False)
    root = _precision_root(system, singles, residuals)
    stacked = _outer_rows(root[..., owners, :], _projected(singles) @ system.triangle)
    target = (root.mT @ errors).reshape(*stacked.shape[:-2], 1, -1)
    step = least_squares(np.concatenate((stacked, target), axis=-2), constant=False)
    membership = owners == np.arange(len(singles))[:, None]
    regressors = _stacked(singles, lambda single: single.regressors)
    return Joint(
        singles=singles,
        values=values + np.vecdot(basis, step.coefficients[..., None, :]),
        residuals=residuals - membership @ (step.coefficients[..., None] * regressors),
        precision=root @ root.mT,
        inner=step.basis,
        basis=basis @ step.basis,
        pooled=True,
    )


def joint_inference(system: System, joint: Joint, kind: Vcov, lags: int | None) -> Inference:
    """Each equation takes the factor n / (n - k) that it would alone, but for HC0 and classical 3SLS and SUR."""
    singles, design = joint.singles, system.design
    names = [f"{single.equation.name}.{term}" for single in singles for term in single.equation.terms]
    classical, basis = kind == "classical", joint.basis
    if kind != "HC0" and not (classical and joint.pooled):
        factors = [design.nobs / single.df for single in singles for _ in single.equation.terms]
        basis = basis * np.sqrt(factors)[:, None]
    if classical and not joint.pooled:
        basis = basis @ _classical_root(system, joint)
    view = system.factored.view if classical else View.of(_row_scores(system, joint))
    return infer(names, joint.values, Scores(view, None, joint.inner, basis, 0, linear=True), design, kind, lags)


def own_residuals(singles: Sequence[Single]) -> Floats:
    """(..., G, p): of the equations fitted one by one, and zero for an identity."""
    return np.stack([single.residual * (not single.perfect) for single in singles], axis=-2)


def _owners(singles: Sequence[Single]) -> Ints:
    """The equation of each of the K parameters."""
    return np.repeat(np.arange(len(singles)), [0 if single.perfect else single.rank for single in singles])


def _stacked(singles: Sequence[Single], part: Callable[[Single], Floats]) -> Floats:
    return np.concatenate([part(single)[..., : 0 if single.perfect else None, :] for single in singles], axis=-2)


def _projected(singles: Sequence[Single]) -> Floats:
    return _stacked(singles, lambda single: single.projected)


def _stacked_basis(singles: Sequence[Single]) -> Floats:
    """The equations' bases down a diagonal, (..., k, K)."""
    owners = _owners(singles)
    rows = []
    for index, single in enumerate(singles):
        rows.append(np.zeros((*single.solution.basis.shape[:-1], len(owners))))
        if not single.perfect:
            rows[-1][..., owners == index] = single.solution.basis
    return np.concatenate(rows, axis=-2)


def _outer_rows(first: Floats, second: Floats) -> Floats:
    """The Kronecker product of each row of one with that row of the other."""
    product = first[..., :, None] * second[..., None, :]
    return product.reshape(*product.shape[:-2], first.shape[-1] * second.shape[-1])


def _precision_root(system: System, singles: Sequence[Single], residuals: Floats) -> Floats:
    """(..., G, r), whose square inverts the residual covariance of the r equations that have an error."""
    errors, nobs = residuals @ system.triangle, system.design.nobs
    noise = np.vecdot(np.abs(residuals), (system.design.rounding * row_norms(system.unshifted))[..., None, :])
    lengths = Lengths(row_norms(errors), noise, _DEPENDENT)
    factored = Factored(errors, constant=False, rounding=np.ones(len(singles)), before=lengths)
    reduction = factored.reduce(range(len(singles)))
    lost = [one.equation.name for index, one in enumerate(singles) if not (one.perfect or index in reduction.kept)]
    if lost:
        raise InvalidData(
            f"The residuals of {listing(lost)} are a combination of the earlier equations', as when shares add up to "
            "one or rows are too few, so their covariance has no inverse. Leave such equations out with only, or fit "
            "by 2sls or ols.",
            field="equations",
        )
    return factored.view.shaped(reduction.inverse) * math.sqrt(nobs)


def _classical_root(system: System, joint: Joint) -> Floats:
    """A root of the correlation of the parameters: that of the errors, times the overlap of the regressors."""
    owners, errors = _owners(joint.singles), joint.residuals @ system.triangle
    directions = triangle(View.of(errors))[..., owners, :] / row_norms(errors)[..., owners, None]
    return _outer_rows(directions, _projected(joint.singles) @ system.triangle)


def _row_scores(system: System, joint: Joint) -> Floats:
    """(..., K, n)."""
    view, owners = system.factored.view, _owners(joint.singles)
    projected, mixed = _projected(joint.singles), joint.precision @ joint.residuals
    check_size(len(owners), math.prod(view.batch) * view.rows)
    scores = np.empty((*view.batch, len(owners), view.rows))

    def fill(chunk: tuple[int, int]) -> None:
        block = view.block(slice(*chunk))
        np.multiply(projected @ block, (mixed @ block)[..., owners, :], out=scores[..., slice(*chunk)])

    parallel_map(fill, row_chunks(view.rows), scores.size)
    return scores
