"""Notices a lasting change in how a reporter fills a column."""
