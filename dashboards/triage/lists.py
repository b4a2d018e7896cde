"""A list that follows the feed until somebody works on it, and then holds still."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import streamlit as st

from oddlot._dashboards.text import counted
from oddlot._dashboards.triage.tables import SORT_KEYS, number_columns
from oddlot._dashboards.widgets import merged, page_of, pager, refresh_by_itself, selectable_table, sort_mark
from oddlot._monitor.store.queries import MOST_LISTED

PAGE_ROWS = 8
EVERYTHING = "all"
Read = Callable[[list[str]], pl.DataFrame]
Present = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass
class Shown:
    """What a list has on the screen."""

    within: str | None
    ids: list[str] = field(default_factory=list)
    round: int = 0  # Names the pager, so that a new round starts on the first page.
    sorted_by: str | None = None
    descending: bool = False

    def start_round(self) -> None:
        self.ids, self.round = [], self.round + 1


class LiveList:
    """The selection is a list of ids in the page's address, so neither a new row nor a reload can move it."""

    def __init__(
        self,
        noun: str,
        *,
        several: bool = True,
        within: str | None = None,
        page_rows: int = PAGE_ROWS,
        columns: dict[str, Any] | None = None,
    ) -> None:
        self.noun, self.several, self._page_rows = noun, several, page_rows
        self._columns = columns or {}
        self._held: Shown = st.session_state.setdefault(f"{noun} list", Shown(within))
        if self._held.within != within:  # The alerts of another incident.
            self.start_over()
            self._held.within = within

    @property
    def ids(self) -> list[str]:
        return self._held.ids

    def start_over(self) -> None:
        self._held.start_round()
        self._held.sorted_by = None
        st.query_params.pop(self.noun, None)

    def show(self, find: Callable[[], list[str]], read: Read, present: Present) -> list[str]:
        """Draw the list and return the selected ids. `read` gives ids' rows, and `present` what to show."""
        refresh_by_itself()
        held, page = self._held, f"{self.noun} page {self._held.round}"
        selected = st.query_params.get_all(self.noun)
        if selected == [EVERYTHING]:
            selected = self.ids  # After a reload that is none, rather than rows which nobody has seen.
        if not selected and self.noun in st.query_params:
            del st.query_params[self.noun]
        found = find()
        in_use = selected or held.sorted_by or st.session_state.get(page, 1) > 1
        if not in_use or not self.ids:
            held.ids = self._sorted(found, read, present) if held.sorted_by else found
        rows = read(self.ids[page_of(len(self.ids), self._page_rows, page)])
        if rows.is_empty():  # Nothing matches, or what was listed is no longer stored.
            held.ids = found
            rows = read(self.ids[page_of(len(self.ids), self._page_rows, page)])
        with st.container(gap="xsmall"):
            if self.ids:
                shown, names = present(rows), rows[f"{self.noun}_id"].to_list()
                columns = merged(number_columns(shown) | self._columns, sort_mark(held.sorted_by, held.descending))
                selectable_table(
                    shown,
                    names,
                    selected,
                    self._select,
                    columns,
                    several=self.several,
                    sort=self._sort,
                    height="content",
                )
                self._footer(found, page, selected)
        return selected

    def _select(self, ids: list[str]) -> None:
        st.query_params[self.noun] = ids

    def _sort(self, column: str) -> None:
        held = self._held
        held.descending = held.sorted_by == column and not held.descending
        held.sorted_by = column
        self._list_afresh()

    def _list_afresh(self) -> None:
        if st.query_params.get_all(self.noun) == [EVERYTHING]:
            self._select([])
        self._held.start_round()

    def _sorted(self, ids: list[str], read: Read, present: Present) -> list[str]:
        rows, column = read(ids), str(self._held.sorted_by)
        key = SORT_KEYS[column] if column in SORT_KEYS else pl.lit(present(rows)[column])
        rows = rows.sort(key, descending=self._held.descending, nulls_last=True, maintain_order=True)
        return rows[f"{self.noun}_id"].to_list()

    def _footer(self, found: list[str], page: str, selected: list[str]) -> None:
        with st.container(horizontal=True, vertical_alignment="center"):
            if self.several and len(self.ids) > max(1, len(selected)):
                label = f"Select all {len(self.ids):,}"
                st.button(label, f"select all {self.noun}s", on_click=self._select, args=([EVERYTHING],), size="small")
            if selected:
                st.button("Clear selection", f"clear {self.noun}", on_click=self._select, args=([],), size="small")
            if new := self._arrivals(found):
                label, icon = f"Show {counted(new, f'new {self.noun}')}", ":material/refresh:"
                st.button(
                    label, f"new {self.noun}", on_click=self._list_afresh, icon=icon, type="primary", size="small"
                )
            pager(len(self.ids), self._page_rows, page, capped=len(self.ids) == MOST_LISTED)

    def _arrivals(self, found: list[str]) -> int:
        # Judging the newest lets older ones into a list that is cut short. Those are not news.
        listed = set(self.ids)
        last = max((rank for rank, name in enumerate(found) if name in listed), default=len(found))
        return len(set(found[:last] if len(listed) == MOST_LISTED else found) - listed)
