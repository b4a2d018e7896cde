"""Each reporter's recent traffic, and the queries to send it."""

from datetime import datetime, timedelta

import polars as pl
import streamlit as st

from oddlot._dashboards.address import in_address, one_of
from oddlot._dashboards.charts import series
from oddlot._dashboards.charts.base import draw
from oddlot._dashboards.text import NOTHING, duration, plain, share
from oddlot._dashboards.triage import querying
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import Row
from oddlot._dashboards.widgets import empty_state, figures, heading, link, pick_row
from oddlot._monitor.store import queries_feed

DAY = "24 hours"
SPANS = {DAY: timedelta(days=1), "7 days": timedelta(days=7)}
MOST_REPORTERS = 1_000
RATES = {"Alert rate": "alerts", "Reject rate": "rejected", "Late": "late"}
PERCENT = st.column_config.NumberColumn(format="%.2f%%")
AGAINST_USUAL = st.column_config.NumberColumn(
    format="%+.0f%%", help="Against the same hours of up to four earlier weeks."
)


def show(session: Session) -> None:
    heading("Reporters", "How each is doing, by the feed's clock. Click one for its traffic and its queries.")
    clock = queries_feed.feed_clock(session.store)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        linked = in_address("period", "span", one_of(SPANS, DAY), DAY)
        period = st.segmented_control("The last", list(SPANS), default=DAY, required=True, **linked)
        linked = in_address("search", "reporter search", str, "")
        search = st.text_input("Find a reporter", type="search", width=300, on_change=_forget_choice, **linked)
    named = st.query_params.get("reporter", "")
    cards = _cards(session, clock, SPANS[period], named) if clock else None
    if clock is None or cards is None or cards.is_empty():
        advice = "They appear with their first records, if `fields.reporter` names the column that holds them."
        empty_state("No reporters yet", advice, "account_balance")
        return
    is_named = pl.col("reporter") == pl.lit(named)
    matching = cards.filter(pl.col("reporter").str.to_lowercase().str.contains(search.lower(), literal=True) | is_named)
    ranked = matching.sort("alerts", "received", "reporter", descending=[True, True, False])
    shown = ranked.filter((pl.row_index() < MOST_REPORTERS) | is_named)
    formats = {"Against usual": AGAINST_USUAL} | dict.fromkeys(RATES, PERCENT)
    formats |= dict.fromkeys(("Records", "Alerts"), st.column_config.NumberColumn(format="%,d"))
    chosen = pick_row(_table(shown), "reporter", formats)
    if len(matching) > len(shown):
        st.caption(f"The {len(shown):,} with most alerts, of {len(matching):,}. Search for any other.")
    if card := cards.filter(pl.col("reporter") == pl.lit(chosen)).to_dicts():
        _show_reporter(session, card[0], clock, period)


def _forget_choice() -> None:
    st.query_params.pop("reporter", None)


def _cards(session: Session, clock: datetime, span: timedelta, named: str) -> pl.DataFrame:
    """The reporter that the address names is among them even if it has sent nothing for weeks."""
    cards = queries_feed.traffic(session.store, clock, span).filter(pl.col("reporter") != "")
    if not named or named in cards["reporter"]:
        return cards
    silent = pl.DataFrame({"reporter": named} | dict.fromkeys(("received", *RATES.values()), 0))
    return pl.concat([cards, silent], how="diagonal_relaxed")


def _table(cards: pl.DataFrame) -> pl.DataFrame:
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


def _show_reporter(session: Session, card: Row, clock: datetime, period: str) -> None:
    name, received = card["reporter"], card["received"]
    st.header(plain(name), anchor=False)
    usual = f"usually {card['usual']:,.0f}" if card["usual"] is not None else "no earlier week to go by"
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
        querying.write_queries(session, f"reporter {name}", reporter=name)
        with st.container(horizontal=True):
            link("worklist", "Its worklist", "checklist", reporter=name)
            link("scorecards", "Its scorecard", "grading", reporter=name)
            link("alerts", "Its alerts", "notifications", reporter=name)
