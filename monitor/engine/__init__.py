"""The one engine behind the live monitor, replays and backtests. Start reading at `core.py`."""

from oddlot._monitor.engine.core import Engine

__all__ = ["Engine"]
