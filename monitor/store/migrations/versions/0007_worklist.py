"""Alerts are filed under items, which can be judged, queried and answered. Notifications use the outbox."""

from hashlib import blake2b
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TIME = sa.DateTime(timezone=True)
# An alert's item. Those of an incident that has no reporter are the whole feed's.
KEY = (
    "CASE WHEN EXISTS (SELECT 1 FROM incidents WHERE incidents.incident_id = alerts.incident_id "
    "AND incidents.reporter IS NULL) THEN '' ELSE coalesce(alerts.reporter, '') END",
    "coalesce(alerts.field, '')",
    "substr(coalesce(alerts.cause, ''), 1, 512)",
    "CASE WHEN alerts.detector = 'rule' THEN substr(rtrim(coalesce(alerts.explanation, ''), '.'), 1, 512) ELSE '' END",
)
PARTS = ("reporter", "field", "cause", "rule")


def upgrade() -> None:
    _add_columns()
    _create_tables()
    _file_alerts()
    _carry_over_verdicts()
    states = ["item_id", "status", "verdict", "mute_id", "queried_by", "dismissed_by"]
    op.create_index("alerts_by_item", "alerts", [*states, "time", "review_at", "resolved_at", "gravity", "id"])
    for name, columns, where in (
        ("errors_by_reporter", ["record_id", "resolved_at", "status"], "(verdict = 'error' OR status = 'corrected')"),
        ("breaches_by_reporter", ["detector"], "detector = 'rule' AND coalesce(verdict, '') <> 'expected'"),
    ):
        columns = ["reporter", "time", "item_id", "verdict", *columns]
        op.create_index(name, "alerts", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
    settled = sa.text("verdict IS NULL AND (status <> 'open' OR dismissed_by IS NOT NULL OR mute_id IS NOT NULL)")
    op.create_index("settled_alerts", "alerts", ["stored_at"], sqlite_where=settled, postgresql_where=settled)


def _add_columns() -> None:
    marks = {"queried_by": sa.BigInteger, "dismissed_by": sa.BigInteger}
    added: dict[str, dict[str, Any]] = {
        "alerts": {"rule": sa.Text, "item_id": sa.Text, "gravity": sa.BigInteger, **marks},
        "incidents": marks,
        "actions": {"due_at": TIME, "feed_time": TIME},
        "mutes": {"item_id": sa.Text},
        "outbox": {"claimed_until": TIME},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.add_column("judged_alerts", sa.Column("shared", sa.Boolean, nullable=False, server_default=sa.false()))


def _create_tables() -> None:
    def action() -> sa.Column[int]:
        return sa.Column("action_id", sa.BigInteger, primary_key=True, index=True)

    op.create_table("items", sa.Column("item_id", sa.Text, primary_key=True), *(sa.Column(n, sa.Text) for n in PARTS))
    op.create_table("judged_incidents", sa.Column("incident_id", sa.Text, primary_key=True), action())
    op.create_table(
        "item_actions",
        sa.Column("item_id", sa.Text, primary_key=True),
        action(),
        sa.Column("reporter", sa.Text),
        sa.Column("is_reminder", sa.Boolean),
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("action_id", sa.BigInteger, nullable=False, index=True),
        sa.Column("item_id", sa.Text, nullable=False, index=True),
        sa.Column("reference", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table("notified", sa.Column("key", sa.Text, primary_key=True), sa.Column("at", TIME, nullable=False))


def _file_alerts() -> None:
    joined = " || :gap || ".join(KEY)
    keys = op.get_bind().execute(sa.text(f"SELECT DISTINCT {', '.join(KEY)} FROM alerts")).all()
    rows: list[dict[str, Any]] = [
        {"key": "\x1f".join(key), **{name: part or None for name, part in zip(PARTS, key, strict=True)}} for key in keys
    ]
    if not rows:
        return
    for row in rows:
        row["item_id"] = "w" + blake2b(row["key"].encode(), digest_size=5).hexdigest()
    # Keys can be too long for an index, so the look-up goes by reporter first.
    columns = [sa.Column(name, sa.Text) for name in ("item_id", "key", *PARTS)]
    op.bulk_insert(op.create_table("item_keys", *columns), rows)
    op.create_index("item_keys_by_reporter", "item_keys", [sa.text("coalesce(reporter, '')")])
    op.execute(f"INSERT INTO items SELECT item_id, {', '.join(PARTS)} FROM item_keys")
    powers = " ".join(
        f"WHEN abs(factor) > 3.16e{n - 1} OR abs(nullif(factor, 0)) < 3.16e-{n} THEN {n}" for n in range(9, 0, -1)
    )
    filing = f"""
        UPDATE alerts SET
            rule = nullif({KEY[3]}, ''),
            item_id = (SELECT item_id FROM item_keys
                WHERE coalesce(item_keys.reporter, '') = {KEY[0]} AND key = {joined}),
            gravity = CASE {powers} WHEN cause IN ('inverted rate', 'swapped legs', 'wrong sign', 'placeholder') THEN 2
                WHEN detector = 'rule' OR cause = 'zero' THEN 1 ELSE 0 END
                + CASE WHEN incident_id IN (SELECT incident_id FROM incidents WHERE severity = 'critical')
                THEN 100 ELSE 0 END
    """
    op.execute(sa.text(filing).bindparams(gap="\x1f"))
    op.drop_table("item_keys")


def _carry_over_verdicts() -> None:
    on_incidents = "FROM actions WHERE kind = 'verdict' AND incident_id IS NOT NULL"
    op.execute(f"INSERT INTO judged_incidents SELECT incident_id, id {on_incidents}")
    op.execute(f"UPDATE judged_alerts SET shared = TRUE WHERE action_id IN (SELECT id {on_incidents})")
