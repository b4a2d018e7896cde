"""Asking a Prometheus server, and receiving what its Alertmanager sends."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import urlencode
from urllib.request import urlopen


def ask(address, path, **parameters):
    with urlopen(f"http://{address}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as answer:
        return json.load(answer)["data"]


def query(address, expression):
    """The value of each series that the expression gives now."""
    return [float(series["value"][1]) for series in ask(address, "query", query=expression)["result"]]


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.alerts = []

    def got(self, status, **labels):
        return [
            alert for alert in self.alerts if alert["status"] == status and labels.items() <= alert["labels"].items()
        ]


class _Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.alerts += json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    with Webhook() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
