"""Verdicts, mutes and new levels: the controls that change the store."""

from collections.abc import Callable, Sequence

import streamlit as st

from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import VERDICT_NAMES, Row
from oddlot._dashboards.widgets import kept
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store.triage import MOST_NOTE_CHARACTERS

DURATIONS = {"1h": "1 hour", "8h": "8 hours", "1d": "1 day", "7d": "7 days", "30d": "30 days", "365d": "1 year"}
REPEATS_MUTED_FOR = "30d"
LAST = "last decision"  # In the session: its subject, its action's id, and what to say of it.


def decide(
    session: Session, *, alerts: Sequence[str] = (), incident: Row | None = None, scope: Row | None = None
) -> None:
    """The controls for some alerts or for one incident. `scope` holds the parts by which a mute can match it."""
    # Every control's key names its subject, so a draft or a late click can never land on another.
    subject = incident["incident_id"] if incident else f"{alerts[0]} {len(alerts)} {hash(tuple(alerts))}"
    what = "the whole incident" if incident else "this alert" if len(alerts) == 1 else counted(len(alerts), "alert")
    with st.card(f"Verdict on {what}", height="content"):
        if session.read_only:
            st.caption("This dashboard is read-only.")
            return
        st.text_area(
            "Note",
            max_chars=MOST_NOTE_CHARACTERS,
            placeholder="A note for the log and for the query to the reporter",
            label_visibility="collapsed",
            height=84,
            on_change="ignore",
            **kept(f"note {subject}"),
        )
        _verdict_buttons(session, subject, alerts, incident["incident_id"] if incident else None)
        with st.container(horizontal=True):
            if scope:
                _mute_menu(session, subject, {part: value for part, value in scope.items() if value})
            if incident and incident["kind"] == "shift" and incident["closed_at"] is None:
                _accept_menu(session, subject)
        _receipt(session, subject)


def _record(subject: str, receipt: str, action: Callable[[str], int]) -> None:
    """Take an action with the note as it stands. If that fails, the note is kept."""
    try:
        st.session_state[LAST] = (subject, action(st.session_state.get(f"note {subject}", "").strip()), receipt)
    except OddlotError as error:
        st.toast(f"Not saved. {plain(error)}", icon=":material/error:", duration="long")
    else:
        st.session_state[f"note {subject}"] = ""


def undo(session: Session, action: int) -> None:
    try:
        session.triage.undo(action)
    except OddlotError as error:
        st.toast(plain(error), icon=":material/error:", duration="long")
    else:
        st.session_state.pop(LAST, None)
        st.toast("Undone.", icon=":material/undo:")


def _verdict_buttons(session: Session, subject: str, alerts: Sequence[str], incident: str | None) -> None:
    def judge(verdict: str) -> None:
        mute_for = REPEATS_MUTED_FOR if st.session_state[f"repeats {subject}"] else None
        _record(
            subject,
            f"Saved: {VERDICT_NAMES[verdict].lower()}.",
            lambda note: session.triage.judge(verdict, alerts, incident=incident, note=note, mute_for=mute_for),
        )

    with st.container(horizontal=True, gap="xsmall"):
        for verdict, name in VERDICT_NAMES.items():
            st.button(name, f"{verdict} {subject}", on_click=judge, args=(verdict,), width="stretch", wrap=False)
    st.checkbox(
        f"If expected, mute repeats for {DURATIONS[REPEATS_MUTED_FOR]}",
        True,
        f"repeats {subject}",
        help="A repeat has the same reporter, segment, field and cause. It is still recorded.",
        on_change="ignore",
    )


def _mute_menu(session: Session, subject: str, scope: Row) -> None:
    menu = f"mute menu {subject}"

    def mute() -> None:
        chosen = {part: value for part, value in scope.items() if st.session_state[f"mute {part} {subject}"]}
        span = st.session_state[f"mute for {subject}"]
        _record(subject, f"Muted for {DURATIONS[span]}.", lambda note: session.triage.mute(span, note=note, **chosen))
        st.session_state[menu] = False

    with st.popover("Mute", icon=":material/notifications_off:", key=menu, on_change="rerun"):
        st.caption("Whatever matches all that you tick is still recorded, but pages nobody.")
        for part, value in scope.items():
            label = "Only this incident" if part == "incident" else f"{part.capitalize()}: {plain(value)}"
            st.checkbox(label, part != "incident", f"mute {part} {subject}", on_change="ignore")
        st.selectbox("For", DURATIONS, 2, DURATIONS.__getitem__, f"mute for {subject}", on_change="ignore")
        st.button("Mute these", f"mute {subject}", on_click=mute, type="primary")


def _accept_menu(session: Session, incident: str) -> None:
    menu = f"accept menu {incident}"

    def accept() -> None:
        receipt = "The monitor will learn the new level and close this incident."
        _record(incident, receipt, lambda note: session.triage.accept_level(incident, note=note))
        st.session_state[menu] = False

    with st.popover("Accept the new level", icon=":material/done_all:", key=menu, on_change="rerun"):
        st.caption("The monitor will take these values as normal. Once it has, that cannot be undone.")
        st.button("Accept", f"accept {incident}", on_click=accept, type="primary")


def _receipt(session: Session, subject: str) -> None:
    about, action, receipt = st.session_state.get(LAST, (None, 0, ""))
    if about == subject:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":green[:material/check: {receipt}]", width="stretch")
            st.button(
                "Undo", f"undo {action}", on_click=undo, args=(session, action), icon=":material/undo:", size="small"
            )
