"""The monitor's log: a JSON object a line, or plain lines on a terminal. It never holds a record's contents."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger("oddlot")


def inform(event: str, message: str, **facts: Any) -> None:
    log.info(message, extra={"event": event, "facts": facts})


def warn(event: str, message: str, **facts: Any) -> None:
    log.warning(message, extra={"event": event, "facts": facts})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": getattr(record, "event", record.name)}
        return json.dumps({**line, "message": record.getMessage(), **getattr(record, "facts", {})})


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonLines())
    log.handlers = [handler]
    log.setLevel(logging.INFO)
