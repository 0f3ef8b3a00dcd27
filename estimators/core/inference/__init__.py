"""Estimates, scores, covariances, hypotheses and p-values."""
