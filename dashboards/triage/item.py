"""One item of the worklist: its evidence, its query and its records."""

import streamlit as st

from oddlot._dashboards.text import counted, moment, plain
from oddlot._dashboards.triage import querying
from oddlot._dashboards.triage.alert import neighbour_chart, show_record
from oddlot._dashboards.triage.alerts import show_list
from oddlot._dashboards.triage.decisions import decide
from oddlot._dashboards.triage.incident import show_traffic
from oddlot._dashboards.triage.lists import LiveList
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, joined, severity_badge, state_badges
from oddlot._dashboards.widgets import empty_state, facts, link, refresh_by_itself, sentence
from oddlot._monitor.desk import asking, wording, worklist
from oddlot._monitor.store import queries
from oddlot._monitor.store.triage import as_key

MOST_ANSWERS = 10
RECORD_HEIGHT = 400


def show_linked(session: Session) -> None:
    refresh_by_itself()
    link("worklist", "The worklist", "arrow_back")
    found = worklist.read_items(session.store, item_ids=[as_key(st.query_params.get("id", ""))])
    if found.is_empty():
        empty_state("There is no such item", "The link may be cut short, or past its retention.", "search_off")
    else:
        show_item(session, worklist.described(session.store, found).row(0, named=True))


def show_item(session: Session, item: Row) -> None:
    name = item["item_id"]
    _summary(item)
    left, right = st.columns([3, 2])
    with left:
        _answers(session, name)
        _evidence(session, item)
    with right:
        decide(session, items=[name])
        known = {"Records": wording.size(item), "When": wording.days(item), "Item": name}
        facts(known | ({"Queried": moment(item["queried_at"])} if item["queried_at"] else {}))
        if item["can_be_asked"] and item["status"] not in ("fixed", "dismissed"):
            with st.popover("Ask about this item", icon=":material/outgoing_mail:"):
                querying.write_queries(session, name, items=[name])
    if not item["incidents"]:
        st.subheader("Its records", anchor=False)
        show_list(session, LiveList("alert", within=name), queries.Filter(item_id=name))


def _summary(item: Row) -> None:
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.header(
                joined(wording.owner(item), wording.problem(item | {"rule": None})), anchor=False, width="content"
            )
            states = [item["status"], *(mark for mark in wording.marks(item) if mark != "critical")]
            badges = " ".join(state_badges(state.capitalize()) for state in states)
            st.markdown(f"{severity_badge(item['severity'])} {badges}", width="stretch")
            if item["incident_id"]:
                link("incident", "Its incident", "crisis_alert", id=item["incident_id"])
            link("item", "Link", "link", id=item["item_id"])
        sentence(item["explanation"], item["note"])


def _answers(session: Session, item_id: str) -> None:
    said = asking.known_answers(session.store, [item_id]).group_by("at", "text", maintain_order=True).len()
    if len(said):
        with st.card("The reporter's answers", icon=":material/forum:", height="content"):
            for at, text, rows in said.head(MOST_ANSWERS).iter_rows():
                st.text(text)
                st.caption(f"On {counted(rows, 'row')}, read in at {moment(at)}")
            if len(said) > MOST_ANSWERS:
                st.caption(f"And {len(said) - MOST_ANSWERS:,} more.")


def _evidence(session: Session, item: Row) -> None:
    if item["incidents"]:
        for incident in queries.read_incidents(session.store, [item["incident_id"]]).to_dicts():
            show_traffic(session, incident)
    for alert in queries.read_alerts(session.store, [item["alert_id"]]).to_dicts():
        if alert["slice_id"]:
            neighbour_chart(session, alert, "Its gravest record among its neighbours")
        else:
            with st.card("One of its records", caption=plain(item["rule"] or ""), height=RECORD_HEIGHT):
                show_record(alert["record"])
