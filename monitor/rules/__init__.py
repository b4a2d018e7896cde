"""Judges records by the `[[rules]]`, a column at a time. The engine and `oddlot init` both use it."""
