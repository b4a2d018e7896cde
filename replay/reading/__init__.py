"""The one file reader: `FeedFiles` streams a configured feed, and `read_table` loads any table whole."""

from oddlot._replay.reading.feed import POSITION, FeedFiles
from oddlot._replay.reading.whole import read_table

__all__ = ["POSITION", "FeedFiles", "read_table"]
