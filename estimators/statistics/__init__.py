"""Descriptions of data and of random variables, and the tests of means and correlations."""

from estimators.statistics.arms import balance
from estimators.statistics.association import correlation
from estimators.statistics.binned import binned_scatter
from estimators.statistics.combination import linear_combination
from estimators.statistics.means import t_test
from estimators.statistics.planning import power
from estimators.statistics.probability import joint_distribution, random_variable
from estimators.statistics.summary import describe

__all__ = [
    "balance",
    "binned_scatter",
    "correlation",
    "describe",
    "joint_distribution",
    "linear_combination",
    "power",
    "random_variable",
    "t_test",
]
