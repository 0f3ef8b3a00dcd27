"""The pairs bootstrap: any model, refitted on rows or clusters that are drawn with replacement."""

from estimators.core.pairs.draws import PairsDraws, is_pairs, pairs_bootstrap
from estimators.core.pairs.summary import with_pairs

__all__ = ["PairsDraws", "is_pairs", "pairs_bootstrap", "with_pairs"]
