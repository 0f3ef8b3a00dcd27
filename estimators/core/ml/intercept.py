"""For models whose likelihood does not depend on the level of the index."""

from dataclasses import replace

from estimators.formula.design import Design


def without_intercept(design: Design) -> Design:
    """A design is first built with one, so that each category loses its reference."""
    if not design.constant:
        return design
    count = design.regressors - 1
    return replace(
        design,
        encoding=replace(design.encoding, columns=design.encoding.columns[1:]),
        matrix=design.matrix[1:],
        names=design.names[1:],
        rounding=design.rounding[1:],
        exogenous=count,
        regressors=count,
        constant=False,
    )
