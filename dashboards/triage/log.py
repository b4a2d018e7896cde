"""The mutes in force, and everything that anybody decided."""

import polars as pl
import streamlit as st

from oddlot._dashboards.text import moment, plain
from oddlot._dashboards.triage.decisions import undo
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row, joined
from oddlot._dashboards.widgets import downloads, empty_state, heading, page_of, pager
from oddlot._monitor.store.schema import SCOPE

MOST_ACTIONS, PAGE_ROWS = 10_000, 10


def show(session: Session) -> None:
    heading("Mutes and log", "Every decision, with its time and its author where that is known.")
    actions = session.triage.actions(limit=MOST_ACTIONS)
    if actions.is_empty():
        empty_state(
            "Nothing has been decided yet", "Open an incident or an alert to give a verdict or to mute.", "history"
        )
        return
    left, right = st.columns([3, 2])
    with left, st.card("Action log", height="content"):
        for action in actions[page_of(len(actions), PAGE_ROWS, "log page")].to_dicts():
            _action(session, action)
        pager(len(actions), PAGE_ROWS, "log page")
        downloads("Log", "log", lambda: actions)
    with right, st.card("Mutes in force", height="content"):
        _mutes(session, session.triage.mutes())


def _entry(session: Session, title: str, caption: str, note: str | None, button: tuple[str, str, int] | None) -> None:
    """`button` is the label, key and action of one that undoes."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(gap=None):
            st.markdown(title)
            if note:
                st.text(f"“{note}”")
            st.caption(caption)
        if button and not session.read_only:
            st.button(button[0], button[1], on_click=undo, args=(session, button[2]), size="small")


def _action(session: Session, action: Row) -> None:
    number, undone = action["action_id"], action["undone_at"] is not None
    waiting = action["kind"] == "accept" and not action["applied_at"]
    badge = " :gray-badge[Undone]" if undone else " :blue-badge[Waiting for the monitor]" if waiting else ""
    final = undone or action["applied_at"] or action["kind"] == "undo"
    caption = joined(f"Action {number}", moment(action["at"]), action["user"])
    button = None if final else ("Undo", f"undo action {number}", number)
    _entry(session, plain(action["summary"]) + badge, caption, action["note"], button)


def _mutes(session: Session, mutes: pl.DataFrame) -> None:
    if mutes.is_empty():
        st.caption("None. Everything can page.")
        return
    # One verdict on many alerts can mute many patterns, and they end together.
    by_action = mutes.with_columns(patterns=pl.len().over("action_id")).unique("action_id", maintain_order=True)
    for mute in by_action[page_of(len(by_action), PAGE_ROWS, "mute page")].to_dicts():
        more = f" and {mute['patterns'] - 1:,} more" if mute["patterns"] > 1 else ""
        number = mute["action_id"]
        caption = joined(f"Until {moment(mute['expires_at'])}", f"action {number}", mute["user"])
        _entry(
            session, joined(*(mute[part] for part in SCOPE)) + more, caption, None, ("Undo", f"unmute {number}", number)
        )
    pager(len(by_action), PAGE_ROWS, "mute page")
