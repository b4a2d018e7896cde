"""What needs a person now."""

import polars as pl
import streamlit as st

from oddlot._dashboards.address import in_address, one_of
from oddlot._dashboards.text import counted
from oddlot._dashboards.triage import item, querying
from oddlot._dashboards.triage.decisions import decide
from oddlot._dashboards.triage.filters import choose_reporter, choose_time
from oddlot._dashboards.triage.lists import LiveList
from oddlot._dashboards.triage.session import Session
from oddlot._dashboards.triage.tables import SEVERITY_MARKS
from oddlot._dashboards.widgets import empty_state, heading
from oddlot._monitor.desk import wording, worklist
from oddlot._monitor.store.selection import Selection

PAGE_ROWS = 10
TO_DO = "to do"
VIEWS = {TO_DO: worklist.NEEDING_A_PERSON} | {state: (state,) for state in worklist.STATES}
COLUMNS = {name: st.column_config.Column(width=width) for name, width in {"Problem": 400, "Remarks": 200}.items()}
COLUMNS["Records"] = st.column_config.NumberColumn(format="%,d")


def show(session: Session) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        heading("Worklist", "One line for each problem, gravest first. Click one to open it, or tick several.")
        with st.popover("Write queries", icon=":material/outgoing_mail:"):
            querying.write_queries(session, "all")
        if not session.read_only:
            with st.popover("Read answers", icon=":material/move_to_inbox:"):
                querying.read_answers(session)
    listed = LiveList("item", page_rows=PAGE_ROWS, columns=COLUMNS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        linked = in_address("status", "item status", one_of(VIEWS, TO_DO), TO_DO)
        view = st.segmented_control(
            "Status",
            list(VIEWS),
            default=TO_DO,
            required=True,
            format_func=str.capitalize,
            on_change=listed.start_over,
            **linked,
        )
        reporter = choose_reporter(session.store, "item", listed.start_over)
        since, until = choose_time(session.store, "item", listed.start_over)
    items = worklist.read_items(session.store, reporter)
    matching = worklist.selected(items, Selection(since, until, reporter, VIEWS[view]))

    def read(ids: list[str]) -> pl.DataFrame:
        wanted = pl.Series("item_id", ids, pl.String).to_frame()
        return worklist.described(session.store, wanted.join(items, "item_id", maintain_order="left"))

    chosen = read(listed.show(matching["item_id"].to_list, read, _lines))
    if len(chosen) == 1:
        item.show_item(session, chosen.row(0, named=True))
    elif len(chosen):
        _show_several(session, chosen["item_id"].to_list())
    elif not listed.ids:
        title = "Nothing needs a person" if view == TO_DO and not (reporter or since) else "No items match"
        empty_state(title, "New items appear here by themselves.", "done_all")
    if len(items) and chosen.is_empty():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"In all: {wording.tally(items)}.")
            session.downloads("List", "worklist", lambda store: worklist.described(store, matching))


def _lines(items: pl.DataFrame) -> pl.DataFrame:
    rows = items.to_dicts()

    def texts(values: list[str]) -> pl.Series:
        return pl.Series(values, dtype=pl.String)

    return items.select(
        Status=texts([f"{SEVERITY_MARKS[row['severity']][1]} {row['status'].capitalize()}" for row in rows]),
        Reporter=texts(list(map(wording.owner, rows))),
        Problem=texts(list(map(wording.problem, rows))),
        Records=pl.when(pl.col("records") > 0).then("records"),
        Latest=pl.col("last_at").dt.truncate("1d"),
        Remarks=texts([wording.unread_answer(row) or ", ".join(wording.marks(row)) for row in rows]),
    )


def _show_several(session: Session, ids: list[str]) -> None:
    st.header(f"{counted(len(ids), 'item')} selected", anchor=False)
    left, right = st.columns(2)
    with left:
        decide(session, items=ids)
    with right, st.card("Ask about these", icon=":material/outgoing_mail:", height="content"):
        querying.write_queries(session, f"items {hash(tuple(ids))}", items=ids)
