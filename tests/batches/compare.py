"""A batch, set against a loop over its own estimator."""

import numpy as np
import pandas as pd

from estimators.errors import EstimandError, InvalidRequest


def assert_fit_equals(result, fit, function, frame, parts, **options):
    """Fit number `fit` of the batch, against the estimator's own answer on the frame."""
    try:
        alone = function(frame, **options)
    except EstimandError as error:
        assert result.errors[fit] is not None and result.errors[fit].code == error.code, (error, result.errors[fit])
        assert np.isnan(result.nobs[fit]) and not any((piece.fits == fit).any() for piece in result.parts.values())
        return
    assert result.errors[fit] is None, result.errors[fit]
    assert result.nobs[fit] == alone.nobs
    assert [note.code for note in result.fit_notes[fit]] == [note.code for note in alone.notes]
    for path in parts:
        rows = result.to_frame(path)[result.parts[path].fits == fit].reset_index(drop=True)
        try:
            expected = alone.to_frame(path)
        except InvalidRequest:
            expected = pd.DataFrame()
        assert len(rows) == len(expected), path
        # A batch numbers rows as the whole table does.
        for name, column in expected.drop(columns="row", errors="ignore").items():
            if pd.api.types.is_float_dtype(column):
                np.testing.assert_allclose(
                    rows[name].astype(float), column, rtol=1e-6, atol=1e-9, err_msg=f"{path} {name}"
                )
            else:
                assert rows[name].dropna().tolist() == column.dropna().tolist(), (path, name)
