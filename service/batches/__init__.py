"""Batches, as the service takes and answers them."""
