"""Which query an answer was to, so that an old file that is read again does not answer a later query."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("answers", sa.Column("round", sa.Text))
