"""What the monitor would have done with past records, and what it would have caught. Start reading at `study.py`."""

from oddlot._replay.backtest.result import Backtest
from oddlot._replay.backtest.study import backtest

__all__ = ["Backtest", "backtest"]
