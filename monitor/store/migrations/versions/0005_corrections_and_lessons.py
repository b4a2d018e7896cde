"""Alerts say how they were resolved, corrections are kept by column, and verdicts teach the engine."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    for name in ("cell", "corrected_to", "taught"):
        op.add_column("alerts", sa.Column(name, sa.Text()))
    for name in ("resolved_at", "review_at"):
        op.add_column("alerts", sa.Column(name, time))
    untaught = sa.text("coalesce(verdict, '') <> coalesce(taught, '')")
    op.create_index("untaught_alerts", "alerts", ["stream"], sqlite_where=untaught, postgresql_where=untaught)
    for name in ("unscored", "corrections", "cancellations"):
        op.add_column("counts", sa.Column(name, sa.BigInteger()))
    op.execute("UPDATE counts SET unscored = 0, corrections = 0, cancellations = 0")
    op.add_column("batch_log", sa.Column("lessons", sa.LargeBinary()))
    op.create_table(
        "changes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("record_id", sa.Text()),
        sa.Column("original_serial", sa.BigInteger()),
        sa.Column("reporter", sa.Text()),
        sa.Column("field", sa.Text()),
        sa.Column("time", time),
        sa.Column("delay_seconds", sa.BigInteger()),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("historical", sa.Boolean(), nullable=False),
        sa.Column("stored_at", time, nullable=False, index=True),
    )
    op.create_index("changes_by_time", "changes", ["time", "reporter", "field"])
