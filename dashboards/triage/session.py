"""What every triage page is given: the store, and who is looking."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from oddlot._dashboards.settings import Settings
from oddlot._dashboards.text import plain
from oddlot._dashboards.triage import health
from oddlot._dashboards.widgets import empty_state, link, refresh_by_itself
from oddlot._monitor.config.outputs import StoreSettings
from oddlot._monitor.store import NoStoreError, Store, StoreUnavailableError
from oddlot._monitor.store.triage import Triage


@dataclass(frozen=True)
class Session:
    store: Store
    triage: Triage
    read_only: bool


@st.cache_resource(show_spinner=False, hash_funcs={StoreSettings: lambda settings: settings.url})
def _open(settings: StoreSettings) -> Store:
    return Store(settings)


def show_in_session(show: Callable[[Session], None], settings: Settings) -> None:
    if settings.store is None:
        advice = "Start the dashboard with `--config` or `--store`, or try `oddlot demo`. The workbench needs neither."
        empty_state("There is no store to watch", advice, "database")
        link("data", "Open the workbench", "arrow_forward")
        return
    try:
        store = _open(settings.store)
        user = st.user.get("email") if settings.dashboard.access != "local" else None
        session = Session(store, Triage(store, str(user) if user else None), settings.dashboard.read_only)
        with st.sidebar:
            health.badge(store)
            if session.read_only:
                st.badge("Read-only", icon=":material/lock:", color="gray")
        show(session)
    except NoStoreError as error:
        empty_state(
            "Waiting for the monitor", f"{plain(str(error).replace('`', ''))} This page keeps looking.", "database"
        )
        refresh_by_itself()
    except StoreUnavailableError as error:
        st.error(f"{plain(error)} This page keeps trying.", icon=":material/error:")
        refresh_by_itself()
