"""The tables. A change here needs a migration in `migrations/versions` and a new `REVISION`."""

from datetime import UTC, datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from oddlot._monitor import outcome

REVISION = "0009"
VERSION_TABLE = "oddlot_version"


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite keeps no zone, so times go in as UTC and come out marked as such."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


SQL_TYPES: dict[Any, Any] = {
    pl.String: sa.Text,
    pl.Int64: sa.BigInteger,
    pl.Float64: sa.Double,
    pl.Boolean: sa.Boolean,
    pl.Binary: sa.LargeBinary,
    pl.Datetime: UtcTime,
}
metadata = sa.MetaData()


def _columns(table: pl.Schema, *keys: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, SQL_TYPES[kind.base_type()], nullable=name not in keys) for name, kind in table.items()]


def _id() -> sa.Column[int]:
    """Rises in the order of writing. SQLite numbers only a column declared INTEGER, which is 64 bits there."""
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _provenance() -> list[sa.Column[Any]]:
    return [
        sa.Column("stream", sa.Text, nullable=False),
        sa.Column("historical", sa.Boolean, nullable=False),  # From `oddlot replay --store`.
        sa.Column("stored_at", UtcTime, nullable=False, index=True),
    ]


def _judgement() -> list[sa.Column[Any]]:
    """The latest verdict that stands, copied from `actions` so that lists can filter on it."""
    return [sa.Column("verdict", sa.Text), sa.Column("note", sa.Text)]


def _marks() -> list[sa.Column[Any]]:
    """The actions that first asked its reporter about it, and that took it off the worklist."""
    return [sa.Column("queried_by", sa.BigInteger), sa.Column("dismissed_by", sa.BigInteger)]


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


# What the monitor found.

# With these in its index, a list's filter that matches little need not read the wide rows.
_FILTERED = ("status", "verdict", "mute_id", "incident_id")
UNTAUGHT = "coalesce(verdict, '') <> coalesce(taught, '')"
CONFIRMED_ERROR = "(verdict = 'error' OR status = 'corrected')"
RULE_BREACH = "detector = 'rule' AND coalesce(verdict, '') <> 'expected'"
MAYBE_SETTLED = "verdict IS NULL AND (status <> 'open' OR dismissed_by IS NOT NULL OR mute_id IS NOT NULL)"
TO_REVIEW = "status = 'open' AND verdict IS NULL AND mute_id IS NULL AND dismissed_by IS NULL"
ITEM_STATES = ("item_id", "status", "verdict", "mute_id", "queried_by", "dismissed_by")
_CHARGED = ("reporter", "time", "item_id", "verdict")
alerts = sa.Table(
    "alerts",
    metadata,
    _id(),
    *_columns(outcome.ALERTS, "alert_id"),
    *_provenance(),
    *_judgement(),
    sa.Column("mute_id", sa.BigInteger),  # The mute that covered it, if any.
    sa.Column("taught", sa.Text),  # The verdict that the engine has learned from.
    _partial_index("untaught_alerts", "stream", where=UNTAUGHT),
    sa.Column("item_id", sa.Text),
    sa.Column("gravity", sa.BigInteger),
    *_marks(),
    # The worklist and the scorecards read only these three indexes, never the rows.
    sa.Index("alerts_by_item", *ITEM_STATES, "time", "review_at", "resolved_at", "gravity", "id"),
    _partial_index("errors_by_reporter", *_CHARGED, "record_id", "resolved_at", "status", where=CONFIRMED_ERROR),
    _partial_index("breaches_by_reporter", *_CHARGED, "detector", where=RULE_BREACH),
    _partial_index("settled_alerts", "stored_at", where=MAYBE_SETTLED),  # Retention need not walk the rest.
    sa.Index("alerts_by_alert_id", "alert_id", unique=True),
    sa.Index("alerts_by_time", "time", *_FILTERED),
    sa.Index("alerts_by_reporter", "reporter", "time", *_FILTERED),
    sa.Index("alerts_by_segment", "segment", "time", *_FILTERED),
    sa.Index("alerts_by_incident", "incident_id", "time"),
    _partial_index("alerts_by_mute", "mute_id", where="mute_id IS NOT NULL"),
    _partial_index("unmuted_alerts_by_incident", "incident_id", where="mute_id IS NULL"),
    _partial_index("unreviewed_alerts_by_incident", "incident_id", "mute_id", where=TO_REVIEW),
    _partial_index("muted_alerts_by_time", "time", where="mute_id IS NOT NULL"),
    _partial_index("judged_alerts_by_time", "time", where="verdict IS NOT NULL"),
    sa.Index("alerts_by_record", "record_id"),
    sa.Index("alerts_by_slice", "slice_id"),
)
incidents = sa.Table(
    "incidents",
    metadata,
    _id(),
    *_columns(outcome.INCIDENTS, "incident_id"),
    *_provenance(),
    *_judgement(),
    *_marks(),
    sa.Column("first_stored_at", UtcTime, nullable=False, index=True),
    sa.Column("wall_clock", sa.Boolean, nullable=False),  # The whole topic's silence, which replay cannot find.
    sa.Index("incidents_by_incident_id", "incident_id", unique=True),
    sa.Index("incidents_by_opening", "opened_at"),
    sa.Index("incidents_by_closing", "closed_at"),
    sa.Index("incidents_by_reporter", "reporter", "opened_at"),
    sa.Index("incidents_by_kind", "kind", "opened_at"),
    _partial_index("one_topic_silence", "wall_clock", where="wall_clock AND closed_at IS NULL", unique=True),
)
items = sa.Table(
    "items",
    metadata,
    sa.Column("item_id", sa.Text, primary_key=True),
    *(sa.Column(name, sa.Text) for name in ("reporter", "field", "cause", "rule")),
)
rejects = sa.Table(
    "rejects",
    metadata,
    _id(),
    *_columns(outcome.REJECTS),
    *_provenance(),
    sa.Index("rejects_by_reason", "reason", "time"),
    sa.Index("rejects_by_time", "time"),
)
findings = sa.Table(
    "findings",
    metadata,
    _id(),
    *_columns(outcome.FINDINGS, "finding_id"),
    *_provenance(),
    sa.Index("findings_by_finding_id", "finding_id", unique=True),
    sa.Index("findings_by_record", "record_id"),
)
changes = sa.Table(
    "changes",
    metadata,
    _id(),
    *_columns(outcome.CHANGES),
    *_provenance(),
    sa.Index("changes_by_time", "time", "reporter", "field"),
)
slices = sa.Table(
    "slices",
    metadata,
    sa.Column("slice_id", sa.Text, primary_key=True),
    sa.Column("times", sa.LargeBinary, nullable=False),  # Little-endian int64 microseconds.
    sa.Column("values", sa.LargeBinary, nullable=False),  # Little-endian float32.
    sa.Column("stored_at", UtcTime, nullable=False, index=True),
)
counts = sa.Table(
    "counts",
    metadata,
    *_columns(outcome.COUNTS, "bucket", "reporter"),
    sa.Column("stream", sa.Text),  # In the key, so that monitors never wait for each other's rows.
    sa.Column("stored_at", UtcTime, nullable=False),
    sa.PrimaryKeyConstraint("bucket", "reporter", "stream"),
    sa.Index("counts_by_reporter", "reporter", "bucket"),
)

# What people decided.

actions = sa.Table(
    "actions",
    metadata,
    _id(),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("user", sa.Text),
    sa.Column("kind", sa.Text, nullable=False),  # verdict, mute, accept, dismiss, query, answer or undo
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("verdict", sa.Text),
    sa.Column("incident_id", sa.Text),
    sa.Column("applied_at", UtcTime),  # When the monitor accepted the new level.
    sa.Column("undone_at", UtcTime),
    sa.Column("due_at", UtcTime),  # Of a query,
    sa.Column("feed_time", UtcTime),  # and the feed's clock when it was written.
    sa.Index("actions_by_kind", "kind", "applied_at"),
    sa.Index("actions_by_incident", "incident_id"),
)
judged_alerts = sa.Table(
    "judged_alerts",
    metadata,
    sa.Column("alert_id", sa.Text, primary_key=True),
    sa.Column("action_id", sa.BigInteger, primary_key=True, index=True),
    sa.Column("shared", sa.Boolean, nullable=False, server_default=sa.false()),  # With its incident or item.
)
judged_incidents = sa.Table(
    "judged_incidents",
    metadata,
    sa.Column("incident_id", sa.Text, primary_key=True),
    sa.Column("action_id", sa.BigInteger, primary_key=True, index=True),
)
item_actions = sa.Table(
    "item_actions",
    metadata,
    sa.Column("item_id", sa.Text, primary_key=True),
    sa.Column("action_id", sa.BigInteger, primary_key=True, index=True),
    sa.Column("reporter", sa.Text),
    sa.Column("is_reminder", sa.Boolean),  # A query that repeats all that is pending.
)
answers = sa.Table(
    "answers",
    metadata,
    _id(),
    sa.Column("action_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("item_id", sa.Text, nullable=False, index=True),
    sa.Column("reference", sa.Text),  # The alert or incident on whose row it stood.
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("round", sa.Text),  # That row's due date and reminder mark, as they came back.
)
SCOPE = ("reporter", "segment", "field", "kind", "cause", "incident_id", "item_id")
mutes = sa.Table(
    "mutes",
    metadata,
    _id(),
    sa.Column("action_id", sa.BigInteger, nullable=False, index=True),
    *(sa.Column(name, sa.Text) for name in SCOPE),  # Null matches anything.
    sa.Column("expires_at", UtcTime, nullable=False, index=True),  # An undo brings it forward to that moment.
    sa.Column("starts_at", UtcTime),  # Null: at once.
)

# How to go on after a stop.

streams = sa.Table(
    "streams",
    metadata,
    sa.Column("stream", sa.Text, primary_key=True),  # Empty for the whole topic.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("sequence", sa.BigInteger, nullable=False),  # Of the last entry written to the batch log.
    sa.Column("offsets", sa.JSON, nullable=False),  # The next to read, by partition.
    sa.Column("source", sa.JSON(none_as_null=True)),  # What the offsets refer to, in the reader's own terms.
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("owner", sa.Text),
    sa.Column("running", sa.Boolean, nullable=False),  # Stays true after a crash: see `heartbeat_at`.
    sa.Column("heartbeat_at", UtcTime),
    sa.Column("last_record_at", UtcTime),
    sa.Column("waits", sa.JSON(none_as_null=True)),  # How long it has waited for records: see `Arrivals`.
    sa.Column("clock", UtcTime),  # The feed's.
    sa.Column("lag", sa.BigInteger),
    sa.Column("records_per_second", sa.Double),
    sa.Column("problem", sa.Text),
)
batch_log = sa.Table(
    "batch_log",
    metadata,
    sa.Column("stream", sa.Text, primary_key=True),
    sa.Column("sequence", sa.BigInteger, primary_key=True),
    sa.Column("payload", sa.LargeBinary),
    sa.Column("accepted_incident", sa.Text),
    sa.Column("lessons", sa.LargeBinary),
)
source_parts = sa.Table(
    "source_parts",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),  # A file, or a stretch of a table.
    sa.Column("facts", sa.JSON, nullable=False),
)
taken_rows = sa.Table(
    "taken_rows",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("hashes", sa.LargeBinary, nullable=False),  # Little-endian uint64.
)
snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("stream", sa.Text, primary_key=True),
    sa.Column("slot", sa.BigInteger, primary_key=True),
    sa.Column("sequence", sa.BigInteger, nullable=False),
    sa.Column("format", sa.BigInteger, nullable=False),
    sa.Column("manifest", sa.LargeBinary, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("stored_at", UtcTime, nullable=False),
)
chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("stream", sa.Text, primary_key=True),
    sa.Column("slot", sa.BigInteger, primary_key=True),
    sa.Column("array", sa.Text, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
outbox = sa.Table(
    "outbox",
    metadata,
    _id(),
    sa.Column("stream", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("payload", sa.Text, nullable=False),
    sa.Column("claimed_until", UtcTime),  # For a notification that some monitor is sending.
    sa.Index("outbox_by_stream", "stream", "id"),
    sqlite_autoincrement=True,  # A late delivery report must not name a newer message.
)
notified = sa.Table(
    "notified",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),  # An incident, or a day's digest, that has been put in the outbox.
    sa.Column("at", UtcTime, nullable=False),
)
