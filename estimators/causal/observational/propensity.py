"""The propensity score, and whether it leaves the two arms overlapping."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.arrays import Bools, Floats
from estimators.causal.observational.study import ARM_NAMES, CONTROL, TREATED, FirstStep, Study
from estimators.core.ml.binary import fit_binary
from estimators.core.ml.index_model import IndexFit
from estimators.errors import NotIdentified
from estimators.formula.sample import Sample
from estimators.lazy import lazy
from estimators.notes import Note, counted

_NO_OVERLAP, _POOR_OVERLAP = 1e-5, 0.01
# A cell in which one row of ten is treated scores 0.1, and rounding must not pick its side of a bound.
_SLACK = 1e-9
_ROWS_NAMED = 5
_MEND = "Use fewer or coarser covariates."


@dataclass(frozen=True)
class Propensity:
    """The logit of the treatment on the covariates. Rows that it predicts perfectly score 0 or 1, to rounding."""

    study: Study
    fit: IndexFit

    @classmethod
    def of(cls, study: Study) -> "Propensity":
        design = study.design
        matrix, names, rounding = design.matrix[:-1], design.names[:-1], design.rounding[:-1]
        fit = fit_binary(matrix, design.weights, names=names, constant=True, rounding=rounding, checked=False)
        return cls(study, fit)

    @lazy
    def scores(self) -> Floats:
        scores: Floats = special.expit(self.fit.index)
        return scores

    @property
    def kept(self) -> list[int]:
        """The columns that are not collinear with earlier ones."""
        kept: list[int] = self.fit.solution.kept.tolist()
        return kept

    @lazy
    def odds_against(self) -> Floats:
        """(n,): each row's odds of being in the other arm."""
        odds: Floats = np.exp((1 - 2 * self.study.dummy) * self.fit.index)
        return odds

    @lazy
    def inverse_weights(self) -> Floats:
        """(n,): 1 / p and 1 / (1 - p) or, for the effect on the treated, 1 and p / (1 - p)."""
        if self.study.on_treated:
            return np.where(self.study.members[TREATED], 1.0, self.odds_against)
        return 1 + self.odds_against

    @lazy
    def log_slopes(self) -> Floats:
        """(n,): the derivative of the log of each inverse weight in its row's index."""
        return 1 - self.study.dummy if self.study.on_treated else self.scores - self.study.dummy

    @lazy
    def step(self) -> FirstStep:
        residuals, weights = self.study.dummy - self.scores, self.study.design.weights
        return FirstStep(self.fit.model.view, self.fit.whitener, residuals if weights is None else weights * residuals)

    def trimming(self, bound: float) -> tuple[Bools, Note]:
        """The rows that score from `bound` to 1 - `bound`."""
        inside = np.abs(self.scores - 0.5) <= 0.5 - bound * (1 - _SLACK)
        span = f"[{bound:g}, {1 - bound:g}]"
        for arm in (TREATED, CONTROL):
            if not (inside & self.study.members[arm]).any():
                raise NotIdentified(
                    f"No {ARM_NAMES[arm]} row has a propensity score in {span}, so trim leaves nothing to compare. "
                    "Lower trim, or use fewer or coarser covariates.",
                    field="trim",
                )
        self.fit.maximum.checked(_MEND)
        dropped = counted(np.count_nonzero(~inside), "row")
        message = f"Dropped {dropped} with a propensity score outside {span}. The effect is that among the rest."
        return inside, Note("rows_dropped", message)

    def require_overlap(self) -> None:
        extreme = self._within(_NO_OVERLAP)
        if extreme.any():
            sample = self.study.design.sample
            mend = "Set trim, such as 0.1, to drop such rows, or use fewer or coarser covariates."
            if not self.study.on_treated and self.scores.max() <= 1 - _NO_OVERLAP:
                mend += " The estimand 'att' needs no treated rows like these."
            raise NotIdentified(
                f"The arms do not overlap: the propensity score is within {_NO_OVERLAP:g} of {self._ends} in "
                f"{_named_rows(sample, extreme)}, so the other arm has none like them. {mend}",
                field="covariates",
                row=sample.first_row(extreme),
            )
        self.fit.maximum.checked(_MEND)

    @property
    def notes(self) -> list[Note]:
        extreme = self._within(_POOR_OVERLAP * (1 - _SLACK))
        if not extreme.any():
            return []
        message = (
            f"The propensity score is within {_POOR_OVERLAP:g} of {self._ends} in "
            f"{_named_rows(self.study.design.sample, extreme)}, so the estimate leans on a few rows or on the model, "
            "and its error may be too small. Compare with trim 0.1."
        )
        return [Note("poor_overlap", message)]

    @property
    def _ends(self) -> str:
        return "1" if self.study.on_treated else "0 or 1"

    def _within(self, distance: float) -> Bools:
        high = self.scores > 1 - distance
        return high if self.study.on_treated else high | (self.scores < distance)


def _named_rows(sample: Sample, flagged: Bools) -> str:
    positions: list[int] = np.flatnonzero(flagged)[: _ROWS_NAMED + 1].tolist()
    numbers = ", ".join(str(sample.row_number(position)) for position in positions[:_ROWS_NAMED])
    more = ", ..." if len(positions) > _ROWS_NAMED else ""
    return f"{counted(np.count_nonzero(flagged), 'row')} (row{'s' if len(positions) > 1 else ''} {numbers}{more})"
