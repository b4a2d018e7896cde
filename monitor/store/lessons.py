"""What the engine must be told of the store: people's verdicts, and alerts from before it followed them."""

from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from oddlot._monitor import outcome
from oddlot._monitor.outcome import Lesson
from oddlot._monitor.store.schema import UNTAUGHT, alerts

LESSONS_AT_ONCE = 2_000
MOST_RECALLED = 100_000


def pending(connection: sa.Connection, stream: str, most: int | None = LESSONS_AT_ONCE) -> list[Lesson]:
    """Alerts whose verdict has been given, changed or undone since the engine last heard of it."""
    query = sa.select(*alerts.c[Lesson._fields]).where(sa.text(UNTAUGHT), alerts.c.stream == stream)
    return [Lesson(*row) for row in connection.execute(query.limit(most))]


def mark_taught(connection: sa.Connection, lessons: Sequence[Lesson]) -> None:
    """A verdict that has changed again meanwhile stays pending."""
    mark = alerts.update().where(alerts.c.alert_id == sa.bindparam("name")).values(taught=sa.bindparam("told"))
    if lessons:
        connection.execute(mark, [{"name": lesson.alert_id, "told": lesson.verdict} for lesson in lessons])


def open_alerts(connection: sa.Connection, stream: str) -> pl.DataFrame:
    names = ("alert_id", "record_id", "reporter", "serial", "detector", "field", "value")
    query = sa.select(*alerts.c[names]).filter_by(stream=stream, status="open").order_by(alerts.c.id.desc())
    rows = connection.execute(query.limit(MOST_RECALLED)).all()
    return pl.DataFrame(list(map(tuple, rows)), {name: outcome.ALERTS[name] for name in names}, orient="row")
