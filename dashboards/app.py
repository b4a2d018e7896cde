"""The pages, and who may see them."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from oddlot._dashboards.settings import Settings
from oddlot._dashboards.text import plain
from oddlot._dashboards.theme import LOGO, STYLE, WORDMARK
from oddlot._dashboards.triage import (
    alert,
    alerts,
    incident,
    incidents,
    item,
    log,
    overview,
    rejects,
    reporters,
    scorecards,
    worklist,
)
from oddlot._dashboards.triage.session import show_in_session
from oddlot._dashboards.widgets import PAGES, carry_over_to, empty_state, explaining_errors
from oddlot._dashboards.workbench import bootlier, data, distances, explore, fences, forest, sequence
from oddlot._monitor.config.dashboard import Dashboard

# Path, title, icon and what draws it.
TRIAGE = [
    ("worklist", "Worklist", "checklist", worklist.show),
    ("overview", "Overview", "monitor_heart", overview.show),
    ("incidents", "Incidents", "crisis_alert", incidents.show),
    ("alerts", "Alerts", "notifications", alerts.show),
    ("reporters", "Reporters", "account_balance", reporters.show),
    ("scorecards", "Scorecards", "grading", scorecards.show),
    ("rejects", "Rejects", "block", rejects.show),
    ("log", "Mutes and log", "history", log.show),
    ("item", "Item", "checklist", item.show_linked),
    ("incident", "Incident", "crisis_alert", incident.show_linked),
    ("alert", "Alert", "notifications", alert.show_linked),
]
WORKBENCH = [
    ("data", "Data", "table", data.show),
    ("explore", "Explore", "scatter_plot", explore.show),
    ("fences", "Fences", "fence", fences.show),
    ("forest", "Isolation forest", "forest", forest.show),
    ("bootlier", "Bootlier", "area_chart", bootlier.show),
    ("distances", "Mahalanobis and kNN", "deployed_code", distances.show),
    ("autoencoder", "LSTM autoencoder", "neurology", sequence.show),
]
ONLY_BY_LINK = ("item", "incident", "alert")


def show_app(settings: Settings) -> None:
    st.set_page_config(page_icon=LOGO, layout="wide", initial_sidebar_state=240)
    st.logo(WORDMARK, icon_image=LOGO)
    st.html(STYLE)
    if settings.dashboard.access == "login" and not _signed_in(settings.dashboard):
        return

    def page(path: str, title: str, icon: str, show: Callable[[], None]) -> st.Page:
        first = path == ("worklist" if settings.store else "data")
        return st.Page(
            show,
            title=title,
            icon=f":material/{icon}:",
            url_path=path,
            default=first,
            visibility="hidden" if path in ONLY_BY_LINK else "visible",
        )

    triage = {
        path: page(path, title, icon, partial(show_in_session, show, settings)) for path, title, icon, show in TRIAGE
    }
    workbench = {entry[0]: page(*entry) for entry in WORKBENCH}
    st.session_state[PAGES] = triage | workbench
    chosen = st.navigation({"Triage": list(triage.values()), "Workbench": list(workbench.values())}, expanded=True)
    st.set_page_config(page_title=f"{chosen.title} · oddlot")
    carry_over_to(chosen.url_path)
    with explaining_errors():
        chosen.run()


def _signed_in(section: Dashboard) -> bool:
    if not st.user.get("is_logged_in"):
        empty_state("Sign in to oddlot", "This dashboard shows confidential records.", "lock")
        st.container(horizontal_alignment="center").button("Sign in", type="primary", on_click=st.login)
        return False
    email = str(st.user.get("email") or "")
    st.sidebar.button("Sign out", on_click=st.logout, type="tertiary", icon=":material/logout:", help=plain(email))
    if not section.believes(st.user):
        advice = (
            "Your provider has not verified your e-mail address. If it never says so, and can be trusted, ask whoever "
            f"runs oddlot to add {plain(str(st.user.get('iss') or 'it'))} to `dashboard.trusted_issuers`."
        )
        empty_state("You have no access", advice, "lock")
        return False
    if not section.admits(email):
        advice = f"Ask whoever runs oddlot to add {plain(email) or 'your verified address'} to `dashboard.users`."
        empty_state("You have no access", advice, "lock")
        return False
    return True
