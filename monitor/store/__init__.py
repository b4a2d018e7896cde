"""The store: everything that the monitor found and that people decided, in SQLite or PostgreSQL."""

from monitor.store.database import Store
from monitor.store.errors import FencedError, NoStoreError, StoreUnavailableError
from monitor.store.writer import AcceptRequest, LogEntry, Recovery, StreamWriter

__all__ = [
    "AcceptRequest",
    "FencedError",
    "LogEntry",
    "NoStoreError",
    "Recovery",
    "Store",
    "StoreUnavailableError",
    "StreamWriter",
]
