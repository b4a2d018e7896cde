"""Is the feed healthy, and what needs attention now?"""

from datetime import datetime, timedelta

import polars as pl
import streamlit as st

from dashboards.charts import series
from dashboards.charts.base import draw
from dashboards.text import NOTHING, moment, number, plain, share
from dashboards.theme import BLUE, GREY, ORANGE, PINK, VERMILION
from dashboards.triage import health
from dashboards.triage.desk import Desk
from dashboards.triage.tables import Row, joined, severity_badge
from dashboards.widgets import figures, heading, link, refresh_by_itself
from monitor.outcome import STATUSES
from monitor.store import queries, queries_feed
from monitor.store.rows import now

MOST_PRESSING = 6
SPAN = timedelta(days=3)


def show(desk: Desk) -> None:
    refresh_by_itself()
    clock = queries_feed.feed_clock(desk.store)
    heading("Overview", f"The feed's clock stands at {moment(clock)}." if clock else "No record has arrived yet.")
    beats = queries_feed.heartbeats(desk.store)
    state = health.assess(beats, now())
    health.banner(state)
    counts = queries_feed.hourly(desk.store, clock or now(), SPAN)
    day = counts.tail(24).drop("bucket").sum().row(0, named=True)
    figures(
        ("Records a second", number(round(beats["records_per_second"].sum(), 1)) if state.live else NOTHING),
        ("Lag, in records", f"{beats['lag'].sum():,}" if state.live and beats["lag"].count() else NOTHING),
        ("Records, 24 h", f"{day['received']:,}"),
        ("Alerts, 24 h", f"{day['alerts']:,}", f"{share(day['alerts'], day['received'])} of records"),
        ("Rejects, 24 h", f"{day['rejected']:,}", f"{share(day['rejected'], day['received'])} of records"),
    )
    left, right = st.columns(2)
    with left:
        _attention(desk)
    with right:
        _traffic(counts, clock)


def _attention(desk: Desk) -> None:
    by_severity, ids = queries.needing_attention(desk.store, MOST_PRESSING)
    with st.card("Needs attention", caption="Open incidents with no verdict or mute") as card:
        card.header_extras.markdown(" ".join(severity_badge(name, count) for name, count in by_severity.items()))
        for incident in queries.read_incidents(desk.store, ids).to_dicts():
            _incident_line(incident)
        if not ids:
            st.markdown(":green[:material/check:] Nothing is open. Closed incidents may still want a verdict.")
        st.space("stretch")
        with st.container(horizontal=True):
            link("incidents", "All incidents", "arrow_forward")
            link("alerts", "All alerts", "arrow_forward")


def _incident_line(incident: Row) -> None:
    with st.container(gap=None):
        title = joined(incident["kind"].capitalize(), incident["reporter"] or incident["segment"])
        link("incident", f"{severity_badge(incident['severity'])} **{title}**", id=incident["incident_id"])
        st.caption(plain(incident["cause"] or ""))


def _traffic(counts: pl.DataFrame, clock: datetime | None) -> None:
    with st.card("Throughput", caption="The feed's last three days"):
        if clock is None:
            st.caption("The charts begin with the first record.")
            return
        draw(series.hourly(counts, STATUSES, [BLUE, GREY, PINK, ORANGE], "Records an hour"), "Records an hour", 250)
        draw(series.hourly(counts, ["alerts"], [VERMILION], "Alerts an hour"), "Alerts an hour", 190)
