"""File formats, as raw tables."""
