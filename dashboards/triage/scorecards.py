"""Each reporter's month, beside its peers and its past."""

import streamlit as st

from oddlot._dashboards.address import in_address, one_of
from oddlot._dashboards.text import plain
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.widgets import ROW_HEIGHT, downloads, empty_state, heading, link, pick_row, table
from oddlot._monitor.desk import scorecards
from oddlot._monitor.store import queries
from oddlot._replay.desk.scorecard_page import render
from oddlot._replay.writing import file_stem

MOST_ROWS_IN_VIEW = 8


def show(session: Session) -> None:
    heading("Scorecards", "Each reporter's month. Click one to see it beside its peers and its last six months.")
    if not (months := scorecards.months(session.store)) or not queries.reporters(session.store):
        advice = "They begin with the first records, if `fields.reporter` names the column that holds reporters."
        empty_state("No scorecards yet", advice, "grading")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        linked = in_address("month", "scorecard month", one_of(months))
        month = st.selectbox("Month", months, None, placeholder=months[0], width=160, **linked)
        cards = scorecards.read_scorecards(session.store, month)
        st.space("stretch")
        downloads("Table", f"scorecards-{cards.month:%Y-%m}", lambda: cards.table)
        _page_button("All as one page", cards)
    shown = cards.table.select(Reporter="reporter", **{each.title: each.name for each in scorecards.MEASURES})
    formats = {
        each.title: st.column_config.NumberColumn(help=each.meaning, format="localized") for each in scorecards.MEASURES
    }
    height = ROW_HEIGHT * (min(len(shown), MOST_ROWS_IN_VIEW) + 1) + 7
    name = str(pick_row(shown, "reporter", formats, height=height))
    own = cards.of(name)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(plain(name), anchor=False, width="content")
        st.caption(cards.period)
        link("worklist", "Its worklist", "checklist", reporter=name)
        _page_button("Its page, to pass on", own)
    detail = scorecards.side_by_side(own, name)
    table(detail, dict.fromkeys(detail.columns[1:], st.column_config.TextColumn(alignment="right")), height="content")
    st.text(f"Columns most often corrected: {own.table['most_corrected'].item() or 'none'}.")
    st.caption(scorecards.HOW_TO_READ)


def _page_button(label: str, cards: scorecards.Scorecards) -> None:
    who = file_stem(cards.table["reporter"][0]) if len(cards.table) == 1 else "all"
    name, icon = f"scorecard-{who}-{cards.month:%Y-%m}.html", ":material/download:"
    st.download_button(label, lambda: render(cards), name, "text/html", on_click="ignore", icon=icon)
