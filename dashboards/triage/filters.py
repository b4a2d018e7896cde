"""The row of filters above a list."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import streamlit as st

from oddlot._dashboards.address import in_address, one_of
from oddlot._monitor.checks.registry import SEVERITY_OF_KIND
from oddlot._monitor.store import Store, queries, queries_feed

PERIODS = {
    "Last hour": timedelta(hours=1),
    "Last 24 hours": timedelta(days=1),
    "Last 7 days": timedelta(days=7),
    "Last 30 days": timedelta(days=30),
}
BY_DATE = "Between dates"
EARLIEST, LATEST = date(1970, 1, 1), date(2200, 1, 1)
Changed = Callable[[], None]


def choose_filter(store: Store, noun: str, states: Iterable[str], changed: Changed) -> queries.Filter:
    with st.container(horizontal=True):
        reporter = choose_reporter(store, noun, changed)
        segment = _choose(noun, changed, "Segment", queries.segments(store), accept_new_options=True)
        kind = _choose(noun, changed, "Kind", SEVERITY_OF_KIND)
        state = _choose(noun, changed, "Status", states, "To review")
        record = ""
        if noun == "alert":
            record = st.text_input("Record id", on_change=changed, **in_address("record", "record", str, ""))
        since, until = choose_time(store, noun, changed)
    return queries.Filter(since, until, reporter, segment, kind, state, record_id=record.strip() or None)


def _choose(
    noun: str, changed: Changed, label: str, options: Iterable[str], default: str | None = None, **more: Any
) -> str | None:
    names = list(options)
    read = str if more.get("accept_new_options") else one_of(names)
    linked = in_address(label.lower(), f"{noun} {label}", read, default)
    return st.selectbox(label, names, None, placeholder="Any", on_change=changed, **linked | more)


def choose_reporter(store: Store, noun: str, changed: Changed) -> str | None:
    # Only the first `MOST_CHOICES` names are offered, so any other can be typed.
    return _choose(noun, changed, "Reporter", queries.reporters(store), accept_new_options=True)


def choose_time(store: Store, noun: str, changed: Changed) -> tuple[datetime | None, datetime | None]:
    period = _choose(noun, changed, "Time", [*PERIODS, BY_DATE], help="By the feed's clock, in UTC.")
    clock = queries_feed.feed_clock(store) if period else None
    if period is None or clock is None:
        return None, None
    if period in PERIODS:
        return clock - PERIODS[period], None
    key = f"{noun} dates"
    st.session_state.setdefault(key, (clock.date(), clock.date()))
    linked = in_address("dates", key, _read_dates, ())
    days = st.date_input("Dates", [], EARLIEST, LATEST, format="YYYY-MM-DD", on_change=changed, width=220, **linked)
    starts = [datetime.combine(day, time(), UTC) for day in days]
    return (starts[0], starts[-1] + timedelta(days=1)) if starts else (None, None)


def _read_dates(text: str) -> tuple[date, ...]:
    try:
        return tuple(sorted(min(max(date.fromisoformat(day), EARLIEST), LATEST) for day in text.split(",")[:2]))
    except ValueError:
        return ()
