"""New tables from old: rows and columns picked, defined, appended, joined, aggregated, reshaped or predicted."""

from estimators.derive.steps import Derived, StepReport, derive

__all__ = ["Derived", "StepReport", "derive"]
