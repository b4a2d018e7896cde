"""Where results go."""

from monitor.config.base import Section


class StoreSettings(Section):
    url: str = "sqlite:///oddlot.db"


class Metrics(Section):
    listen: str = "127.0.0.1:9464"
