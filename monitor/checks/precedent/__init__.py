"""How likely a record is to prove wrong, going by senders' corrections and people's verdicts."""
