"""Outcomes that are seen only in part: censored at limits, seen in selected rows, or durations that have not ended."""

from estimators.censored.cox import cox
from estimators.censored.selection import selection
from estimators.censored.survival import survival
from estimators.censored.tobit import tobit

__all__ = ["cox", "selection", "survival", "tobit"]
