"""What a reader of a batch's rows could not see from any one fit."""

from collections.abc import Iterable

import pandas as pd

from estimators.batches.pieces import Harvest, Objects, Piece
from estimators.errors import listing
from estimators.notes import Note, counted


def failure_notes(errors: Objects) -> list[Note]:
    failed = list(filter(None, errors))
    if not failed:
        return []
    message = f"{len(failed):,} of {counted(len(errors), 'fit')} failed, and have no rows. The first error: "
    return [Note("failed_fits", message + failed[0].detail)]


def reference_notes(harvest: Harvest) -> list[Note]:
    return [
        Note(
            "references_differ",
            f"The fits set '{name}' against different levels ({listing(sorted(levels), 4)}), so its terms cannot be "
            "compared across them. Name one level, as in C(x, ref='a'). For an outcome, set reference, or merge the "
            "levels that some fits lack.",
        )
        for name, levels in harvest.references.items()
        if len(levels) > 1
    ]


def lone_test_notes(pieces: Iterable[Piece]) -> list[Note]:
    counts = [pd.Series(piece.families).value_counts(sort=False) for piece in pieces if piece.families is not None]
    lone = [name for count in counts for name in count.index[count == 1]]
    if not lone:
        return []
    message = (
        f"Only one fit has {listing(lone, 4)}, so adjust leaves those p-values as they are. For a varied regressor to "
        "count as one term, put its placeholder in terms: {x}."
    )
    return [Note("not_adjusted", message)]
