"""The monitor's Prometheus metrics, health and readiness."""

from oddlot._monitor.metrics.monitor import MonitorMetrics

__all__ = ["MonitorMetrics"]
