"""An incident says when its fault began. For those already stored, their opening is the earliest time known."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("began_at", sa.DateTime(timezone=True)))
    op.execute("UPDATE incidents SET began_at = opened_at")
