"""The mutes in force, and everything that anybody decided."""

import polars as pl
import streamlit as st

from oddlot._dashboards.text import moment, plain
from oddlot._dashboards.triage.decisions import plan_mute, undo
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, joined
from oddlot._dashboards.widgets import empty_state, heading, link, page_of, pager
from oddlot._monitor.store import listing, queries
from oddlot._monitor.store.schema import SCOPE

MOST_ACTIONS, PAGE_ROWS, MOST_LINKS = 10_000, 10, 3


def show(session: Session) -> None:
    heading("Mutes and log", "Who decided what, and when.")
    left, right = st.columns([3, 2])
    with left:
        _log(session)
    with right:
        with st.card("Mutes, in force or planned", height="content"):
            _mutes(session, session.triage.mutes())
        if not session.read_only:
            plan_mute(session)


def _log(session: Session) -> None:
    actions = session.triage.actions(limit=MOST_ACTIONS)
    if actions.is_empty():
        empty_state("Nothing has been decided yet", "Open an item of the worklist to give a verdict.", "history")
        return
    with st.card("Action log", height="content"):
        for action in actions[page_of(len(actions), PAGE_ROWS, "log page")].to_dicts():
            _action(session, action)
        pager(len(actions), PAGE_ROWS, "log page", capped=len(actions) == MOST_ACTIONS)
        session.downloads("Log", "log", lambda store: store.frame(listing.actions().order_by("action_id")))


def _entry(session: Session, action: Row, title: str, caption: str, undo_key: str | None) -> None:
    number = action["action_id"]
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(gap=None):
            st.markdown(title)
            if action["note"]:
                st.text(f"“{action['note']}”")
            st.caption(caption)
            _links(queries.subjects_of(session.store, number, MOST_LINKS))
        if undo_key and not session.read_only:
            st.button("Undo", f"{undo_key} {number}", on_click=undo, args=(session, number, action["at"]), size="small")


def _links(subjects: list[Row]) -> None:
    with st.container(horizontal=True, gap="xxsmall"):
        for subject in subjects:
            if "item_id" in subject:
                link("item", subject["item_id"], "checklist", id=subject["item_id"])
            elif "alert_id" in subject:
                link("alert", plain(subject["record_id"] or "Alert"), "notifications", id=subject["alert_id"])
            elif subject["incident_id"]:
                link("incident", "Incident", "crisis_alert", id=subject["incident_id"])
        for reporter in sorted({subject["reporter"] for subject in subjects if subject["reporter"]}):
            link("reporters", plain(reporter), "account_balance", reporter=reporter)


def _action(session: Session, action: Row) -> None:
    undone = action["undone_at"] is not None
    waiting = action["kind"] == "accept" and not action["applied_at"]
    badge = " :gray-badge[Undone]" if undone else " :blue-badge[Waiting for the monitor]" if waiting else ""
    final = undone or action["applied_at"] or action["kind"] == "undo"
    caption = joined(f"Action {action['action_id']}", moment(action["at"]), action["user"])
    _entry(session, action, plain(action["summary"]) + badge, caption, None if final else "undo action")


def _mutes(session: Session, mutes: pl.DataFrame) -> None:
    if mutes.is_empty():
        st.caption("None. Everything can page.")
        return
    # One verdict on many alerts can mute many patterns, and they end together.
    by_action = mutes.with_columns(patterns=pl.len().over("action_id")).unique("action_id", maintain_order=True)
    for mute in by_action[page_of(len(by_action), PAGE_ROWS, "mute page")].to_dicts():
        more = f" and {mute['patterns'] - 1:,} more" if mute["patterns"] > 1 else ""
        until = f"From {moment(mute['starts_at'])} until" if mute["starts_at"] else "Until"
        caption = joined(f"{until} {moment(mute['expires_at'])}", f"action {mute['action_id']}", mute["user"])
        _entry(session, mute, joined(*(mute[part] for part in SCOPE)) + more, caption, "unmute")
    pager(len(by_action), PAGE_ROWS, "mute page")
