"""Datasets and models on disk."""
