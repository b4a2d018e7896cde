"""Drafts a configuration from a look at the data."""

from oddlot._replay.profiling.draft import Draft, draft_from_files
from oddlot._replay.profiling.topics import draft_from_topic

__all__ = ["Draft", "draft_from_files", "draft_from_topic"]
