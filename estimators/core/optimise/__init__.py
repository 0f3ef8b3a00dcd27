"""The maximiser and its line search."""
