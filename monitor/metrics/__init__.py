"""The monitor's Prometheus metrics, health and readiness."""

from monitor.metrics.monitor import MonitorMetrics

__all__ = ["MonitorMetrics"]
