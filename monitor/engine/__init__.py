"""The one engine behind the live monitor, replays and backtests. Start reading at `core.py`."""

from monitor.engine.core import Engine, warm_up

__all__ = ["Engine", "warm_up"]
