"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "actions",
        sa.Column("id", ID, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("user", sa.Text()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("incident_id", sa.Text()),
        sa.Column("applied_at", TIME),
        sa.Column("undone_at", TIME),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("actions_by_incident", "actions", ["incident_id"])
    op.create_index("actions_by_kind", "actions", ["kind", "applied_at"])
    op.create_table(
        "alerts",
        sa.Column("id", ID, nullable=False),
        sa.Column("alert_id", sa.Text(), nullable=False),
        sa.Column("record_id", sa.Text()),
        sa.Column("time", TIME),
        sa.Column("reporter", sa.Text()),
        sa.Column("segment", sa.Text()),
        sa.Column("field", sa.Text()),
        sa.Column("value", sa.Double()),
        sa.Column("expected_low", sa.Double()),
        sa.Column("expected_high", sa.Double()),
        sa.Column("p_value", sa.Double()),
        sa.Column("detector", sa.Text()),
        sa.Column("cause", sa.Text()),
        sa.Column("incident_id", sa.Text()),
        sa.Column("explanation", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("factor", sa.Double()),
        sa.Column("baseline", sa.Text()),
        sa.Column("baseline_size", sa.BigInteger()),
        sa.Column("verdicts", sa.Text()),
        sa.Column("status", sa.Text()),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("position", sa.Text()),
        sa.Column("record", sa.Text()),
        sa.Column("slice_id", sa.Text()),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("historical", sa.Boolean(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("mute_id", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alerts_by_alert_id", "alerts", ["alert_id"], unique=True)
    op.create_index("alerts_by_incident", "alerts", ["incident_id", "time"])
    op.create_index(
        "alerts_by_mute",
        "alerts",
        ["mute_id"],
        sqlite_where=sa.text("mute_id IS NOT NULL"),
        postgresql_where=sa.text("mute_id IS NOT NULL"),
    )
    op.create_index("alerts_by_record", "alerts", ["record_id"])
    op.create_index("alerts_by_reporter", "alerts", ["reporter", "time", "status", "verdict", "mute_id", "incident_id"])
    op.create_index("alerts_by_segment", "alerts", ["segment", "time", "status", "verdict", "mute_id", "incident_id"])
    op.create_index("alerts_by_slice", "alerts", ["slice_id"])
    op.create_index("alerts_by_time", "alerts", ["time", "status", "verdict", "mute_id", "incident_id"])
    op.create_index("ix_alerts_stored_at", "alerts", ["stored_at"])
    op.create_index(
        "judged_alerts_by_time",
        "alerts",
        ["time"],
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(
        "muted_alerts_by_time",
        "alerts",
        ["time"],
        sqlite_where=sa.text("mute_id IS NOT NULL"),
        postgresql_where=sa.text("mute_id IS NOT NULL"),
    )
    op.create_index(
        "unmuted_alerts_by_incident",
        "alerts",
        ["incident_id"],
        sqlite_where=sa.text("mute_id IS NULL"),
        postgresql_where=sa.text("mute_id IS NULL"),
    )
    op.create_table(
        "batch_log",
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("payload", sa.LargeBinary()),
        sa.Column("accepted_incident", sa.Text()),
        sa.PrimaryKeyConstraint("stream", "sequence"),
    )
    op.create_table(
        "chunks",
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("array", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("stream", "slot", "array", "start"),
    )
    op.create_table(
        "counts",
        sa.Column("bucket", TIME, nullable=False),
        sa.Column("reporter", sa.Text(), nullable=False),
        sa.Column("received", sa.BigInteger()),
        sa.Column("scored", sa.BigInteger()),
        sa.Column("warming", sa.BigInteger()),
        sa.Column("duplicate", sa.BigInteger()),
        sa.Column("rejected", sa.BigInteger()),
        sa.Column("alerts", sa.BigInteger()),
        sa.Column("late", sa.BigInteger()),
        sa.Column("last_seen", TIME),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("bucket", "reporter", "stream"),
    )
    op.create_index("counts_by_reporter", "counts", ["reporter", "bucket"])
    op.create_table(
        "findings",
        sa.Column("id", ID, nullable=False),
        sa.Column("finding_id", sa.Text(), nullable=False),
        sa.Column("detector", sa.Text()),
        sa.Column("record_id", sa.Text()),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("time", TIME),
        sa.Column("reporter", sa.Text()),
        sa.Column("segment", sa.Text()),
        sa.Column("baseline", sa.Text()),
        sa.Column("baseline_size", sa.BigInteger()),
        sa.Column("field", sa.Text()),
        sa.Column("value", sa.Double()),
        sa.Column("p_value", sa.Double()),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("historical", sa.Boolean(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("findings_by_finding_id", "findings", ["finding_id"], unique=True)
    op.create_index("findings_by_record", "findings", ["record_id"])
    op.create_index("ix_findings_stored_at", "findings", ["stored_at"])
    op.create_table(
        "incidents",
        sa.Column("id", ID, nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("reporter", sa.Text()),
        sa.Column("opened_at", TIME),
        sa.Column("closed_at", TIME),
        sa.Column("records", sa.BigInteger()),
        sa.Column("cause", sa.Text()),
        sa.Column("segment", sa.Text()),
        sa.Column("field", sa.Text()),
        sa.Column("severity", sa.Text()),
        sa.Column("updated_at", TIME),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("historical", sa.Boolean(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("first_stored_at", TIME, nullable=False),
        sa.Column("wall_clock", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("incidents_by_closing", "incidents", ["closed_at"])
    op.create_index("incidents_by_incident_id", "incidents", ["incident_id"], unique=True)
    op.create_index("incidents_by_kind", "incidents", ["kind", "opened_at"])
    op.create_index("incidents_by_opening", "incidents", ["opened_at"])
    op.create_index("incidents_by_reporter", "incidents", ["reporter", "opened_at"])
    op.create_index("ix_incidents_first_stored_at", "incidents", ["first_stored_at"])
    op.create_index("ix_incidents_stored_at", "incidents", ["stored_at"])
    op.create_index(
        "one_topic_silence",
        "incidents",
        ["wall_clock"],
        unique=True,
        sqlite_where=sa.text("wall_clock AND closed_at IS NULL"),
        postgresql_where=sa.text("wall_clock AND closed_at IS NULL"),
    )
    op.create_table(
        "judged_alerts",
        sa.Column("alert_id", sa.Text(), nullable=False),
        sa.Column("action_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("alert_id", "action_id"),
    )
    op.create_index("ix_judged_alerts_action_id", "judged_alerts", ["action_id"])
    op.create_table(
        "mutes",
        sa.Column("id", ID, nullable=False),
        sa.Column("action_id", sa.BigInteger(), nullable=False),
        sa.Column("reporter", sa.Text()),
        sa.Column("segment", sa.Text()),
        sa.Column("field", sa.Text()),
        sa.Column("kind", sa.Text()),
        sa.Column("cause", sa.Text()),
        sa.Column("incident_id", sa.Text()),
        sa.Column("expires_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_mutes_action_id", "mutes", ["action_id"])
    op.create_index("ix_mutes_expires_at", "mutes", ["expires_at"])
    op.create_table(
        "outbox",
        sa.Column("id", ID, nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_stream", "outbox", ["stream", "id"])
    op.create_table(
        "rejects",
        sa.Column("id", ID, nullable=False),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("position", sa.Text()),
        sa.Column("record_id", sa.Text()),
        sa.Column("time", TIME),
        sa.Column("reporter", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("record", sa.Text()),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("historical", sa.Boolean(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_rejects_stored_at", "rejects", ["stored_at"])
    op.create_index("rejects_by_reason", "rejects", ["reason", "time"])
    op.create_index("rejects_by_time", "rejects", ["time"])
    op.create_table(
        "slices",
        sa.Column("slice_id", sa.Text(), nullable=False),
        sa.Column("times", sa.LargeBinary(), nullable=False),
        sa.Column("values", sa.LargeBinary(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("slice_id"),
    )
    op.create_index("ix_slices_stored_at", "slices", ["stored_at"])
    op.create_table(
        "snapshots",
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("format", sa.BigInteger(), nullable=False),
        sa.Column("manifest", sa.LargeBinary(), nullable=False),
        sa.Column("checksum", sa.Text(), nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("stream", "slot"),
    )
    op.create_table(
        "streams",
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("offsets", sa.JSON(), nullable=False),
        sa.Column("source", sa.JSON(none_as_null=True)),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("running", sa.Boolean(), nullable=False),
        sa.Column("heartbeat_at", TIME),
        sa.Column("last_record_at", TIME),
        sa.Column("clock", TIME),
        sa.Column("lag", sa.BigInteger()),
        sa.Column("records_per_second", sa.Double()),
        sa.Column("problem", sa.Text()),
        sa.PrimaryKeyConstraint("stream"),
    )
