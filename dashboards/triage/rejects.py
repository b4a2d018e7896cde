"""Records that could not be scored, by reason."""

import polars as pl
import streamlit as st

from oddlot._dashboards.address import in_address, one_of
from oddlot._dashboards.text import counted, plain
from oddlot._dashboards.triage.alert import show_record
from oddlot._dashboards.triage.filters import PERIODS
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.widgets import empty_state, heading, pick_row
from oddlot._monitor.store import queries_feed

MOST_EXAMPLES, MOST_DOWNLOADED = 50, 100_000


def show(session: Session) -> None:
    heading("Rejects", "Records that could not be scored. Each is kept, with where it came from and why.")
    linked = in_address("time", "reject period", one_of(PERIODS))
    period = st.selectbox("Time", list(PERIODS), None, placeholder="Any", width=220, **linked)
    clock = queries_feed.feed_clock(session.store)
    since = clock - PERIODS[period] if clock and period else None
    reasons = queries_feed.reject_reasons(session.store, since)
    if reasons.is_empty():
        empty_state("Nothing was rejected", "Every record in this time had a readable time and a value.", "done_all")
        return
    names = {"reason": "Reason", "records": "Records", "first": "First (UTC)", "last": "Last (UTC)"}
    reason = pick_row(reasons.rename(names), "reason") or ""
    examples = queries_feed.reject_examples(session.store, reason, since, MOST_EXAMPLES)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(plain(reason[:1].upper() + reason[1:]), anchor=False)
        session.downloads(
            "Rejects", "rejects", lambda store: queries_feed.reject_examples(store, reason, since, MOST_DOWNLOADED)
        )
    left, right = st.columns([3, 2])
    with left:
        shown = examples.select(
            pl.col("position").alias("Position"), pl.col("time").alias("Time (UTC)"), Reporter="reporter"
        )
        position = pick_row(shown, "position")
        st.caption(f"The latest {counted(len(examples), 'example')}. A download has up to {MOST_DOWNLOADED:,}.")
    with right, st.card("As it was received", caption=plain(position or ""), height="content"):
        for record in examples.filter(pl.col("position") == pl.lit(position))["record"].head(1):
            show_record(record)
