"""Whether the monitor is running, in words."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, cast

import polars as pl
import streamlit as st

from oddlot._dashboards.text import duration, moment, plain
from oddlot._dashboards.widgets import REFRESH_SECONDS
from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.errors import OddlotError
from oddlot._monitor.store import Store, queries_feed
from oddlot._monitor.store.rows import now

# The monitor beats every second or two, but a large snapshot can hold it up.
LONGEST_PAUSE = timedelta(seconds=30)
ICONS = {"green": "check_circle", "orange": "warning", "red": "error", "blue": "info"}


class Health(NamedTuple):
    colour: Literal["green", "orange", "red", "blue"]
    title: str
    detail: str
    live: bool = False

    @property
    def troubled(self) -> bool:
        return self.colour in ("orange", "red")


def assess(beats: pl.DataFrame, at: datetime) -> Health:
    if beats.is_empty():
        return Health(
            "blue", "No live monitor yet", "Anything here was replayed from files. Start one with oddlot run."
        )
    alive = beats.filter("running", pl.col("heartbeat_at") > at - LONGEST_PAUSE)
    if alive.is_empty():
        last = cast(datetime, beats["heartbeat_at"].max())
        since = f"Last heard {duration((at - last).total_seconds())} ago, at {moment(last)}. Nothing is being checked."
        if beats["running"].any():
            return Health("red", "Monitor not responding", f"{since} Read its log, and start it again with oddlot run.")
        return Health("red", "Monitor stopped", f"{since} Start it again with oddlot run.")
    if len(alive) < len(beats):
        unread = f"Nothing is reading {len(beats) - len(alive)} of the {len(beats)} partitions. Check every monitor."
        return Health("red", "Monitor partly stopped", unread, live=True)
    if problems := alive["problem"].drop_nulls().unique(maintain_order=True).to_list():
        return Health("orange", "Monitor in trouble", " ".join(problems[:3]), live=True)
    latest = cast(datetime | None, alive["last_record_at"].max())
    news = (
        f"The last record came {duration((at - latest).total_seconds())} ago." if latest else "No record has come yet."
    )
    return Health("green", "Monitor running", news, live=True)


def banner(health: Health) -> None:
    show = {"green": st.success, "orange": st.warning, "red": st.error, "blue": st.info}[health.colour]
    show(f"**{health.title}.** {plain(health.detail)}", icon=f":material/{ICONS[health.colour]}:")


@st.fragment(run_every=REFRESH_SECONDS)
def watch(settings: StoreSettings) -> None:
    """A badge in the sidebar. That can be collapsed, so trouble also gets a banner, which stays in view."""
    try:
        with Store(settings) as store:
            health = assess(queries_feed.heartbeats(store), now())
    except OddlotError as error:
        health = Health("red", "Store unavailable", str(error))
    icon = f":material/{ICONS[health.colour]}:"
    st.sidebar.badge(health.title, icon=icon, color=health.colour, help=plain(health.detail))
    if health.troubled:
        with st.container(key="trouble"):
            banner(health)
