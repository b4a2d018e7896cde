"""oddlot's public Python API. Each name is imported on first use, so that commands start quickly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.config import Config as Config
    from monitor.config import load_config as load_config
    from monitor.errors import OddlotError as OddlotError
    from monitor.store.triage import open_triage as open_triage
    from replay.backtest import Backtest as Backtest
    from replay.backtest import backtest as backtest
    from replay.reading.whole import read as read
    from replay.replaying import Replay as Replay
    from replay.replaying import replay as replay
    from replay.scanning import Scan as Scan
    from replay.scanning import scan as scan

_HOMES = {
    "Backtest": "replay.backtest",
    "backtest": "replay.backtest",
    "Config": "monitor.config",
    "OddlotError": "monitor.errors",
    "load_config": "monitor.config",
    "open_triage": "monitor.store.triage",
    "Replay": "replay.replaying",
    "replay": "replay.replaying",
    "Scan": "replay.scanning",
    "scan": "replay.scanning",
    "read": "replay.reading.whole",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddlot' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")
