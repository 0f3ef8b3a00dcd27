"""Results as plain values, and as tables of text."""
