"""Which records an incident without alerts is about, so that a query can name them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

MOST_NAMED = 100
REJECTED = sa.text(
    "SELECT incident_id, record_id FROM incidents JOIN rejects ON rejects.reporter = incidents.reporter "
    "AND rejects.time BETWEEN opened_at AND updated_at WHERE kind = 'rejects' AND record_id > '' ORDER BY rejects.id"
)
NAME_THEM = sa.text("UPDATE incidents SET record_ids = :ids WHERE incident_id = :incident")


def upgrade() -> None:
    op.add_column("incidents", sa.Column("record_ids", sa.Text))
    connection = op.get_bind()
    named: dict[str, list[str]] = {}
    for incident, record in connection.execute(REJECTED):
        if len(ids := named.setdefault(incident, [])) <= MOST_NAMED:
            ids.append(record if len(ids) < MOST_NAMED else "…")
    for incident, ids in named.items():
        connection.execute(NAME_THEM, {"incident": incident, "ids": ", ".join(ids)})
