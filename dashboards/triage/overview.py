"""Is the feed healthy, and what needs attention now?"""

from datetime import datetime, timedelta

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import NOTHING, moment, number, plain, share
from oddlot._dashboards.theme import BLUE, GREEN, GREY, ORANGE, PINK, VERMILION
from oddlot._dashboards.triage import health
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, joined, severity_badge
from oddlot._dashboards.widgets import figures, heading, link, refresh_by_itself
from oddlot._monitor.outcome import STATUSES
from oddlot._monitor.store import queries, queries_feed
from oddlot._monitor.store.rows import now

MOST_PRESSING, MOST_RECENT = 6, 50
SPAN = timedelta(days=3)


def show(session: Session) -> None:
    refresh_by_itself()
    clock = queries_feed.feed_clock(session.store)
    heading("Overview", f"The feed's clock stands at {moment(clock)}." if clock else "No record has arrived yet.")
    beats = queries_feed.heartbeats(session.store)
    state = health.assess(beats, now())
    if not state.troubled:  # Every page has that banner already.
        health.banner(state)
    counts = queries_feed.hourly(session.store, clock or now(), SPAN)
    day = counts.tail(24).drop("bucket").sum().row(0, named=True)
    figures(
        ("Records a second", number(round(float(beats["records_per_second"].sum()), 1)) if state.live else NOTHING),
        ("Lag, in records", f"{beats['lag'].sum():,}" if state.live and beats["lag"].count() else NOTHING),
        ("Records, 24 h", f"{day['received']:,}"),
        ("Alerts, 24 h", f"{day['alerts']:,}", f"{share(day['alerts'], day['received'])} of records"),
        ("Rejects, 24 h", f"{day['rejected']:,}", f"{share(day['rejected'], day['received'])} of records"),
    )
    left, right = st.columns(2)
    with left:
        _attention(session)
    with right:
        _traffic(counts, clock)


def _attention(session: Session) -> None:
    by_severity, pressing = queries.needing_attention(session.store, MOST_PRESSING)
    # What opened and closed overnight wants a look too.
    recent = queries.find_incidents(session.store, queries.Filter(state="To review"), most=MOST_RECENT)
    incidents = queries.read_incidents(session.store, list(dict.fromkeys(pressing + recent)))
    order = pl.col("closed_at").is_not_null(), pl.col("severity").cast(pl.Enum(queries.SEVERITIES))
    with st.card("Needs attention", caption="Incidents that nobody has dealt with") as card:
        badges = " ".join(severity_badge(name, count) for name, count in by_severity.items())
        card.header_extras.markdown(f":small[Open now:] {badges}")
        for incident in incidents.sort(order, maintain_order=True).head(MOST_PRESSING).to_dicts():
            _incident_line(incident)
        if incidents.is_empty():
            st.markdown(":green[:material/check:] Nothing. New incidents appear here by themselves.")
        st.space("stretch")
        with st.container(horizontal=True):
            link("incidents", "All incidents", "arrow_forward")
            link("alerts", "All alerts", "arrow_forward")


def _incident_line(incident: Row) -> None:
    with st.container(gap="xxsmall", key=f"pressing {incident['incident_id']}"):
        title = joined(incident["kind"].capitalize(), incident["reporter"] or incident["segment"])
        opened = f"{incident['opened_at']:%a %d %b %H:%M}" if incident["opened_at"] else None
        state = joined(opened, "closed" if incident["closed_at"] else "open")
        label = f"{severity_badge(incident['severity'])} **{title}**&ensp;:gray[:small[{state}]]"
        link("incident", label, id=incident["incident_id"])
        st.caption(plain(incident["cause"] or ""), wrap=False)


def _traffic(counts: pl.DataFrame, clock: datetime | None) -> None:
    with st.card("Throughput", caption="The feed's last three days"):
        if clock is None:
            st.caption("The charts begin with the first record.")
            return
        draw(
            series.hourly(counts, STATUSES, [BLUE, GREY, PINK, ORANGE, GREEN], "Records an hour"),
            "Records an hour",
            240,
        )
        draw(series.hourly(counts, ["alerts"], [VERMILION], "Alerts an hour"), "Alerts an hour", 170)
