"""A mute can start later than it is made."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("mutes", sa.Column("starts_at", sa.DateTime(timezone=True)))
