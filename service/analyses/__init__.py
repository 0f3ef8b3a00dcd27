"""Analyses as endpoints: their declaration, answers and OpenAPI."""
