"""The list of alerts."""

from functools import partial

import streamlit as st

from oddlot._dashboards.text import counted
from oddlot._dashboards.triage.alert import show_alert
from oddlot._dashboards.triage.decisions import decide
from oddlot._dashboards.triage.filters import choose_filter
from oddlot._dashboards.triage.lists import LiveList
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import alert_list
from oddlot._dashboards.widgets import empty_state, heading
from oddlot._monitor.outcome import ALERTS
from oddlot._monitor.store import queries


def show(session: Session) -> None:
    heading("Alerts", "Single records that look wrong, newest first. Click one to open it, or tick several.")
    listed = LiveList("alert")
    wanted = choose_filter(session.store, "alert", queries.ALERT_STATES, listed.start_over)
    if not show_list(session, listed, wanted):
        empty_state("No alerts match", "Clear a filter to see more. New alerts appear here by themselves.", "done_all")


def show_list(session: Session, listed: LiveList, wanted: queries.Filter) -> bool:
    """The list and whatever is selected in it. False if there was nothing to show."""
    find, read = partial(queries.find_alerts, session.store, wanted), partial(queries.read_alerts, session.store)
    selected = listed.show(find, read, alert_list)
    if len(selected) == 1:
        show_alert(session, selected[0])
    elif selected:
        _show_several(session, selected)
    return bool(listed.ids or selected)


def _show_several(session: Session, ids: list[str]) -> None:
    st.header(f"{counted(len(ids), 'alert')} selected", anchor=False)
    left, right = st.columns(2)
    with left:
        decide(session, alerts=ids)
    with right:
        session.downloads("These", "alerts", lambda store: queries.read_alerts(store, ids)[*ALERTS, "verdict", "note"])
