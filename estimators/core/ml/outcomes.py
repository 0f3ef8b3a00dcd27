"""What a likelihood requires of its outcome."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from estimators.arrays import Bools
from estimators.data.column import Column, level_text
from estimators.errors import InvalidData, Separation
from estimators.formula.design import Design
from estimators.notes import appended

# Each level has parameters of its own. An outcome with more is nearly always a quantity or an id.
_MOST_LEVELS = 100


def refuse_values(design: Design, flagged: Bools, rule: str) -> None:
    """`rule` says what the outcome must be, and how to mend it."""
    if flagged.any():
        name, row = design.names[-1], design.sample.first_row(flagged)
        raise InvalidData(f"'{name}' is {design.y[flagged][0]:.15g} in row {row}. {rule}", column=name, row=row)


def require_variation(design: Design) -> None:
    constant = np.asarray((design.y == design.y[..., :1]).all(axis=-1))
    if constant.any():
        name, value = design.names[-1], design.y[..., 0][constant][0]
        cause = f"'{name}' never varies: it is {value:.15g} in every row used.{appended(design.sample.notes)}"
        raise InvalidData(f"{cause} Use rows whose outcomes differ.", column=name)


@contextmanager
def mentioning_dropped_rows(design: Design) -> Iterator[None]:
    """The rows that a sample left out may be the ones that would have prevented its separation."""
    try:
        yield
    except Separation as error:
        error.message += appended(design.sample.notes)
        raise


def require_binary(design: Design) -> None:
    if (other := (design.y != 0) & (design.y != 1)).any():
        refuse_values(design, other, f"A binary outcome is 0 or 1, or boolean. {_recoding(design)}")
    require_variation(design)


def _recoding(design: Design) -> str:
    name, least, most = design.names[-1], design.y.min(), design.y.max()
    if least >= 0 and most <= 1:
        return "For a share, use discrete/fractional."
    # Surveys code yes and no as 1 and 2, which are both above zero.
    condition = f"{name} > 0" if least <= 0 else f"{name} == {most:.15g}"
    return f"Recode it, or write a condition such as I({condition})."


def outcome_levels(design: Design) -> Column:
    """The distinct values of a categorical outcome, in sorted order."""
    name, distinct = design.names[-1], design.sample.groups(design.formula.outcome).distinct
    assert distinct is not None
    if len(distinct.values) < 2:
        cause = f"'{name}' never varies in the rows used.{appended(design.sample.notes)}"
        raise InvalidData(f"{cause} Use rows whose outcomes differ.", column=name)
    if len(distinct.values) > _MOST_LEVELS:
        raise InvalidData(
            f"'{name}' has {len(distinct.values):,} levels, past the limit of {_MOST_LEVELS}. "
            "Merge them, or band a quantity with cut(), or fit it by regression/ols or discrete/poisson.",
            column=name,
        )
    return distinct


def labelled(levels: Column) -> Column:
    """Codes with value labels go by those in results, as the levels of a category do."""
    if not levels.traits.value_labels:
        return levels
    names = [level_text(levels.level_name(value)) for value in levels.values.tolist()]
    labels, places = np.unique(names, return_inverse=True)
    return Column("text", places.astype(np.float64), labels.tolist(), missing=None)


def require_counts(design: Design) -> None:
    refuse_values(design, design.y < 0, "A count cannot be negative. Correct it, or leave such rows out with where.")
