"""Jobs of any kind, with their own data and time."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("kind", sa.String(16), nullable=False, server_default="simulation"))
    op.add_column("jobs", sa.Column("held_bytes", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("seconds", sa.Double, nullable=False, server_default="0"))
    op.alter_column("blocks", "sample_size", new_column_name="lane")
    op.alter_column("blocks", "draws", new_column_name="payload")
