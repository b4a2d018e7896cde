"""The worklist. An item's state is never stored: it follows from its members and from what people did about it."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from oddlot._monitor.desk import tallies
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import Store
from oddlot._monitor.store.filing import CRITICAL
from oddlot._monitor.store.queries_feed import feed_clock
from oddlot._monitor.store.rows import Query, in_parts, now
from oddlot._monitor.store.schema import actions, alerts, answers, incidents, item_actions
from oddlot._monitor.store.selection import Selection

STATES = ("new", "queried", "answered", "overdue", "fixed", "dismissed")
NEEDING_A_PERSON = ("new", "answered", "overdue")
MOST_ANSWERS_SHOWN = 3
COLUMNS = (
    *("item_id", "status", "severity", "reporter", "field", "cause", "rule", "records", "fixed", "unasked"),
    *("incidents", "first_at", "last_at", "came_back", "verdict", "note", "muted", "queried_at", "due_at"),
    *("answered_at", "answer", "explanation", "alert_id", "incident_id", "can_be_asked"),
)


def read_items(store: Store, reporter: str | None = None, item_ids: Sequence[str] | None = None) -> pl.DataFrame:
    """Items in every state, gravest first. `described` completes those that are to be shown."""
    clock = feed_clock(store) or now()
    with store.reading() as connection:
        groups = tallies.tally(connection, clock, reporter, item_ids)
    items = _summed_up(_with_queries(store, groups))
    doubt = (pl.col("verdict") == "error").fill_null(False).cast(pl.Int64) + (pl.col("status") == "overdue")
    weight = pl.col("gravity") + pl.col("records").clip(1).log10() + doubt
    is_over = pl.col("status").is_in(["fixed", "dismissed"])
    return items.sort(is_over, weight, "last_at", "item_id", descending=[False, True, True, False], nulls_last=True)


def selected(items: pl.DataFrame, wanted: Selection, usually: Sequence[str] = NEEDING_A_PERSON) -> pl.DataFrame:
    states = wanted.statuses(STATES, "items") if wanted.status else usually
    items = items.filter(pl.col("status").is_in(states or STATES))
    items = items.filter(pl.col("last_at") >= wanted.since) if wanted.since else items
    return items.filter(pl.col("first_at") < wanted.until) if wanted.until else items


def find_items(store: Store, item_ids: Sequence[str]) -> pl.DataFrame:
    found = read_items(store, item_ids=item_ids)
    if unknown := set(item_ids) - set(found["item_id"]):
        raise OddlotError(f"There is no item {min(unknown)!r}. `oddlot worklist --status all` lists them.")
    return found


def described(store: Store, items: pl.DataFrame) -> pl.DataFrame:
    """With the sentence of each item's gravest member, the latest note and the latest answer."""
    of_alerts = sa.select(*alerts.c["id", "explanation", "note", "alert_id", "incident_id"])
    of_incidents = sa.select(
        incidents.c.id, incidents.c.cause.label("explanation"), *incidents.c["note", "incident_id"]
    )
    examples = [
        _looked_up(store, query, table.c.id, items.filter(has_incidents=has_incidents)["example"]).with_columns(
            has_incidents=has_incidents
        )
        for query, table, has_incidents in ((of_alerts, alerts, False), (of_incidents, incidents, True))
    ]
    notes = sa.select(actions.c.id.label("noted_by"), actions.c.note.label("item_note"))
    said = sa.select(answers.c.action_id.label("answered_by"), answers.c.item_id, answers.c.text).distinct()
    texts = _looked_up(store, said, answers.c.action_id, items["answered_by"]).group_by("answered_by", "item_id")
    more = pl.when(pl.len() > MOST_ANSWERS_SHOWN).then(pl.format(" | and {} more", pl.len() - MOST_ANSWERS_SHOWN))
    answer = pl.col("text").sort().head(MOST_ANSWERS_SHOWN).str.join(" | ") + more.fill_null("")
    for table, keys in (
        (pl.concat(examples, how="diagonal").rename({"id": "example"}), ["example", "has_incidents"]),
        (_looked_up(store, notes, actions.c.id, items["noted_by"]), ["noted_by"]),
        (texts.agg(answer=answer), ["answered_by", "item_id"]),
    ):
        items = items.join(table, keys, "left", maintain_order="left")
    return items.with_columns(note=pl.coalesce("item_note", "note")).select(COLUMNS)


def _looked_up(store: Store, query: Query, key: sa.Column[int], values: pl.Series) -> pl.DataFrame:
    parts = list(in_parts(values.drop_nulls().unique().to_list())) or [[]]
    return pl.concat(store.frame(query.where(key.in_(part))) for part in parts)


def _latest_actions(store: Store) -> pl.DataFrame:
    def latest(which: sa.ColumnElement[bool], name: str, part: sa.Column[int] | sa.Column[datetime]) -> sa.Label[int]:
        return sa.func.max(sa.case((which, part))).label(name)

    action, is_answer = actions.c, actions.c.kind == "answer"
    query = sa.select(
        item_actions.c.item_id,
        latest(item_actions.c.is_reminder, "reminded_by", action.id),
        latest(is_answer, "answered_by", action.id),
        latest(is_answer, "answered_at", action.at),
        latest(action.kind == "verdict", "judged_by", action.id),
        latest(action.note.is_not(None), "noted_by", action.id),
    ).where(action.id == item_actions.c.action_id, action.undone_at.is_(None))
    return store.frame(query.group_by(item_actions.c.item_id))


def _with_queries(store: Store, groups: pl.DataFrame) -> pl.DataFrame:
    """Each group with the query that last asked about it, and what became of that."""
    sent = sa.select(actions.c.id.label("query"), actions.c.at.label("queried_at"), actions.c.due_at)
    # What has since proved to be the whole feed's fault is no longer awaited from any reporter.
    is_asked = pl.col("queried_by").is_not_null() & pl.col("can_be_asked")
    query = pl.when(is_asked).then(pl.max_horizontal("queried_by", "reminded_by"))
    groups = groups.join(_latest_actions(store), "item_id", "left").with_columns(query=query)
    groups = groups.join(_looked_up(store, sent, actions.c.id, groups["query"]), "query", "left")
    is_answered = (pl.col("answered_by") > pl.col("query")).fill_null(False)
    # A verdict shows that the answer has been read. The reporter then has as long again to correct its records.
    is_read = is_answered & (pl.col("judged_by") > pl.col("answered_by")).fill_null(False)
    extended = pl.col("due_at") + pl.duration(days=(pl.col("answered_at") - pl.col("queried_at")).dt.total_days())
    return groups.with_columns(
        is_unread=is_answered & ~is_read, due_at=pl.when(is_answered).then(extended).otherwise("due_at")
    )


def _summed_up(groups: pl.DataFrame) -> pl.DataFrame:
    pending, fixed = pl.col("is_pending"), pl.col("is_fixed")
    # While anything is left to do, the figures are about that.
    groups = groups.with_columns(is_current=pending | ~pending.any().over("item_id"))

    def current(name: str) -> pl.Expr:
        return pl.col(name).filter("is_current")

    items = groups.group_by("item_id").agg(
        pl.col("reporter", "field", "cause", "rule", "can_be_asked", "answered_by", "answered_at", "noted_by").first(),
        current("records").sum(),
        current("incidents").sum(),
        current("first_at").min(),
        current("last_at").max(),
        current("gravity").max(),
        current("example").get(current("gravest").arg_max()),
        current("muted").all(),
        current("verdict").min(),  # In alphabetical order, "error" comes first.
        current("queried_at").max(),
        pl.col("due_at").filter(pending).min(),
        pending.any(),
        pl.col("is_unread").filter(pending).any(),
        fixed=pl.col("records").filter(fixed).sum(),
        unasked=pl.max_horizontal("records", "incidents").filter(pending & pl.col("query").is_null()).sum(),
        first_fixed_at=pl.col("fixed_at").filter(fixed).min(),
        ends_fixed=fixed.sort_by("last_at", "is_fixed").last(),
    )
    status = (
        pl.when(~pending)
        .then(pl.when("ends_fixed").then(pl.lit("fixed")).otherwise(pl.lit("dismissed")))
        .when("is_unread")
        .then(pl.lit("answered"))
        .when(pl.col("due_at").is_null())
        .then(pl.lit("new"))
        .when(pl.col("due_at") < now())
        .then(pl.lit("overdue"))
        .otherwise(pl.lit("queried"))
    )
    return items.with_columns(
        status=status,
        severity=pl.when(pl.col("gravity") >= CRITICAL).then(pl.lit("critical")).otherwise(pl.lit("warning")),
        came_back=pending & (pl.col("first_fixed_at") <= pl.col("first_at")).fill_null(False),
        has_incidents=pl.col("incidents") > 0,
    )
