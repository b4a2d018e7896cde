"""What one run of the dashboard was started with."""

from dataclasses import dataclass

from oddlot._monitor.config import Config
from oddlot._monitor.config.dashboard import Dashboard
from oddlot._monitor.config.outputs import StoreSettings


@dataclass(frozen=True)
class Settings:
    dashboard: Dashboard
    store: StoreSettings | None  # Without one, only the workbench has anything to show.
    config: Config | None = None  # For the calendars by which queries fall due.


def choose_settings(
    config: Config | None, *, port: int | None = None, store_url: str | None = None, read_only: bool = False
) -> Settings:
    """The configuration, if there is one, overruled by the command's options."""
    section = config.dashboard if config else Dashboard()
    overruled = {"port": port or section.port, "read_only": read_only or section.read_only}
    store = StoreSettings(url=store_url) if store_url else config.store if config else None
    return Settings(section.model_copy(update=overruled), store, config)
