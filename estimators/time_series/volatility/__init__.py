"""Models of a conditional variance."""
