"""The list of incidents."""

import polars as pl

from dashboards.triage.desk import Desk
from dashboards.triage.filters import choose_filter
from dashboards.triage.incident import show_incident
from dashboards.triage.lists import LiveList
from dashboards.triage.tables import incident_list
from dashboards.widgets import empty_state, heading
from monitor.store import queries


def show(desk: Desk) -> None:
    heading(
        "Incidents", "Related alerts, and faults of a whole reporter or market, newest first. Click one to open it."
    )
    listed = LiveList("incident", several=False)
    wanted = choose_filter(desk.store, "incident", queries.INCIDENT_STATES, listed.start_over)

    def read(ids: list[str]) -> pl.DataFrame:
        incidents = queries.read_incidents(desk.store, ids)
        return incident_list(incidents).insert_column(0, incidents["incident_id"])

    if selected := listed.show(lambda: queries.find_incidents(desk.store, wanted), read):
        show_incident(desk, selected[0])
    elif not listed.ids:
        empty_state("No incidents match", "Clear a filter to see more. New ones appear here by themselves.", "done_all")
