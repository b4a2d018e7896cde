"""One incident, with its alerts or its reporter's traffic."""

from datetime import timedelta

import altair as alt
import polars as pl
import streamlit as st

from oddlot._dashboards.charts import series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import NOTHING, moment
from oddlot._dashboards.theme import BLUE, ORANGE
from oddlot._dashboards.triage.alert import neighbour_chart
from oddlot._dashboards.triage.alerts import show_list
from oddlot._dashboards.triage.decisions import decide
from oddlot._dashboards.triage.lists import LiveList
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, incident_state, joined, severity_badge, state_badges
from oddlot._dashboards.widgets import empty_state, facts, link, refresh_by_itself, sentence
from oddlot._monitor.engine.slices import slice_of_move
from oddlot._monitor.store import queries, queries_feed

COUNTED_AS = {"late": "late", "duplicates": "duplicate", "rejects": "rejected"}
TRAFFIC_SHOWN = timedelta(days=3)


def show_linked(session: Session) -> None:
    refresh_by_itself()
    link("incidents", "All incidents", "arrow_back")
    show_incident(session, st.query_params.get("id", ""))


def show_incident(session: Session, incident_id: str) -> None:
    found = queries.read_incidents(session.store, [incident_id])
    if found.is_empty():
        empty_state("There is no such incident", "The link may be cut short, or past its retention.", "search_off")
        return
    incident = found.row(0, named=True)
    members = queries.Filter(incident_id=incident_id)
    latest = queries.read_alerts(session.store, queries.find_alerts(session.store, members, most=1))
    move = slice_of_move(found["updated_at"].to_physical().item(), incident["cause"])
    _summary(incident)
    left, right = st.columns([3, 2])
    with left:
        if not latest.is_empty():
            neighbour_chart(session, latest.row(0, named=True), "Its latest alert among its neighbours")
        elif (values := queries.neighbours(session.store, move)) is not None:
            _values(incident, values)
        else:
            show_traffic(session, incident)
    with right:
        scope = {part: incident[part] for part in ("reporter", "segment", "field", "kind")}
        decide(session, incident=incident, scope=scope | {"incident": incident_id})
        closed = moment(incident["closed_at"]) if incident["closed_at"] else "Still open"
        records = f"{incident['records']:,}" if incident["records"] else NOTHING
        began, opened = moment(incident["began_at"] or incident["opened_at"]), moment(incident["opened_at"])
        facts({"Began": began, "Opened": opened, "Closed": closed, "Records": records})
    if not latest.is_empty():
        st.subheader("Its alerts", anchor=False)
        show_list(session, LiveList("alert", within=incident_id), members)


def _summary(incident: Row) -> None:
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = joined(incident["kind"].capitalize(), incident["reporter"], incident["segment"], incident["field"])
            st.header(title, anchor=False, width="content")
            badges = f"{severity_badge(incident['severity'])} {state_badges(incident_state(incident))}"
            st.markdown(badges, width="stretch")
            if incident["reporter"]:
                link("reporters", "Its reporter", "account_balance", reporter=incident["reporter"])
            link("incident", "Link", "link", id=incident["incident_id"])
        sentence(incident["cause"], incident["note"])


def _values(incident: Row, values: pl.DataFrame) -> None:
    with st.card("The values that moved", caption="The segment's recent values, up to the move"):
        points = values.select(place="time", value=pl.col("value").cast(pl.Float64))
        draw(series.over_time(points, incident["field"] or "Value"), "The segment's values before and after", 340)


def show_traffic(session: Session, incident: Row) -> None:
    with st.card("Traffic around it", caption=joined(incident["reporter"] or "All reporters")):
        clock = queries_feed.feed_clock(session.store)
        if clock is None:
            st.caption("No record has been counted yet.")
            return
        opened = min(clock, incident["opened_at"] or clock)  # A silent topic is timed by the wall clock.
        end = min(clock, opened + TRAFFIC_SHOWN / 3)
        counts = queries_feed.hourly(session.store, end, TRAFFIC_SHOWN, incident["reporter"])
        chart: alt.Chart | alt.LayerChart
        if faulty := COUNTED_AS.get(incident["kind"]):
            counts = counts.with_columns(other=counts["received"] - counts[faulty])
            chart = series.hourly(counts, [faulty, "other"], [ORANGE, BLUE], "Records an hour")
        else:
            chart = series.against_rhythm(counts)
        draw(chart + series.time_mark(opened, "Opened"), "Records an hour around the incident", 340)
