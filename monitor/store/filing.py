"""Files each new alert under its item: one reporter's problem with one field, for one cause or rule."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.store.rows import MOST_KEY_CHARACTERS, clean_text, in_parts, upsert
from oddlot._monitor.store.schema import actions, alerts, incidents, item_actions, items, judged_alerts, mutes

ITEM_ID = r"w[0-9a-f]{10}"  # With its letter, no spreadsheet takes one for a number.
# An alert's gravity is how many powers of ten it is off, with this added if its incident is critical.
CRITICAL, MOST_POWERS = 100, 9
SEVERAL_REPORTERS = 3
LEAST_POWERS = {"inverted rate": 2, "swapped legs": 2, "wrong sign": 2, "placeholder": 2, "zero": 1, "broken rule": 1}


class Problem(NamedTuple):
    reporter: str | None  # None for the whole feed.
    field: str | None
    cause: str | None  # An alert's, or the kind of an incident that has no alerts.
    rule: str | None = None

    def stored(self) -> "Problem":
        return Problem(*(clean_text(part, MOST_KEY_CHARACTERS) if part else None for part in self))

    @property
    def item_id(self) -> str:
        return "w" + blake2b("\x1f".join(part or "" for part in self.stored()).encode(), digest_size=5).hexdigest()


def with_items(connection: sa.Connection, new: pl.DataFrame, their_incidents: pl.DataFrame) -> pl.DataFrame:
    """The new alerts with `item_id` and `gravity`. Items are added as needed."""
    if new.is_empty():
        return new
    of_whole_feed = their_incidents.filter(pl.col("reporter").is_null())["incident_id"].implode()
    critical = their_incidents.filter(severity="critical")["incident_id"].implode()
    owner = pl.when(~pl.col("incident_id").is_in(of_whole_feed).fill_null(False)).then("reporter")
    problems = [Problem(*row) for row in new.select(owner, "field", "cause", "rule").iter_rows()]
    ids = add_items(connection, problems)
    powers = pl.col("factor").replace(0, None).abs().log10().abs().round().fill_nan(None).clip(0, MOST_POWERS)
    gravity = pl.max_horizontal(powers, pl.col("cause").replace_strict(LEAST_POWERS, default=0))
    gravity += CRITICAL * pl.col("incident_id").is_in(critical).fill_null(False)
    return new.with_columns(item_id=pl.Series([ids[problem] for problem in problems]), gravity=gravity.cast(pl.Int64))


def add_items(connection: sa.Connection, problems: Sequence[Problem]) -> dict[Problem, str]:
    ids = {problem: problem.item_id for problem in set(problems)}
    # In one order, so that two monitors cannot wait for each other.
    rows = [{"item_id": ids[problem], **problem.stored()._asdict()} for problem in sorted(ids, key=ids.__getitem__)]
    if rows:
        connection.execute(upsert(connection.dialect.name, items).on_conflict_do_nothing(), rows)
    return ids


def move_to_whole_feed(connection: sa.Connection, changed: pl.DataFrame) -> None:
    """Before incidents are stored: one that turns out to be the whole feed's takes its alerts along."""
    for part in in_parts(changed.filter(pl.col("reporter").is_null())["incident_id"].to_list() if len(changed) else []):
        turning = incidents.c.incident_id.in_(part), incidents.c.reporter.is_not(None)
        theirs = alerts.c.incident_id.in_(sa.select(incidents.c.incident_id).where(*turning))
        left = sa.select(items).where(items.c.item_id.in_(sa.select(alerts.c.item_id).where(theirs)))
        moves = {row.item_id: Problem(None, row.field, row.cause, row.rule) for row in connection.execute(left)}
        ids = add_items(connection, list(moves.values()))
        for old, problem in moves.items():
            connection.execute(alerts.update().where(theirs, alerts.c.item_id == old).values(item_id=ids[problem]))


def gather_common_breaches(connection: sa.Connection, new: pl.DataFrame, changed: pl.DataFrame) -> None:
    """When a column changes for the whole feed and several reporters then break one rule on it, none is to blame."""
    of_columns = changed.filter(kind="column")["incident_id"].to_list() if len(changed) else []
    if not of_columns and new["rule"].null_count() == len(new):
        return
    faults = incidents.select().filter_by(kind="column", reporter=None).where(incidents.c.opened_at.is_not(None))
    faults = faults.where(incidents.c.closed_at.is_(None) | incidents.c.incident_id.in_(of_columns))
    for fault in connection.execute(faults).all():
        during = alerts.c.time >= (fault.began_at or fault.opened_at)
        during &= alerts.c.time <= fault.closed_at if fault.closed_at else sa.true()
        has_breaches = sa.exists().where(alerts.c.item_id == items.c.item_id, during)
        rules = connection.execute(sa.select(*items.c["field", "cause", "rule"]).where(items.c.rule > "").distinct())
        for field, cause, rule in rules.all():
            if field != fault.field and (fault.field or repr(field) not in fault.cause):
                continue
            common = Problem(None, field, cause, rule)
            breaking = set(connection.scalars(sa.select(items.c.item_id).filter_by(rule=rule).where(has_breaches)))
            if common.item_id in breaking or len(breaking) >= SEVERAL_REPORTERS:
                add_items(connection, [common])
                charged = alerts.c.item_id.in_(breaking - {common.item_id})
                connection.execute(alerts.update().where(charged, during).values(item_id=common.item_id))


def share_verdicts(connection: sa.Connection, new: pl.DataFrame, muted: Sequence[str]) -> None:
    """Give new alerts their item's verdict. "Expected" is shared through its mute, and so only while that lasts."""
    for part in in_parts(muted):
        by_verdict = sa.select(alerts.c.alert_id, actions.c.id).join_from(alerts, mutes, mutes.c.id == alerts.c.mute_id)
        by_verdict = by_verdict.join(actions, actions.c.id == mutes.c.action_id).where(actions.c.kind == "verdict")
        found = connection.execute(by_verdict.where(alerts.c.alert_id.in_(part))).all()
        for action in {row.id for row in found}:
            _share(connection, action, [row.alert_id for row in found if row.id == action])
    for part in in_parts(new["item_id"].unique().to_list()):
        latest = sa.select(item_actions.c.item_id, sa.func.max(actions.c.id).label("action"))
        latest = latest.where(item_actions.c.item_id.in_(part), actions.c.id == item_actions.c.action_id)
        latest = latest.where(actions.c.kind == "verdict", actions.c.undone_at.is_(None))
        standing = latest.group_by(item_actions.c.item_id).subquery()
        shared = sa.select(standing).where(actions.c.id == standing.c.action, actions.c.verdict != "expected")
        for item_id, action in connection.execute(shared).all():
            _share(connection, action, new.filter(item_id=item_id)["alert_id"].to_list())


def _share(connection: sa.Connection, action: int, alert_ids: Sequence[str]) -> None:
    verdict, note = connection.execute(sa.select(*actions.c["verdict", "note"]).filter_by(id=action)).one()
    for part in in_parts(alert_ids):
        unjudged = alerts.c.alert_id.in_(part), alerts.c.verdict.is_(None)
        rows = sa.select(alerts.c.alert_id, sa.literal(action), sa.true()).where(*unjudged)
        attach = upsert(connection.dialect.name, judged_alerts).from_select(["alert_id", "action_id", "shared"], rows)
        connection.execute(attach.on_conflict_do_nothing())
        # Nobody has looked at these records, so the monitor must not learn from them.
        connection.execute(alerts.update().where(*unjudged).values(verdict=verdict, note=note, taught=verdict))
