"""Whether instruments are strong, needed, and in agreement with each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.core.algebra.least_squares import Solution
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.p_values import chi_squared_test, f_test
from estimators.core.linear.gmm import complement
from estimators.core.records import Key, Number, Test
from estimators.errors import listing
from estimators.notes import Note
from estimators.regression.stages import Span, Stages

# Staiger and Stock's (1997) rule of thumb.
WEAK_F = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class FirstStage:
    """How well the excluded instruments explain one endogenous regressor.

    `f` is classical and `robust_f` uses the chosen covariance. With several endogenous regressors, `conditional_f`
    (Sanderson and Windmeijer) measures what is left for this one once the others are explained.
    """

    term: Key[str]
    f: Test
    robust_f: Test
    conditional_f: Test | None = None
    partial_r_squared: Number


def first_stage(stages: Stages) -> tuple[FirstStage, ...]:
    rows, span = [], stages.instruments
    for column, chosen in zip(stages.endogenous, stages.first_stages, strict=True):
        term, target = stages.fit.design.names[column], stages.unit(column)
        null = f"the excluded instruments do not move {term}"
        robust_f = chosen.estimates.wald(null)
        explained, left = row_norms(chosen.estimates.values) ** 2, row_norms(span.split(target)[1]) ** 2
        f = robust_f if stages.kind == "classical" else span.regress(target, "classical", None).estimates.wald(null)
        rows.append(
            FirstStage(
                term=term,
                f=f,
                robust_f=robust_f,
                conditional_f=_conditional_f(stages, column, null) if len(stages.endogenous) > 1 else None,
                partial_r_squared=explained / (explained + left),
            )
        )
    return tuple(rows)


def strength_notes(rows: Sequence[FirstStage]) -> list[Note]:
    weak = {}
    for row in rows:
        statistics = [test.statistic for test in (row.f, row.robust_f, row.conditional_f) if test is not None]
        least = np.fmin.reduce(np.array(statistics), axis=None)
        if least < WEAK_F:
            weak[row.term] = least
    if not weak:
        return []
    remedy = "Rely on the Anderson-Rubin set." if len(rows) == 1 else "Method 'liml' is less biased."
    message = (
        f"The instruments for {listing(weak)} are weak (first-stage F of {min(weak.values()):.3g}, under {WEAK_F}): "
        f"estimates lean towards OLS, and their intervals can be too narrow. {remedy}"
    )
    return [Note("weak_instruments", message)]


def wu_hausman(stages: Stages) -> Test:
    """The first-stage residuals, added to the OLS regression and tested under the chosen covariance.

    Residuals that repeat each other count once, as when experience is age less schooling and age is an instrument.
    """
    fit, null = stages.fit, "the endogenous regressors are exogenous"
    columns, triangle = np.array([*stages.columns, *stages.endogenous]), fit.factored.triangle
    inverse = fit.factored.view.shaped(fit.factored.reduce(columns.tolist()).inverse)
    controls = inverse[..., len(stages.reduction.kept) :]
    if controls.shape[-1] == 0:
        return f_test(null, np.nan * fit.sigma, 0, fit.df_residual)
    padding = np.zeros((*controls.shape[:-2], len(stages.endogenous), len(fit.solution.kept)))
    whitener = np.concatenate((np.concatenate((fit.solution.whitener, padding), axis=-2), controls), axis=-1)
    # Turned so that the first directions span the regressors, and the last what the residuals add to them.
    regressors = whitener.mT @ triangle[..., columns, :] @ triangle[..., fit.solution.kept, :].mT
    added = complement(regressors)
    span = Span(fit, columns, whitener @ np.concatenate((complement(added), added), axis=-1), controls.shape[-1])
    return span.regress(stages.unit(-1), stages.kind, stages.lags).estimates.wald(null)


def sargan(stages: Stages, solution: Solution) -> Test:
    """n times the uncentred R-squared of the solution's residual on the instruments; absorbed effects come off n."""
    explained = row_norms(stages.instruments.split(stages.residual(solution.residual_weights))[0]) ** 2
    return _agreement(stages, _free_rows(stages) * explained / np.where(solution.perfect, np.nan, solution.ssr))


def hansen_j(stages: Stages) -> Test:
    """The two-step GMM criterion, with an uncentred weight from the 2SLS residuals and no small-sample factor."""
    statistic = stages.moments.surplus.wald_statistic() * stages.moments.factor
    if stages.kind not in ("cluster", "driscoll_kraay"):
        statistic = statistic * _free_rows(stages) / stages.fit.design.nobs
    # With no more clusters than restrictions, the criterion equals their number whatever the data.
    return _agreement(stages, statistic if stages.moments.estimates.df >= stages.surplus else np.nan * statistic)


def _agreement(stages: Stages, statistic: Number) -> Test:
    return chi_squared_test("all instruments are valid, given that enough of them are", statistic, stages.surplus)


def _free_rows(stages: Stages) -> int:
    return stages.fit.df_residual + len(stages.fit.solution.kept)


def _conditional_f(stages: Stages, column: int, null: str) -> Test:
    others = [other for other in stages.fit.solution.kept.tolist() if other != column]
    solution = stages.fit.factored.solve(others, column, stages.columns)
    estimates = stages.excluded(stages.residual(solution.residual_weights, [*others, column])).estimates
    count = stages.surplus + 1
    return f_test(f"{null} apart from the others", estimates.wald_statistic() / count, count, estimates.df)
