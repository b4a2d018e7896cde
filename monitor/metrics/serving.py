"""The HTTP endpoint: /metrics, and probes that answer 200 or 503."""

import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from oddlot._monitor.config.outputs import Metrics
from oddlot._monitor.errors import OddlotError

Probe = Callable[[], str | None]  # Says what is wrong, if anything.


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingWSGIServer):
    def handle_error(self, *_: Any) -> None:
        """Only a client that hung up or stalled gets here: wsgiref reports the application's own errors."""


class _Server6(_Server):
    address_family = socket.AF_INET6


@contextmanager
def serve(settings: Metrics, registry: CollectorRegistry, probes: Mapping[str, Probe]) -> Iterator[str]:
    """Serve from a thread, and give the address of the metrics."""
    host, port = settings.address
    try:
        server = make_server(host, port, _app(registry, probes), _Server6 if ":" in host else _Server, _QuietHandler)
    except OSError as error:
        raise OddlotError(
            f"Cannot serve metrics on {settings.listen}: {error.strerror}. "
            "Stop whatever listens there, or set `metrics.listen` to another address."
        ) from None
    with server:
        Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        try:
            yield f"http://{settings.listen.rpartition(':')[0]}:{server.server_port}/metrics"
        finally:
            server.shutdown()


def _app(registry: CollectorRegistry, probes: Mapping[str, Probe]) -> Callable[..., Iterable[bytes]]:
    metrics = make_wsgi_app(registry)

    def app(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        path = request["PATH_INFO"].rstrip("/")
        if path == "/metrics":
            return metrics(request, respond)
        if path not in probes:
            status, text = "404 Not Found", f"Try /metrics, {', '.join(probes)}."
        elif trouble := probes[path]():
            status, text = "503 Service Unavailable", trouble
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    return app
