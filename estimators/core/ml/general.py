"""Any likelihood as a `Fit`, for those that are no single equation of an index model."""

from collections.abc import Callable, Sequence

import numpy as np

from estimators.core.algebra.view import View
from estimators.core.inference.covariance import choose_vcov, infer
from estimators.core.inference.lr_lm import Likelihood
from estimators.core.inference.scores import Scores
from estimators.core.report.fit import Fit
from estimators.core.spec import InferenceSpec
from estimators.formula.design import Design


def general_fit(
    method: str,
    names: Sequence[str],
    design: Design,
    likelihood: Likelihood,
    row_scores: Callable[[], View],
    spec: InferenceSpec,
) -> Fit:
    """`row_scores` gives each row's derivatives in the likelihood's own parameters, before its weight."""
    kind, mapping = choose_vcov(spec, design), likelihood.mapping
    count = mapping.shape[-1]
    # Classical errors need no scores, which saves a pass over the rows.
    view = View.of(np.empty((count, 0))) if kind == "classical" else row_scores()
    scores = Scores(view, None, likelihood.basis, mapping @ likelihood.basis, count)
    values = np.where(mapping.any(axis=-1), mapping @ likelihood.parameters, np.nan)
    return Fit(
        method=method,
        design=design,
        inference=infer(names, values, scores, design, kind, spec.hac_lags),
        nobs=design.nobs,
        df_residual=design.nobs - count,
        notes=design.notes,
        likelihood=likelihood,
    )
