"""Several models on one table of data, set side by side."""
