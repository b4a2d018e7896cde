"""Finds what nearly always holds in a feed, and drafts it as `[[rules]]` for `oddlot init`."""

from oddlot._replay.profiling.rules.draft import draft_rules
from oddlot._replay.profiling.rules.trial import DraftedRule

__all__ = ["DraftedRule", "draft_rules"]
