"""Who can reach the dashboard, and what they can do there."""

from monitor.config.base import Section


class Dashboard(Section):
    read_only: bool = False
