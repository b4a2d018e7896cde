"""A scorecard for each reporter, and the queries to send it."""

from datetime import datetime, timedelta

import polars as pl
import streamlit as st

from oddlot._dashboards.charts import series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import NOTHING, duration, plain, share
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row
from oddlot._dashboards.widgets import PAGES, downloads, empty_state, figures, heading, kept, pick_row
from oddlot._monitor.store import queries, queries_feed

SPANS = {"24 hours": timedelta(days=1), "7 days": timedelta(days=7)}
MOST_REPORTERS = 1_000
RATES = {"Alert rate": "alerts", "Reject rate": "rejected", "Late": "late"}
PERCENT = st.column_config.NumberColumn(format="%.2f%%")
AGAINST_USUAL = st.column_config.NumberColumn(
    format="%+.0f%%", help="Against the same hours of up to four earlier weeks."
)


def show(session: Session) -> None:
    heading("Reporters", "How each is doing, by the feed's clock. Click one for its scorecard and its queries.")
    clock = queries_feed.feed_clock(session.store)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        period = st.segmented_control("The last", list(SPANS), default="24 hours", required=True, **kept("span"))
        search = st.text_input("Find a reporter", type="search", width=300, **kept("reporter search"))
    cards = (
        queries_feed.scorecards(session.store, clock, SPANS[period]).filter(pl.col("reporter") != "") if clock else None
    )
    if clock is None or cards is None or cards.is_empty():
        advice = "They appear with their first records, if `fields.reporter` names the column that holds them."
        empty_state("No reporters yet", advice, "account_balance")
        return
    matching = cards.filter(pl.col("reporter").str.to_lowercase().str.contains(search.lower(), literal=True))
    ranked = matching.sort("alerts", "received", "reporter", descending=[True, True, False])
    linked = pl.col("reporter") == st.query_params.get("reporter", "")
    shown = ranked.filter((pl.row_index() < MOST_REPORTERS) | linked)
    formats = {"Against usual": AGAINST_USUAL} | dict.fromkeys(RATES, PERCENT)
    formats |= dict.fromkeys(("Records", "Alerts"), st.column_config.NumberColumn(format="%,d"))
    chosen = pick_row(_scorecards(shown), "reporter", formats)
    if len(matching) > len(shown):
        st.caption(f"The {len(shown):,} with most alerts, of {len(matching):,}. Search for any other.")
    if card := cards.filter(pl.col("reporter") == pl.lit(chosen)).to_dicts():
        _scorecard(session, card[0], clock, period)


def _scorecards(cards: pl.DataFrame) -> pl.DataFrame:
    def percent(part: str, whole: str = "received") -> pl.Expr:
        return pl.when(pl.col(whole) > 0).then(100 * pl.col(part) / pl.col(whole))

    columns = {
        "Reporter": pl.col("reporter"),
        "Records": pl.col("received"),
        "Against usual": percent("received", "usual") - 100,
        "Alerts": pl.col("alerts"),
        **{label: percent(part) for label, part in RATES.items()},
        "Last seen (UTC)": pl.col("last_seen"),
    }
    return cards.select(**columns)


def _scorecard(session: Session, card: Row, clock: datetime, period: str) -> None:
    name, received = card["reporter"], card["received"]
    st.header(plain(name), anchor=False)
    usual = f"usually {card['usual']:,.0f}" if card["usual"] is not None else "no earlier week yet"
    seen = f"{duration((clock - card['last_seen']).total_seconds())} ago" if card["last_seen"] else NOTHING
    figures(
        (f"Records, {period}", f"{received:,}", usual),
        *((label, share(card[part], received), f"{card[part]:,} of {received:,}") for label, part in RATES.items()),
        ("Last seen", seen, "by the feed's clock"),
    )
    left, right = st.columns([3, 2])
    with left, st.card("Volume against its rhythm", caption="The feed's last seven days"):
        counts = queries_feed.hourly(session.store, clock, SPANS["7 days"], name)
        draw(series.against_rhythm(counts), "Records an hour, and the usual number for that hour")
    with right, st.card("Queries to send", icon=":material/outgoing_mail:"):
        _queries(session, name)


def _queries(session: Session, reporter: str) -> None:
    st.markdown(
        "A row for each alert or incident that you marked as a reporting error or as unsure, with your note "
        "and a column for the answer. Corrected records are left out."
    )
    unreviewed = st.checkbox("Add those not yet reviewed", **kept("unreviewed"))
    downloads(
        "Queries", f"queries-{reporter}", lambda: queries.queries_for(session.store, reporter, unreviewed=unreviewed)
    )
    if st.button("Review its alerts", icon=":material/arrow_forward:", type="tertiary"):
        st.session_state["alert Reporter"] = reporter
        st.switch_page(st.session_state[PAGES]["alerts"])
