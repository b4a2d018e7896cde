"""What every triage page is given: the store, and who is looking."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl
import streamlit as st

from oddlot._dashboards.settings import Settings
from oddlot._dashboards.text import plain
from oddlot._dashboards.triage import health
from oddlot._dashboards.widgets import downloads, empty_state, link, refresh_by_itself
from oddlot._monitor.config import Config
from oddlot._monitor.store import NoStoreError, Store, StoreUnavailableError
from oddlot._monitor.store.triage import login_name
from oddlot._replay.desk import Desk

Result = TypeVar("Result")


@dataclass(frozen=True)
class Session:
    """`store` is open for one run of the page. A connection kept longer would go on using a store that was deleted."""

    store: Store
    user: str | None
    read_only: bool
    config: Config | None

    @property
    def triage(self) -> Desk:
        return Desk(self.store, self.user, self.config)

    def later(self, work: Callable[["Session"], Result]) -> Result:
        """For a click or a download, which comes after the run: work on the store that is there by then."""
        with Store(self.store.settings) as store:
            return work(replace(self, store=store))

    def downloads(self, what: str, name: str, read: Callable[[Store], pl.DataFrame]) -> None:
        downloads(what, name, lambda: self.later(lambda session: read(session.store)))


def _user(settings: Settings) -> str | None:
    if settings.dashboard.access == "local":
        return login_name()
    return str(st.user.get("email") or "") or None


def show_in_session(show: Callable[[Session], None], settings: Settings) -> None:
    if settings.store is None:
        advice = "Start the dashboard with `--config` or `--store`, or try `oddlot demo`. The workbench needs neither."
        empty_state("There is no store to watch", advice, "database")
        link("data", "Open the workbench", "arrow_forward")
        return
    try:
        with Store(settings.store) as store:
            health.watch(settings.store)
            if settings.dashboard.read_only:
                st.sidebar.badge("Read-only", icon=":material/lock:", color="gray")
            show(Session(store, _user(settings), settings.dashboard.read_only, settings.config))
    except NoStoreError as error:
        empty_state(
            "Waiting for the monitor", f"{plain(str(error).replace('`', ''))} This page keeps looking.", "database"
        )
        refresh_by_itself()
    except StoreUnavailableError as error:
        st.error(f"{plain(error)} This page keeps trying.", icon=":material/error:")
        refresh_by_itself()
