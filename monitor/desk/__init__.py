"""The manager's work on a store: the worklist, queries to reporters, and scorecards."""
