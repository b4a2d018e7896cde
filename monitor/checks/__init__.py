"""Checks on reporters and on the feed as a whole, all on the feed's own clock."""
