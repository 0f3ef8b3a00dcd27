"""Linear models: their fit, their effects and the wild bootstrap."""
