"""What a record does to its trade."""

ORDINARY, CORRECTS, CANCELS = 0, 1, 2

# The column that holds a change event's operation, named as Debezium names it. It needs no configuration.
OPERATION, UPDATE, DELETE = "__op", "u", "d"
ACTION_OF_OPERATION = {UPDATE: CORRECTS, DELETE: CANCELS}
