"""Verdicts, mutes and new levels: the controls that change the store."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import streamlit as st

from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import VERDICT_NAMES, Row
from oddlot._dashboards.widgets import kept
from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import queries
from oddlot._monitor.store.triage import ACCEPTABLE_KINDS, MOST_NOTE_CHARACTERS
from oddlot._replay.desk import Desk

UNITS = {"minutes": "m", "hours": "h", "days": "d", "weeks": "w"}
REPEATS_MUTED_DAYS = 30
LAST = "last decision"  # In the session: its subject, its entry in the log, and what to say of it.


def decide(
    session: Session,
    *,
    items: Sequence[str] = (),
    alerts: Sequence[str] = (),
    incident: Row | None = None,
    scope: Row | None = None,
) -> None:
    """The controls for items, alerts or an incident. `scope` holds the parts by which a mute can match it."""
    # Every control's key names its subject, so a draft or a late click can never land on another.
    names, noun = (items, "item") if items else (alerts, "alert")
    subject = incident["incident_id"] if incident else f"{names[0]} {len(names)} {hash(tuple(names))}"
    what = "the whole incident" if incident else f"this {noun}" if len(names) == 1 else counted(len(names), noun)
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
        _verdict_buttons(session, subject, items, alerts, incident["incident_id"] if incident else None)
        with st.container(horizontal=True):
            if items:
                dismissal = (session, subject, "Dismissed.", lambda desk, note: desk.dismiss(items, note=note))
                advice = "Stop chasing these records, with no verdict. A new record brings the item back."
                st.button("Dismiss", f"dismiss {subject}", advice, _record, dismissal, icon=":material/archive:")
            if scope:
                _mute_menu(session, subject, {part: value for part, value in scope.items() if value})
            if incident and incident["kind"] in ACCEPTABLE_KINDS and incident["closed_at"] is None:
                _accept_menu(session, subject)
        _receipt(session, subject)


def _record(session: Session, subject: str, receipt: str, decision: Callable[[Desk, str], int]) -> None:
    """Take a decision with the note as it stands. If that fails, the note is kept."""
    note = st.session_state.get(f"note {subject}", "").strip()
    try:
        action = session.later(lambda fresh: queries.read_action(fresh.store, decision(fresh.triage, note)))
    except OddlotError as error:
        st.toast(f"Not saved. {plain(error)}", icon=":material/error:", duration="long")
    else:
        st.session_state[LAST] = (subject, action, receipt)
        st.session_state[f"note {subject}"] = ""


def undo(session: Session, action: int, at: datetime) -> None:
    def take_back(fresh: Session) -> None:
        # A rebuilt store numbers its actions from 1 again.
        if (queries.read_action(fresh.store, action) or {}).get("at") != at:
            raise OddlotError("The store has been replaced, and the new one does not hold that action.")
        fresh.triage.undo(action)

    try:
        session.later(take_back)
    except OddlotError as error:
        st.toast(plain(error), icon=":material/error:", duration="long")
    else:
        st.toast("Undone.", icon=":material/undo:")


def _verdict_buttons(
    session: Session, subject: str, items: Sequence[str], alerts: Sequence[str], incident: str | None
) -> None:
    def judge(verdict: str) -> None:
        mute_for = timedelta(days=REPEATS_MUTED_DAYS) if st.session_state[f"repeats {subject}"] else None
        _record(
            session,
            subject,
            f"Saved: {VERDICT_NAMES[verdict].lower()}.",
            lambda triage, note: triage.judge(
                verdict, alerts, items=items, incident=incident, note=note, mute_for=mute_for
            ),
        )

    with st.container(horizontal=True, gap="xsmall"):
        for verdict, name in VERDICT_NAMES.items():
            st.button(name, f"{verdict} {subject}", on_click=judge, args=(verdict,), width="stretch", wrap=False)
    st.checkbox(
        f"If expected, mute repeats for {REPEATS_MUTED_DAYS} days",
        True,
        f"repeats {subject}",
        help=f"A repeat has the same reporter, {'' if items else 'segment, '}field and cause. It is still recorded.",
        on_change="ignore",
    )
    if incident and (own := queries.count_own_verdicts(session.store, incident)):
        st.caption(f"This leaves alone {counted(own, 'alert')} with a verdict of {'its' if own == 1 else 'their'} own.")


def _mute_menu(session: Session, subject: str, scope: Row) -> None:
    menu = f"mute menu {subject}"

    def mute() -> None:
        chosen = {part: value for part, value in scope.items() if st.session_state[f"mute {part} {subject}"]}
        _mute(session, subject, chosen)
        st.session_state[menu] = False

    with st.popover("Mute", icon=":material/notifications_off:", key=menu, on_change="rerun"):
        st.caption("Whatever matches all that you tick is still recorded, but pages nobody.")
        for part, value in scope.items():
            label = "Only this incident" if part == "incident" else f"{part.capitalize()}: {plain(value)}"
            st.checkbox(label, part != "incident", f"mute {part} {subject}", on_change="ignore")
        _mute_times(subject)
        st.button("Mute these", f"mute {subject}", on_click=mute, type="primary")


def plan_mute(session: Session) -> None:
    """A mute that needs no incident, as for an outage that a reporter has announced."""
    subject = "planned"
    choices = {"reporter": queries.reporters(session.store), "segment": queries.segments(session.store)}
    choices |= {"kind": list(SEVERITY_OF_KIND), "field": []}

    def mute() -> None:
        chosen = {part: st.session_state[f"mute {part} {subject}"] for part in choices}
        _mute(session, subject, {part: value for part, value in chosen.items() if value})

    with st.card("New mute", caption="What matches all that you choose pages nobody", height="content"):
        with st.grid(2, min_column_width=130):
            for part, names in choices.items():
                label, key = part.capitalize(), f"mute {part} {subject}"
                if part == "field":
                    st.text_input(label, key=key, placeholder="Any", on_change="ignore")
                else:
                    typed = part != "kind"
                    st.selectbox(label, names, None, key=key, placeholder="Any", accept_new_options=typed)
        _mute_times(subject)
        st.text_input("Note", max_chars=MOST_NOTE_CHARACTERS, key=f"note {subject}", on_change="ignore")
        st.button("Mute", f"mute {subject}", on_click=mute, type="primary")
        _receipt(session, subject)


def _mute_times(subject: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.number_input("For", 1, 999_999, 1, key=f"mute length {subject}", on_change="ignore", width=130)
        st.selectbox("Unit", UNITS, 2, key=f"mute unit {subject}", on_change="ignore", width=130)
    st.datetime_input("Starting (UTC), if not now", None, key=f"mute start {subject}", format="YYYY-MM-DD")


def _mute(session: Session, subject: str, scope: Row) -> None:
    length, unit, start = (st.session_state[f"mute {part} {subject}"] for part in ("length", "unit", "start"))
    receipt = f"Muted for {counted(length, unit.removesuffix('s'))}{f' from {start:%Y-%m-%d %H:%M}' if start else ''}."
    span = f"{length}{UNITS[unit]}"
    _record(session, subject, receipt, lambda triage, note: triage.mute(span, start=start, note=note, **scope))


def _accept_menu(session: Session, incident: str) -> None:
    menu = f"accept menu {incident}"

    def accept() -> None:
        receipt = "The monitor will learn the new level and close this incident."
        _record(session, incident, receipt, lambda triage, note: triage.accept_level(incident, note=note))
        st.session_state[menu] = False

    with st.popover("Accept the new level", icon=":material/done_all:", key=menu, on_change="rerun"):
        st.caption("The monitor will take these values as normal. Once it has, that cannot be undone.")
        st.button("Accept", f"accept {incident}", on_click=accept, type="primary")


def _receipt(session: Session, subject: str) -> None:
    about, action, receipt = st.session_state.get(LAST, (None, {}, ""))
    if about != subject:
        return
    stored = queries.read_action(session.store, action["id"])
    if stored and stored["at"] == action["at"] and not stored["undone_at"]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":green[:material/check: {receipt}]", width="stretch")
            undoing = (session, action["id"], action["at"])
            st.button("Undo", f"undo {action['id']}", on_click=undo, args=undoing, icon=":material/undo:", size="small")
