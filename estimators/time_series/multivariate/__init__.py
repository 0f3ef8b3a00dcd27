"""Several series at once: vector autoregressions, cointegration and local projections."""
