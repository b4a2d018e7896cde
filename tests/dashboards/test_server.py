import asyncio
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from oddlot._dashboards.guard import OwnSiteOnly
from oddlot._dashboards.server import streamlit_options
from oddlot._monitor.config import parse_config
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.errors import OddlotError
from tests.dashboards.browsing import serving
from tests.support import free_port, oddlot

FIELDS = {"time": "t", "values": ["v"]}


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ({"address": "0.0.0.0"}, "no login"),
        ({"hosts": ["oddlot.example"]}, "no login"),
        ({"address": "oddlot.example", "access": "proxy"}, "IP address"),
        ({"access": "login"}, "`users`"),
        ({"users": ["a@b.example"]}, "`users`"),
        ({"user_header": "X-User"}, "trusted only"),
    ],
)
def test_unsafe_settings_are_refused(section, complaint):
    with pytest.raises(OddlotError, match=complaint):
        parse_config({"fields": FIELDS, "dashboard": section})


def test_defaults_are_private_and_a_proxy_can_name_its_user():
    options = streamlit_options(Dashboard())
    assert (options["server.address"], options["browser.gatherUsageStats"]) == ("127.0.0.1", False)
    assert options["server.maxUploadSize"] == 200 and not options["server.trustedUserHeaders"]
    behind = streamlit_options(Dashboard(address="0.0.0.0", access="proxy", user_header="X-User"))
    assert behind["server.trustedUserHeaders"] == {"X-User": "email"}


@pytest.mark.parametrize(
    ("origin", "admitted"),
    [
        ("http://127.0.0.1:8501", True),
        ("https://oddlot.example", True),
        ("https://other.example", False),
        ("http://127.0.0.1:9000", False),
        ("null", False),
    ],
)
def test_only_the_dashboards_own_pages_may_connect(origin, admitted):
    events = []

    async def app(*_):
        events.append("admitted")

    async def send(message):
        events.append(message["type"])

    scope = {"type": "websocket", "headers": [(b"host", b"127.0.0.1:8501"), (b"origin", origin.encode())]}
    asyncio.run(OwnSiteOnly(app, ["oddlot.example"])(scope, None, send))
    assert events == ["admitted" if admitted else "websocket.close"]


def test_it_answers_only_to_its_own_name_whatever_streamlits_settings_say(tmp_path):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text('[server]\nallowedHosts = ["*"]\n')
    port = free_port()

    def handshake(name):
        with socket.create_connection(("127.0.0.1", port)) as line, connect(f"ws://{name}/_stcore/stream", sock=line):
            pass

    with serving(port, cwd=tmp_path) as url, urlopen(url) as response:
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        handshake("localhost")
        with pytest.raises(InvalidStatus):
            handshake("rebound.example")


def test_a_busy_port_a_missing_configuration_and_an_unprepared_login_are_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in oddlot("dashboard", "--port", taken.getsockname()[1], status=2, cwd=tmp_path).stderr
    assert "no configuration" in oddlot("dashboard", "--config", "absent.toml", status=2, cwd=tmp_path).stderr
    login = '[fields]\ntime = "t"\nvalues = ["v"]\n[dashboard]\naccess = "login"\nusers = ["a@b.example"]\n'
    (tmp_path / "oddlot.toml").write_text(login)
    assert "secrets.toml" in oddlot("dashboard", status=2, cwd=tmp_path).stderr


def test_no_page_has_to_load_a_frame_library_while_another_uses_it(tmp_path):
    script = f"""
import sys, streamlit
streamlit.App.run = lambda *_, **__: print(*({{"pandas", "pyarrow", "altair"}} - sys.modules.keys()), "ready")
from oddlot.cli import main
sys.argv = ["oddlot", "dashboard", "--port", "{free_port()}"]
main()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["ready"]
