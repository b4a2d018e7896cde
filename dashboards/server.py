"""Serves the app with safe settings, whatever Streamlit's own configuration files say."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from streamlit.web.bootstrap import load_config_options

from oddlot._dashboards.guard import OwnSiteOnly
from oddlot._dashboards.settings import Settings
from oddlot._dashboards.theme import THEME
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.errors import OddlotError

# Libraries look these up without importing them, and would find one half loaded by another page's thread.
LOADED_BEFORE_SERVING = ("pandas", "pyarrow", "altair")


def serve(settings: Settings) -> None:
    """Run until interrupted."""
    section = settings.dashboard
    options = streamlit_options(section)
    if section.access == "login":
        load_config_options(options)  # Reading the secrets would otherwise load the defaults, and warn of a change.
        _check_login()
    _check_port(section)

    from oddlot._dashboards.app import show_app  # Slow, so it comes after the checks.

    for name in LOADED_BEFORE_SERVING:
        import_module(name)

    def page() -> None:
        show_app(settings)

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        host = f"[{section.address}]" if ":" in section.address else section.address
        print(f"The dashboard is at http://{host}:{section.port}", flush=True)
        yield

    app = st.App(page, lifespan=announce, middleware=[Middleware(OwnSiteOnly, hosts=section.hosts)])
    with suppress(KeyboardInterrupt):
        app.run(config=options)


def streamlit_options(section: Dashboard) -> dict[str, Any]:
    # Naming the hosts stops a web page from reaching a local dashboard by pointing its own name at 127.0.0.1.
    own_names = ["localhost", "127.0.0.1", "::1", section.address]
    return THEME | {
        "server.address": section.address,
        "server.port": section.port,
        "server.allowedHosts": own_names + section.hosts if section.hosts or section.access == "local" else ["*"],
        "server.corsAllowedOrigins": [f"https://{host}" for host in section.hosts],
        "server.trustedUserHeaders": {section.user_header: "email"} if section.user_header else {},
        "server.maxUploadSize": section.upload_limit_mb,
        "server.headless": True,
        "server.enableCORS": True,
        "server.enableXsrfProtection": True,
        "server.enableStaticServing": False,
        "server.enableAgentApi": False,
        "server.fileWatcherType": "none",
        "server.disconnectedSessionTTL": 1800,  # A closed laptop lid should not cost an upload or a note.
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "global.disableWidgetStateDuplicationWarning": True,
        "global.developmentMode": False,
        "logger.hideWelcomeMessage": True,  # Writing it asks an outside service for this machine's address.
        "logger.enableRich": False,
        "logger.level": "warning",
        "runner.postScriptGC": False,
    }


def _check_port(section: Dashboard) -> None:
    family = socket.AF_INET6 if ":" in section.address else socket.AF_INET
    try:
        socket.create_server((section.address, section.port), family=family).close()
    except OSError as error:
        raise OddlotError(
            f"The dashboard cannot listen on {section.address}, port {section.port}: {error.strerror}. "
            "Choose another port with --port, or check `dashboard.address`."
        ) from None


def _check_login() -> None:
    needed = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
    auth = st.secrets.get("auth", {}) if st.secrets.load_if_toml_exists() else {}
    if absent := [key for key in needed if not auth.get(key)]:
        raise OddlotError(f'access = "login" needs {", ".join(absent)} under [auth] in .streamlit/secrets.toml.')
    if not find_spec("authlib"):
        raise OddlotError('access = "login" needs the extra `login`: run `pip install ".[login]"` in oddlot\'s folder.')
