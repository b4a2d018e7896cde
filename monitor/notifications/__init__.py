"""Messages to people through Apprise: critical incidents at once, and a daily digest of the worklist."""
