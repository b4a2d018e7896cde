"""Which of a feed's columns reach the engine."""

from collections.abc import Iterable

from oddlot._monitor.settings import FeedSettings

MOST_COLUMNS = 256


def followed_columns(names: Iterable[str], config: FeedSettings) -> list[str]:
    """The configured columns first, then the others in their order, up to the limit."""
    configured = set(config.columns)
    return sorted(names, key=lambda name: name not in configured)[:MOST_COLUMNS]
