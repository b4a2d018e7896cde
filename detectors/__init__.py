"""Estimators on arrays. No I/O, no configuration files, no clock."""
