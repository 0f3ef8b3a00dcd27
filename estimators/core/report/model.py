"""A fitted model without its rows: it predicts, tests and gives margins, and can be stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from estimators.core.display.result import Result
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis, wald_tests
from estimators.core.records import Alternative, Listing, Margin
from estimators.core.report.counterfactual import FittedVariable
from estimators.core.report.margins import MarginOptions, margins
from estimators.core.report.new_rows import NewRows
from estimators.core.report.prediction import Prediction, predict
from estimators.core.report.predictor import Predictor
from estimators.core.report.responses import Mean
from estimators.core.report.surface import Population
from estimators.core.spec import At, MarginKind, OnInvalid, check_choice, check_level
from estimators.data.table import Data
from estimators.errors import InvalidRequest, blame
from estimators.formula.syntax import Names
from estimators.notes import Note, counted

NO_MEAN = "This model has no mean to evaluate at new rows."


@dataclass(frozen=True, kw_only=True)
class Predictions(Result):
    """An entry for each row that was sent, in order."""

    main_part = "predictions"

    predictions: Listing[Prediction]
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class TestedHypotheses(Result):
    """Wald tests, under the covariance of the fit."""

    main_part = "hypotheses"

    hypotheses: Sequence[Hypothesis]
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class Margins(Result):
    """Marginal effects over the rows that were sent."""

    main_part = "margins"

    margins: Listing[Margin]
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class Model:
    """`families` names the dummies of each term, and `degrees` each estimate's df where they differ.

    `refusal` says why it cannot predict. `level` and `alternative` are the fit's, and are the defaults here.
    """

    estimates: Estimates = field(repr=False)
    families: Mapping[str, Sequence[str]] = field(repr=False)
    degrees: Sequence[float] | None = field(repr=False)
    predictor: Predictor | None = field(repr=False)
    variables: Mapping[str, FittedVariable] = field(repr=False)
    refusal: str | None
    level: float
    alternative: Alternative

    def predict(
        self, data: Data, *, keep: Names = (), on_invalid: OnInvalid = "refuse", level: float | None = None
    ) -> Predictions:
        """The mean at each row, with its interval. `keep` copies columns into the answer.

        A row that cannot be scored fails the call or, with `on_invalid="null"`, gets nulls and a `problem`.
        """
        check_choice("on_invalid", on_invalid, get_args(OnInvalid))
        if self.refusal is not None or self.predictor is None:
            raise InvalidRequest(self.refusal or f"{NO_MEAN} Use its result, or test hypotheses.")
        level = self._level(level)
        with blame("data"):
            predictions, notes = predict(self.predictor, self.estimates, data, keep, on_invalid, level)
        return Predictions(predictions=predictions, notes=notes, heading={"level": level})

    def test(
        self, hypotheses: Names, *, level: float | None = None, alternative: Alternative | None = None
    ) -> TestedHypotheses:
        level, alternative = self._level(level), self._alternative(alternative)
        tested, notes = wald_tests(hypotheses, self.estimates, self.families, level, alternative, self.degrees)
        return TestedHypotheses(hypotheses=tested or (), notes=notes, heading={"level": level})

    def margins(
        self,
        data: Data,
        margins: MarginKind = "average",
        *,
        where: str | None = None,
        at: At | None = None,
        over: str | None = None,
        change: float | None = None,
        level: float | None = None,
        alternative: Alternative | None = None,
    ) -> Margins:
        """Over the rows of `data`, or those that `where` picks. The fit's weights apply, and its `where` does not."""
        check_choice("margins", margins, get_args(MarginKind))
        level, alternative = self._level(level), self._alternative(alternative)
        options = MarginOptions(margins=margins, at=at, over=over, change=change, level=level, alternative=alternative)
        with blame("data"):
            rows, notes = _margins_over(self, data, where, options)
        return Margins(margins=rows, notes=notes, heading={"level": level})

    def _level(self, level: float | None) -> float:
        level = self.level if level is None else level
        check_level(level)
        return level

    def _alternative(self, alternative: Alternative | None) -> Alternative:
        check_choice("alternative", alternative or self.alternative, get_args(Alternative))
        return alternative or self.alternative


def _margins_over(
    model: Model, data: Data, where: str | None, options: MarginOptions
) -> tuple[Listing[Margin], list[Note]]:
    predictor = model.predictor
    if predictor is None or not isinstance(predictor.mean, Mean) or predictor.mean.group is not None:
        raise InvalidRequest("This model has no margins. Test a function of its estimates in hypotheses.")
    mean = predictor.mean
    if options.margins == "predicted" and model.refusal is not None:
        raise InvalidRequest(model.refusal, field="margins")
    # Effects only shift a linear mean, so its slopes need none of their columns.
    needs_level = not mean.linear or options.margins == "predicted"
    effects = predictor.effects if needs_level else ()
    needs = predictor.inputs if effects else mean.inputs
    sample = predictor.sample(predictor.read(data), needs, weighted=True, where=where)
    rows, used = NewRows(sample), np.zeros(sample.table.rows, dtype=bool)
    used[sample.rows] = True
    for node in needs:
        rows.column(node)
    shift = np.sum([rows.shift(effect, rows.codes(effect)) for effect in effects], axis=0)[used] if effects else None
    rows.refuse(among=used)
    for node in (factor.node for factor in mean.encoding.factors if factor.levels is None):
        sample.numbers(node)
    if predictor.identification is not None and needs_level:
        codes = [rows.codes(effect)[used] for effect in effects]
        loose = predictor.identification.undetermined(rows.matrix(mean.encoding)[:, used], codes)
        if loose.any():
            message = f"Margins leave out {counted(loose.sum(), 'row')} whose mean the fitted data does not determine."
            sample = sample.narrowed(~loose, Note("rows_dropped", message))
            shift = None if shift is None else shift[~loose]
    found, notes = margins(mean, model.estimates, Population(sample, shift, fitted=model.variables), options)
    return found, [*sample.notes, *notes]
