"""The one engine behind the live monitor, replays and backtests. Start reading at `core.py`."""

from monitor.engine.core import Engine, warm_up
from monitor.engine.persistence import learning_fingerprint

__all__ = ["Engine", "learning_fingerprint", "warm_up"]
