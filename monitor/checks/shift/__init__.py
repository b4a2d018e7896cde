"""Shifts, stale values and market moves."""
