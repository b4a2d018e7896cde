"""oddlot's public Python API. Each name is imported on first use, so that commands start quickly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddlot._monitor.config import Config as Config
    from oddlot._monitor.config import load_config as load_config
    from oddlot._monitor.errors import OddlotError as OddlotError
    from oddlot._replay.backtest import Backtest as Backtest
    from oddlot._replay.backtest import backtest as backtest
    from oddlot._replay.desk import open_triage as open_triage
    from oddlot._replay.reading.whole import read as read
    from oddlot._replay.replaying import Replay as Replay
    from oddlot._replay.replaying import replay as replay
    from oddlot._replay.scanning import Scan as Scan
    from oddlot._replay.scanning import scan as scan

_HOMES = {
    "Backtest": "oddlot._replay.backtest",
    "backtest": "oddlot._replay.backtest",
    "Config": "oddlot._monitor.config",
    "OddlotError": "oddlot._monitor.errors",
    "load_config": "oddlot._monitor.config",
    "open_triage": "oddlot._replay.desk",
    "Replay": "oddlot._replay.replaying",
    "replay": "oddlot._replay.replaying",
    "Scan": "oddlot._replay.scanning",
    "scan": "oddlot._replay.scanning",
    "read": "oddlot._replay.reading.whole",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddlot' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")
