"""What a record does to its trade."""

ORDINARY, CORRECTS, CANCELS = 0, 1, 2
