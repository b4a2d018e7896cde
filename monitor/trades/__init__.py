"""Remembers recent records, so that an amendment finds its original and can be compared with it."""
