"""A list that follows the feed until somebody works on it, and then holds still."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl
import streamlit as st

from oddlot._dashboards.text import counted
from oddlot._dashboards.triage.tables import COLUMNS
from oddlot._dashboards.widgets import (
    REFRESH_SECONDS,
    explaining_errors,
    page_of,
    pager,
    refresh_by_itself,
    selectable_table,
)
from oddlot._monitor.store.queries import MOST_LISTED

PAGE_ROWS = 8
EVERYTHING = "all"
Find = Callable[[], list[str]]


@dataclass
class Held:
    """What a list has on the screen."""

    within: str | None
    ids: list[str] = field(default_factory=list)
    round: int = 0  # Names the pager, so that a new round starts on the first page.

    def start_round(self) -> None:
        self.ids, self.round = [], self.round + 1


class LiveList:
    """The selection is a list of ids in the page's address, so neither a new row nor a reload can move it."""

    def __init__(self, noun: str, *, several: bool = True, within: str | None = None) -> None:
        self.noun, self.several = noun, several
        self._held: Held = st.session_state.setdefault(f"{noun} list", Held(within))
        if self._held.within != within:  # The alerts of another incident.
            self.start_over()
            self._held.within = within

    @property
    def ids(self) -> list[str]:
        return self._held.ids

    def start_over(self) -> None:
        self._held.start_round()
        st.query_params.pop(self.noun, None)

    def show(self, find: Find, read: Callable[[list[str]], pl.DataFrame]) -> list[str]:
        """Draw the list and return the selected ids. `read` gives the rows of some ids, with the id first."""
        page = f"{self.noun} page {self._held.round}"
        selected = st.query_params.get_all(self.noun)
        if selected == [EVERYTHING]:
            selected = self.ids  # After a reload that is none, rather than rows which nobody has seen.
        in_use = bool(selected) or st.session_state.get(page, 1) > 1
        if not in_use or not self.ids:
            self._held.ids = find()
        if not in_use:
            st.query_params.pop(self.noun, None)
        if not in_use and not self._held.within:
            refresh_by_itself()
        with st.container(gap="xsmall"):
            if self.ids:
                rows = read(self.ids[page_of(len(self.ids), PAGE_ROWS, page)])
                selectable_table(
                    rows[:, 1:], rows[:, 0].to_list(), selected, self._select, COLUMNS, several=self.several
                )
                self._footer(find, page, selected, still=in_use or bool(self._held.within))
        return selected

    def _select(self, ids: list[str]) -> None:
        st.query_params[self.noun] = ids

    def _footer(self, find: Find, page: str, selected: list[str], *, still: bool) -> None:
        with st.container(horizontal=True, vertical_alignment="center"):
            if self.several and len(self.ids) > max(1, len(selected)):
                label = f"Select all {len(self.ids):,}"
                st.button(label, "select all", on_click=self._select, args=([EVERYTHING],), size="small")
            if selected:
                st.button("Clear selection", f"clear {self.noun}", on_click=self._select, args=([],), size="small")
            if still:
                with st.container(width="content"):
                    st.fragment(self._offer_arrivals, run_every=REFRESH_SECONDS)(find)
            pager(len(self.ids), PAGE_ROWS, page, capped=len(self.ids) == MOST_LISTED)

    def _offer_arrivals(self, find: Find) -> None:
        with explaining_errors():
            # Judging the newest lets older ones into a list that is cut short. Those are not news.
            listed = set(self.ids)
            found = find()
            last = max((rank for rank, name in enumerate(found) if name in listed), default=len(found))
            new = len(set(found[:last] if len(listed) == MOST_LISTED else found) - listed)
            label = f"Show {counted(new, f'new {self.noun}')}"
            if new and st.button(label, f"new {self.noun}", icon=":material/refresh:", type="primary", size="small"):
                self._held.start_round()
                st.rerun()
