"""The list of alerts."""

import polars as pl
import streamlit as st

from dashboards.text import counted
from dashboards.triage.alert import show_alert
from dashboards.triage.decisions import decide
from dashboards.triage.desk import Desk
from dashboards.triage.filters import choose_filter
from dashboards.triage.lists import LiveList
from dashboards.triage.tables import alert_list
from dashboards.widgets import downloads, empty_state, heading
from monitor.outcome import ALERTS
from monitor.store import queries


def show(desk: Desk) -> None:
    heading("Alerts", "Single records that look wrong, newest first. Click one to open it, or tick several.")
    listed = LiveList("alert")
    wanted = choose_filter(desk.store, "alert", queries.ALERT_STATES, listed.start_over)
    if not show_list(desk, listed, wanted):
        empty_state("No alerts match", "Clear a filter to see more. New alerts appear here by themselves.", "done_all")


def show_list(desk: Desk, listed: LiveList, wanted: queries.Filter) -> bool:
    """The list and whatever is selected in it. False if there was nothing to show."""

    def read(ids: list[str]) -> pl.DataFrame:
        alerts = queries.read_alerts(desk.store, ids)
        return alert_list(alerts).insert_column(0, alerts["alert_id"])

    selected = listed.show(lambda: queries.find_alerts(desk.store, wanted), read)
    if len(selected) == 1:
        show_alert(desk, selected[0])
    elif selected:
        _show_several(desk, selected)
    return bool(listed.ids or selected)


def _show_several(desk: Desk, ids: list[str]) -> None:
    st.header(f"{counted(len(ids), 'alert')} selected", anchor=False)
    left, right = st.columns(2)
    with left:
        decide(desk, alerts=ids)
    with right:
        downloads("These", "alerts", lambda: queries.read_alerts(desk.store, ids).select(*ALERTS, "verdict", "note"))
