"""A small feed, and ways to read it."""

from datetime import UTC, datetime

import polars as pl

from oddlot._monitor.config import parse_config
from oddlot._replay.reading import FeedFiles

HEADER = ["Date", "Supplier", "Kind", "Amount"]
ROWS = [[f"2024-01-{day:02}", f"Société {day}", "rent", f"{day}000.5"] for day in range(10, 22)]
EXPECTED = pl.DataFrame(
    {
        "Date": [datetime(2024, 1, day, tzinfo=UTC) for day in range(10, 22)],
        "Supplier": [row[1] for row in ROWS],
        "Amount": [float(row[3]) for row in ROWS],
    }
)


def config(**formats):
    return parse_config({"fields": {"time": "Date", "reporter": "Supplier", "values": ["Amount"]}, "formats": formats})


def lines(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


CLEAN = lines([HEADER, *ROWS])


def feed_of(*contents, formats=None, **options):
    uploads = [(f"{n}.csv", text.encode() if isinstance(text, str) else text) for n, text in enumerate(contents)]
    return FeedFiles(uploads, config(**formats or {}), **options)


def frame_of(feed):
    return pl.concat(feed.frames())


def rejects_of(feed):
    """Each rejected row's position, text and reason."""
    return [
        (*batch.originals([row])[0], batch.records["reason"][row])
        for batch in feed.batches()
        for row in batch.records["reason"].is_not_null().arg_true()
    ]
