"""What the monitor would have done with past records, and what it would have caught. Start reading at `study.py`."""

from replay.backtest.result import Backtest
from replay.backtest.study import backtest

__all__ = ["Backtest", "backtest"]
