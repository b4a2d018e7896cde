"""The list of incidents."""

from functools import partial

from oddlot._dashboards.triage.filters import choose_filter
from oddlot._dashboards.triage.incident import show_incident
from oddlot._dashboards.triage.lists import LiveList
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import incident_list
from oddlot._dashboards.widgets import empty_state, heading
from oddlot._monitor.store import queries


def show(session: Session) -> None:
    heading(
        "Incidents", "Related alerts, and faults of a whole reporter or market, newest first. Click one to open it."
    )
    listed = LiveList("incident", several=False)
    wanted = choose_filter(session.store, "incident", queries.INCIDENT_STATES, listed.start_over)
    find, read = partial(queries.find_incidents, session.store, wanted), partial(queries.read_incidents, session.store)
    if selected := listed.show(find, read, incident_list):
        show_incident(session, selected[0])
    elif not listed.ids:
        empty_state("No incidents match", "Clear a filter to see more. New ones appear here by themselves.", "done_all")
