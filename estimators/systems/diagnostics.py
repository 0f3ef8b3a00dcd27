"""The strength and validity of a system's instruments, and the correlation of its errors."""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.records import Test
from estimators.systems.joint import Joint
from estimators.systems.single import Single, System

WEAK_INSTRUMENTS = 10
_VALID = "the instruments are uncorrelated with the errors"


def cragg_donald(system: System, single: Single, excluded: int) -> Floats:
    """The first-stage F of the least well instrumented combination of regressors (Cragg and Donald, 1993).

    With one endogenous regressor it is that regressor's classical first-stage F. NaN if the first stage is exact.
    """
    equation, space = single.equation, system.instrument_space
    rows = [index for index, column in enumerate(equation.regressors) if column in system.layout.endogenous]
    columns = system.triangle[..., [equation.regressors[index] for index in rows], :]
    unexplained = columns - columns @ space.mT @ space
    # The projected regressors are orthonormal in this basis, so the largest leftover is the weakest direction.
    leftover = single.solution.basis[..., rows, :].mT @ unexplained
    largest = np.linalg.matrix_norm(leftover, ord=2)
    return (system.design.nobs - space.shape[-2]) / excluded / np.where(largest > 1e-10, largest, np.nan) ** 2


def sargan(system: System, single: Single) -> Test:
    """n R^2 of the 2SLS residuals on every exogenous variable."""
    errors, space = np.vecmat(single.residual, system.triangle), system.instrument_space
    share = (row_norms(np.matvec(space, errors)) / row_norms(errors)) ** 2
    return chi_squared_test(_VALID, system.design.nobs * share, space.shape[-2] - single.rank)


def system_tests(system: System, joint: Joint, *, instrumented: bool) -> dict[str, Test]:
    """Both take the errors as homoskedastic and independent over rows."""
    if instrumented:
        return _hansen_sargan(system, joint) if joint.pooled else {}
    return _breusch_pagan(system, joint.singles)


def _hansen_sargan(system: System, joint: Joint) -> dict[str, Test]:
    """The minimised 3SLS criterion, which tests every over-identifying restriction at once."""
    space = system.instrument_space
    df = sum(space.shape[-2] - single.rank for single in joint.singles if not single.perfect)
    explained = joint.residuals @ system.triangle @ space.mT
    statistic = (explained * (joint.precision @ explained)).sum(axis=(-1, -2))
    return {"hansen_sargan": chi_squared_test(_VALID, statistic, df)} if df else {}


def _breusch_pagan(system: System, singles: Sequence[Single]) -> dict[str, Test]:
    """n times the summed squared correlations of the OLS residuals (Breusch and Pagan, 1980)."""
    residuals = [single.residual for single in singles if not single.perfect]
    if len(residuals) < 2:
        return {}
    errors = np.stack(residuals, axis=-2) @ system.triangle
    directions, (first, second) = errors / row_norms(errors)[..., None], np.triu_indices(len(residuals), 1)
    correlations = (directions @ directions.mT)[..., first, second]
    statistic = system.design.nobs * np.vecdot(correlations, correlations)
    return {"breusch_pagan": chi_squared_test("the equations' errors are uncorrelated", statistic, len(first))}
