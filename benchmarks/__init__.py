"""Measurements, each beside a peer in the same run. See docs/quality.md."""
