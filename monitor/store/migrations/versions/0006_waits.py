"""How long each stream has waited for records, so that a restart does not forget how its feed delivers."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("streams", sa.Column("waits", sa.JSON(none_as_null=True)))
