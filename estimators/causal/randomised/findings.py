"""Gathering an experiment's comparisons into rows, with notes on what is null."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from estimators.arrays import Bools
from estimators.causal.randomised.lin import Contrasts, Pair
from estimators.causal.randomised.metrics import Metric
from estimators.causal.randomised.results import ArmEffect, ArmMean, OutcomeSummary
from estimators.causal.randomised.trial import Trial
from estimators.core.inference.estimates import Estimates
from estimators.core.records import Alternative
from estimators.errors import listing
from estimators.notes import Note, NoteCode, counted

_DROPPED = "Dropped {} wherever it is constant, or collinear with earlier covariates."
_ONE_SLOPE = "Where {} is constant or collinear within one arm, that arm takes the other's slope."
_NO_EFFECT = "There is no effect for {}: the arm or the control has no rows, or a denominator that sums to zero."
_NO_LIFT = "The control's mean of {} is zero, so there is no lift."
_NO_INFERENCE = "Inference is null for {}: the outcome is fitted exactly, or rests on too few rows or clusters."
_LONE_ROW = (
    "The covariates single out a row, as a level with one row in an arm does, so HC2 gives {} no error. "
    "Merge rare levels, or leave their rows out."
)


class Findings:
    """Its lists are by outcome, in the request's order."""

    def __init__(self, trial: Trial, metrics: Sequence[Metric], level: float, alternative: Alternative) -> None:
        self.effects: dict[str, list[ArmEffect]] = {metric.name: [] for metric in metrics}
        self.lifts: dict[str, list[ArmEffect]] = {metric.name: [] for metric in metrics}
        self.arms: dict[str, list[ArmMean]] = {metric.name: [] for metric in metrics}
        self._trial = trial
        self._level = level
        self._alternative = alternative
        self._notes: dict[tuple[NoteCode, str], Note] = {}
        # What each message is about, so that many outcomes share one note.
        self._subjects: dict[tuple[NoteCode, str], dict[str, None]] = {}

    @property
    def outcomes(self) -> list[OutcomeSummary]:
        control = self._trial.control
        return [
            OutcomeSummary(outcome=name, nobs=sum(row.nobs for row in rows), control_mean=rows[control].mean)
            for name, rows in self.arms.items()
        ]

    @property
    def notes(self) -> Iterator[Note]:
        yield from self._notes.values()
        for (code, template), subjects in self._subjects.items():
            yield Note(code, template.format(listing(subjects)))

    def add_means(self, rows: Bools, metrics: Sequence[Metric]) -> list[int]:
        """Of metrics that have these rows. Returns the count in each arm."""
        trial = self._trial
        counts, means = trial.raw_means(rows, metrics)
        sizes: list[int] = counts.tolist()
        lost = len(rows) - sum(sizes)
        for metric, values in zip(metrics, means, strict=True):
            self.arms[metric.name] = [
                ArmMean(outcome=metric.name, arm=arm, nobs=size, mean=mean)
                for arm, size, mean in zip(trial.arms.levels, sizes, values.tolist(), strict=True)
            ]
            if lost:
                cause = "it" if trial.has_covariates.all() else "it or a covariate"
                template = f"For {{}}, dropped {counted(lost, 'row')} where {cause} is missing."
                self._remark("rows_dropped", template, metric.name)
        return sizes

    def add_notes(self, pair: Pair, fitted: Contrasts) -> None:
        # Outcomes with different gaps would each repeat a note, with counts of their own.
        for note in fitted.notes:
            arm = pair.design.names[0] if note.code == "few_treated_clusters" else ""
            self._notes.setdefault((note.code, arm), note)
        kept = set(fitted.kept.tolist())
        for column, name in enumerate(pair.names, 2):
            if column not in kept:
                self._remark("collinear", _DROPPED, name)
            elif column + len(pair.names) not in kept:
                self._remark("collinear", _ONE_SLOPE, name)

    def add_effect(self, arm: int, metric: Metric, estimates: Estimates, permutation_p_value: float | None) -> None:
        """`estimates` are the effect and the lift."""
        trial = self._trial
        if metric.is_ratio and not trial.clusters:
            estimates = replace(estimates, df=math.inf)
        table = estimates.rows(self._level, self._alternative).columns
        effect, lift = (
            ArmEffect(
                outcome=metric.name,
                arm=trial.arms.levels[arm],
                term=trial.term(arm),
                df=estimates.df,
                **{name: column[place] for name, column in table.items() if name != "term"},
            )
            for place in range(2)
        )
        self.effects[metric.name].append(replace(effect, permutation_p_value=permutation_p_value))
        self.lifts[metric.name].append(lift)
        subject = f"{metric.name}: {trial.term(arm)}"
        if math.isnan(effect.estimate):
            self._remark("not_estimable", _NO_EFFECT, subject)
        elif math.isnan(lift.estimate):
            self._remark("not_estimable", _NO_LIFT, metric.name)
        if any(math.isnan(row.std_error) and not math.isnan(row.estimate) for row in (effect, lift)):
            if estimates.blind is not None:
                self._remark("full_leverage", _LONE_ROW, subject)
            self._remark("degenerate_inference", _NO_INFERENCE, subject)

    def _remark(self, code: NoteCode, template: str, subject: str) -> None:
        self._subjects.setdefault((code, template), {})[subject] = None
