"""Which query an answer was to, so that an old file that is read again does not answer a later query.

And an index that tells at once whether an incident has an alert left to review.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("answers", sa.Column("round", sa.Text))
    left = sa.text("status = 'open' AND verdict IS NULL AND mute_id IS NULL AND dismissed_by IS NULL")
    op.create_index(
        "unreviewed_alerts_by_incident", "alerts", ["incident_id", "mute_id"], sqlite_where=left, postgresql_where=left
    )
