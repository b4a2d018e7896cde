"""An item in words, alike in the terminal, the dashboard and the digest."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from oddlot._monitor.desk.worklist import STATES
from oddlot._monitor.text import counted

Item = Mapping[str, Any]
KINDS = {
    "silence": "missed delivery",
    "volume": "unusual volume",
    "late": "late reports",
    "column": "filled differently",
    "duplicates": "sent twice",
    "rejects": "unreadable records",
    "clock": "times out of step",
    "source": "trouble with the source",
}


def owner(item: Item) -> str:
    return str(item["reporter"] or "Whole feed")


def problem(item: Item) -> str:
    cause = KINDS.get(item["cause"], item["cause"]) if item["incidents"] else item["cause"]
    field = item["field"] or ("Several columns" if item["cause"] == "column" else None)
    return str(item["rule"] or ": ".join(filter(None, (field, cause))))


def size(item: Item) -> str:
    times = counted(item["incidents"], "time") if item["incidents"] > 1 or not item["records"] else None
    return ", ".join(filter(None, (item["records"] and counted(item["records"], "record"), times)))


def days(item: Item) -> str:
    ends = dict.fromkeys(f"{time:%Y-%m-%d}" for time in (item["first_at"], item["last_at"]) if time)
    return " to ".join(ends)


def marks(item: Item) -> list[str]:
    """What there is to know beyond its status."""
    is_waiting = item["status"] in ("queried", "overdue")
    found = [
        item["severity"] == "critical" and "critical",
        item["came_back"] and "came back",
        item["verdict"],
        is_waiting and f"due {item['due_at']:%Y-%m-%d}",
        item["due_at"] and item["unasked"] and f"{item['unasked']:,} not yet asked",
        item["status"] != "fixed" and item["fixed"] and f"{item['fixed']:,} fixed",
        item["muted"] and "muted",
    ]
    return [mark for mark in found if mark]


def unread_answer(item: Item) -> str:
    return f"“{item['answer']}”" if item["status"] == "answered" else ""


def tally(items: pl.DataFrame) -> str:
    numbers = dict(items["status"].value_counts().iter_rows())
    return ", ".join(f"{numbers[state]:,} {state}" for state in STATES if state in numbers)
