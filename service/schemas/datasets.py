"""Storing a dataset."""

from pydantic import Field

from service.schemas.base import Schema
from service.schemas.reading import DataField, ReadOptions


class ExpiryField(Schema):
    expires_in: float | None = Field(None, gt=0, le=3e9)
    """Seconds until the dataset is deleted. Without it, the dataset stays."""


class DatasetRequest(ExpiryField):
    data: DataField
    """The table: a file, columns, records, or columns keyed by row."""
    read: ReadOptions | None = None
    """How to read it, where it is ambiguous."""
