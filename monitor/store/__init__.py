"""The store: everything that the monitor found and that people decided, in SQLite or PostgreSQL."""

from oddlot._monitor.store.database import Store
from oddlot._monitor.store.errors import FencedError, NoStoreError, StoreUnavailableError, StoreWentBackError
from oddlot._monitor.store.writer import AcceptRequest, LogEntry, Place, Recovery, StreamWriter

__all__ = [
    "AcceptRequest",
    "FencedError",
    "LogEntry",
    "NoStoreError",
    "Place",
    "Recovery",
    "Store",
    "StoreUnavailableError",
    "StoreWentBackError",
    "StreamWriter",
]
