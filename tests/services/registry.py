"""A stand-in for a schema registry, as no package of the real one can be had. Confluent's serializers can use it."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import UUID

LOGIN = "Basic dTpw"  # u:p


class SchemaServer(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.entries = []
        self.deleted = set()  # Subjects that are deleted softly.
        self.failure = None  # A status to give instead of any answer.

    def register(self, subject, entry):
        same = [known for known in self.entries if known["subject"] == subject]
        if found := [known for known in same if known["schema"] == entry["schema"]]:
            return found[0]
        self.entries.append(entry | {"subject": subject, "version": len(same) + 1, "id": len(self.entries) + 1})
        return self.entries[-1]

    def answer(self, path, query):
        if asked := re.fullmatch(r"/schemas/(ids|guids)/(.+)", path):
            number = int(asked[2]) if asked[1] == "ids" else UUID(asked[2]).int
            found, code = [entry for entry in self.entries if entry["id"] == number], 40403
        elif asked := re.fullmatch(r"/subjects/(.+)/versions/(\d+)", path):
            is_hidden = asked[1] in self.deleted and query.get("deleted") != ["true"]
            found = [entry for entry in self.entries if (entry["subject"], str(entry["version"])) == asked.groups()]
            found, code = [] if is_hidden else found, 40401
        else:
            found, code = [], 404
        if not found:
            return 404, {"error_code": code, "message": "Not found"}
        is_source = found[0].get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]
        return 200, found[0] | ({"schema": 'syntax = "proto3";'} if is_source else {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self._send(*self.server.answer(unquote(url.path), parse_qs(url.query)))

    def do_POST(self):
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        self._send(200, self.server.register(subject, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def _send(self, status, answer):
        self.send_response((self.server.failure or status) if self.headers["Authorization"] == LOGIN else 401)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def schema_registry():
    with SchemaServer() as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
