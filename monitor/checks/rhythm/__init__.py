"""Silence and volume."""
